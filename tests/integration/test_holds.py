"""Commands that depend on the time of day: holds and deadlines. Whatever must not be due yet is an
hour away, until the test steps the fake clock."""

import pytest

from office import hold_many
from waiting import HOUR_MS, HOUR_S, now_ms

RECORD = "echo $TARRY_ID $(date +%s%3N) >>runs"


def test_a_hold_fires_with_the_broker_gone_and_across_a_restart(backend, device, office, link,
                                                                make_device, set_clock):
    device.add_handler("default", RECORD)
    device.connect()
    sender = backend.adopt(make_device())
    sender.connect()
    due_ms = now_ms() + HOUR_MS
    sent = sender.send("--command", "--hold", "-k", device.id, "-d", "1h", "")
    office.wait_for(sent, "held")
    link.refuse()
    device.kill()
    device.start()
    assert device.status()["commands"]["held"] == 1 and device.read("runs") == ""
    # The agent's own timer has the last seconds. It sees the step when status wakes it.
    step_s = (due_ms - now_ms()) // 1000 - 2
    set_clock(step_s)
    device.status()
    assert int(device.wait_for_file("runs").split()[1]) + 1000 * step_s >= due_ms
    link.listen()
    assert office.result(sent)["status"] == "done" and office.statuses(sent) == ["held", "done"]


def test_holds_start_by_due_time_and_headers_may_be_text(device, office):
    device.add_handler("default", RECORD)
    device.succeed("setup")
    start_ms = now_ms()
    for name, offset_ms in [("c", 1500), ("b", -1000), ("a", -2000), ("d", 1500)]:
        office.send(id=name, headers={"tarry-hold": "1", "tarry-due": str(start_ms + offset_ms)})
    device.start()
    office.result("d")
    assert device.read("runs").split()[::2] == ["a", "b", "c", "d"]


def test_a_stale_command_never_runs(backend, device, office, make_device, set_clock):
    device.add_handler("default", RECORD)
    device.connect()
    due_ms = now_ms() + HOUR_MS
    held = office.send(headers={"tarry-hold": 1, "tarry-due": due_ms,
                                "tarry-deadline": due_ms + 100})
    office.wait_for(held, "held")
    device.stop()
    sender = backend.adopt(make_device())
    sender.connect()
    queued = sender.send("--command", "-k", device.id, "--expire", "1h", "")
    sender.wait_for(pending=0, confirmed=1)
    set_clock(HOUR_S + 1)
    device.start()
    assert [office.result(each)["status"] for each in (held, queued)] == ["expired"] * 2
    assert device.read("runs") == ""


def test_a_deadline_is_checked_before_every_attempt(device, office, set_clock):
    """Another command keeps the only place between two attempts, while the deadline passes."""
    device.add_handler("default", "until [ -e fail ]; do sleep 0.05; done; exit 1", retry_delay=0,
                       timeout="1h")
    device.add_handler("other", "echo yes >started; until [ -e go ]; do sleep 0.05; done",
                       timeout="1h")
    device.connect()
    sent = office.send(headers={"tarry-deadline": now_ms() + HOUR_MS})
    office.send(type="other")
    device.wait_for_commands(running=1, waiting=1)
    (device.folder / "fail").touch()
    device.wait_for_file("started")
    assert office.statuses(sent) == []
    set_clock(HOUR_S + 1)
    (device.folder / "go").touch()
    result = office.result(sent)
    assert (result["status"], result["attempts"]) == ("expired", 1)


def test_only_what_depends_on_the_clock_waits_for_it(device, office, set_clock):
    set_clock(7200, synchronised=False)
    device.add_handler("default", RECORD)
    device.connect()
    held = office.hold(0)
    guarded = office.send(headers={"tarry-deadline": now_ms() + 3_600_000})
    plain = office.send()
    office.result(plain)
    assert device.read("runs").split()[::2] == [plain]
    assert device.status()["clock"] == {"trusted": False, "waiting": 2}
    assert "2 with a hold or a deadline cannot run until the clock is" in device.succeed("status")
    assert [row["state"] for row in device.list() if row["place"] == "inbox"] == ["needs-clock"] * 2
    set_clock(0)
    assert [office.result(each)["status"] for each in (held, guarded)] == ["done"] * 2


def test_a_hold_waits_in_the_spool_for_a_trusted_clock(device, office, set_clock):
    set_clock(7200, synchronised=False)
    device.add_handler("default", RECORD)
    device.connect()
    due_ms = now_ms() + 2000
    sent = device.send("--command", "--hold", "-d", "2s", "")
    assert device.status()["clock"]["waiting"] == 1
    set_clock(0)
    assert office.result(sent)["status"] == "done"
    assert int(device.read("runs").split()[1]) >= due_ms


@pytest.mark.slow
def test_the_default_inbox_takes_10000_holds(backend, device):
    device.add_handler("default", RECORD)
    device.configure("commands", results="")
    device.connect()
    hold_many(backend, device, 10000, 3_600_000)
    device.kill()
    device.start()
    assert len(device.list()) == 10000


def test_a_hold_needs_a_time_and_says_where_it_went(offline):
    assert "a delay or a time" in offline.fail(64, "send", "--command", "--hold", "x")
    assert "--command reaches an agent" in offline.run("send", "--hold", "-d", "1h", "x").stderr


def test_one_that_awaits_the_clock_does_not_run_after_a_later_one_of_its_group(device, office,
                                                                               set_clock):
    set_clock(synchronised=False)
    device.add_handler("default", RECORD, group="valve")
    device.connect()
    office.send(id="open", headers={"tarry-deadline": now_ms() + 3_600_000})
    office.result(office.send(id="close"))
    set_clock()
    assert office.result("open")["status"] == "superseded"
