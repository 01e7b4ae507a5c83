import time

import pytest

from waiting import wait_until

RECORD = "echo $TARRY_ID >>runs"


@pytest.mark.parametrize("place", ["agent", "spool", "drop folder"])
def test_a_message_that_has_not_left_is_removed(device, link, telemetry, place):
    link.refuse()
    if place != "drop folder":
        device.start()
    sent = device.send_lines(range(3000))
    if place == "spool":
        device.stop()
    for cancelled in [sent.pop(), sent.pop(0)]:
        device.succeed("cancel", cancelled)
    assert "is not in the spool" in device.fail(66, "cancel", cancelled)
    assert (device.status()["pending"], device.status()["dropped"]["cancelled"]) == (2998, 2)
    assert [row["id"] for row in device.list()] == sent
    if device.agent:
        device.kill()
    link.listen()
    device.start()
    assert device.wait_for(pending=0)["dropped"] == {"expired": 0, "overflow": 0, "damaged": 0,
                                                     "cancelled": 2}
    telemetry.wait(2998)
    assert telemetry.ids == sent


def test_one_that_is_on_its_way_is_not_called_cancelled(device, link, telemetry):
    device.connect()
    link.passes_down = False
    sent = device.send("x")
    telemetry.wait(1)
    assert "already on its way" in device.fail(66, "cancel", sent)


def test_a_send_and_its_cancel_in_one_write(offline):
    offline.start()
    with offline.open_socket() as client, client.makefile() as answers:
        client.sendall(b"tarry/1 send id=a size=0\ntarry/1 cancel id=a\ntarry/1 list\n")
        assert [answers.readline() for _ in range(4)] == ["ok a\n", "ok 10\n", "cancelled\n",
                                                          "ok 0\n"]


@pytest.mark.parametrize("arguments, cause", [
    ([], "needs the id"), ([""], "empty"), (["-k", "pump", "a"], "go with --remote"),
    (["--remote", "x" * 256], "longer than 255"),
])
def test_bad_arguments(offline, arguments, cause):
    assert cause in offline.fail(64, "cancel", *arguments)


@pytest.mark.parametrize("flags, answers", [([], ["remembered", "cancelled"]),
                                            (["--hold"], ["held", "cancelled"])])
def test_a_remote_cancel_stops_a_command_on_the_ladder_or_held(backend, device, office, make_device,
                                                               flags, answers):
    device.add_handler("default", RECORD, allow="admin")
    device.connect()
    sender = backend.adopt(make_device())
    sender.connect()
    sent = sender.send("--command", "-k", device.id, "-d", "5s", *flags, "")
    if flags:
        office.wait_for(sent, "held")
    sender.succeed("cancel", "--remote", "--command", "-k", device.id, sent)
    office.wait_for(sent, "cancelled" if flags else "remembered")
    device.kill()
    device.start()
    office.result(sent)
    assert office.statuses(sent) == answers and device.read("runs") == ""


@pytest.mark.parametrize("upset", ["none", "full inbox", "lost link"])
def test_a_cancel_far_behind_its_command_in_a_backlog_still_stops_it(device, office, link, upset):
    device.add_handler("default", RECORD)
    device.configure("commands", max_size="64K" if upset == "full inbox" else None)
    device.succeed("setup")
    first = office.hold(0)
    others = [office.send(bytes(1000)) for _ in range(100)]
    office.cancel(first)
    wait_until(lambda: office.backend.depth(f"commands.{device.id}") == 102, "the backlog")
    link.latency_s = 0.05
    device.start()
    if upset == "lost link":
        wait_until(lambda: device.status()["commands"]["held"], "the first command")
        link.cut()
    office.result(others[-1])
    assert office.result(first)["status"] == "cancelled"
    assert sorted(device.read("runs").split()) == sorted(others)
    assert upset == "lost link" or device.read("runs").split() == others


def test_a_full_inbox_forgets_no_cancel_for_a_command_that_it_has_left(device, office):
    device.add_handler("default", RECORD)
    device.configure("commands", max_size="64K")
    device.succeed("setup")
    blockers = [office.send(bytes(4000)) for _ in range(20)]
    cancelled = [f"{number:0100}" for number in range(80)]
    for each in cancelled:
        office.send(id=each)
    for each in cancelled:
        office.cancel(each)
    wait_until(lambda: office.backend.depth(f"commands.{device.id}") == 180, "the backlog")
    device.start()
    assert {office.result(each)["status"] for each in cancelled} == {"cancelled"}
    office.result(blockers[-1])
    assert device.read("runs").split() == blockers


@pytest.mark.parametrize("is_cancelled", [True, False])
def test_a_hold_that_was_missed_waits_a_moment_for_its_cancel(device, office, link, is_cancelled):
    device.add_handler("default", RECORD)
    device.connect()
    held = office.hold(2000)
    office.wait_for(held, "held")
    device.stop()
    time.sleep(2)
    if is_cancelled:
        office.cancel(held)
        wait_until(lambda: office.backend.depth(f"commands.{device.id}"), "the cancel")
    else:
        link.refuse()
    device.start()
    device.wait_for_commands(**{"cancelled" if is_cancelled else "done": 1})


def test_a_cancel_that_comes_too_late_still_ends_the_retries(device, office):
    device.add_handler("default", RECORD)
    device.add_handler("slow", f"{RECORD}; until [ -e go ]; do sleep 0.05; done; exit 1",
                       retry_delay=0)
    device.connect()
    done = office.send()
    running = office.send(type="slow")
    device.wait_for_commands(done=1, running=1)
    for each in (done, running):
        office.cancel(each)
        office.wait_for(each, "too-late")
    (device.folder / "go").touch()
    result = office.result(running)
    assert (result["status"], result["attempts"]) == ("cancelled", 1)


def test_allow_guards_cancels_before_and_after_their_command(backend, device, office):
    device.add_handler("open", RECORD, allow="admin")
    device.add_handler("beep", RECORD, allow="intruder")
    device.connect()
    backend.add_user("intruder")
    intruder = {"login": "intruder:secret@", "user_id": "intruder"}
    office.cancel("early", **intruder)
    office.cancel("nameless")
    office.hold(3000, id="early", type="open", user_id="admin")
    office.hold(3000, id="late", type="open", user_id="admin")
    office.cancel("late", **intruder)
    office.wait_for("late", "done")
    assert office.statuses("early") == ["remembered", "held", "done"]
    assert office.statuses("late") == ["held", "refused", "done"]
    assert office.statuses("nameless") == ["refused"]
