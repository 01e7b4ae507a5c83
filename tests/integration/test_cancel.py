"""Cancels. Whatever must not be due yet is an hour or so away, until the test itself brings it
on, so that no delay runs out between two steps."""

import pytest

from office import Office
from waiting import HOUR_MS, HOUR_S, wait_until

RECORD = "echo $TARRY_ID >>runs"
# The class and method numbers of basic.ack.
ACKNOWLEDGEMENT = bytes([0, 60, 0, 80])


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
    device.configure("broker", heartbeat="1h")
    device.connect()
    link.passes_down = False
    sent = device.send("x")
    telemetry.wait(1)
    assert "already on its way" in device.fail(66, "cancel", sent)


@pytest.mark.feature("CANCEL")
def test_a_send_and_its_cancel_in_one_write(offline):
    offline.start()
    with offline.open_socket() as client, client.makefile() as answers:
        client.sendall(b"tarry/1 send id=a size=0\ntarry/1 cancel id=a\ntarry/1 list\n")
        assert [answers.readline() for _ in range(4)] == ["ok a\n", "ok 10\n", "cancelled\n",
                                                          "ok 0\n"]


@pytest.mark.parametrize("arguments, cause", [
    ([], "needs the id"), ([""], "empty"), (["-k", "pump", "a"], "go with --remote"),
    (["--remote", "x" * 256], "longer than 255"),
    (["--remember", "1h", "a"], "go with --remote"), (["--remote", "--remember=0", "a"], "with 0"),
    (["--remote", "--remember=3651d", "a"], "3650d"),
])
def test_bad_arguments(offline, arguments, cause):
    assert cause in offline.fail(64, "cancel", *arguments)


def test_a_remote_cancel_stops_a_command_on_the_ladder(bare_backend, pioneer, make_device):
    sender = bare_backend.adopt(make_device())
    pioneer.add_handler("default", RECORD, allow="admin")
    for each in [pioneer, sender]:
        for section in ["publish", "commands"]:
            each.configure(section, resolution="4000s", max_delay="4000s")
        each.connect()
    office = Office(bare_backend, pioneer.id)
    sent = sender.send("--command", "-k", pioneer.id, "-d", "4000s", "")
    sender.wait_for(pending=0, confirmed=1)
    sender.succeed("cancel", "--remote", "--command", "-k", pioneer.id, sent)
    office.wait_for(sent, "remembered")
    pioneer.kill()
    pioneer.start()
    with bare_backend.channel() as channel:
        # A wait queue passes on a message that is rejected, just as one that has expired.
        waiting = wait_until(lambda: channel.basic_get("commands.delay.wait-4000000")[0], "it")
        channel.basic_reject(waiting.delivery_tag, requeue=False)
        office.result(sent)
    assert office.statuses(sent) == ["remembered", "cancelled"] and pioneer.read("runs") == ""
    assert pioneer.status()["commands"]["held"] == 0


def test_a_remote_cancel_stops_a_held_command(backend, device, office, make_device, set_clock):
    device.add_handler("default", RECORD, allow="admin")
    device.connect()
    sender = backend.adopt(make_device())
    sender.connect()
    sent = sender.send("--command", "-k", device.id, "-d", "1h", "--hold", "")
    office.wait_for(sent, "held")
    sender.succeed("cancel", "--remote", "--command", "-k", device.id, sent)
    office.wait_for(sent, "cancelled")
    device.kill()
    device.start()
    set_clock(2 * HOUR_S)
    # Commands start by due time, so the hold would run before this one.
    later = office.send(user_id="admin")
    office.result(later)
    assert office.statuses(sent) == ["held", "cancelled"] and device.read("runs").split() == [later]


def queue_a_backlog(device, office):
    """Returns a command, and the hundred that lie between it and its cancel."""
    device.add_handler("default", RECORD)
    device.succeed("setup")
    first = office.hold(0)
    others = [office.send(bytes(1000)) for _ in range(100)]
    office.cancel(first)
    wait_until(lambda: office.backend.depth(f"commands.{device.id}") == 102, "the backlog")
    return first, others


@pytest.mark.parametrize("max_size", [None, "64K"], ids=["roomy inbox", "full inbox"])
def test_a_cancel_far_behind_its_command_in_a_backlog_still_stops_it(device, office, link,
                                                                     max_size):
    device.configure("commands", max_size=max_size)
    first, others = queue_a_backlog(device, office)
    link.latency_s = 0.05
    device.start()
    office.result(others[-1])
    assert office.result(first)["status"] == "cancelled"
    assert device.read("runs").split() == others


def test_a_link_that_is_lost_between_a_command_and_its_cancel(backend, device, office, make_proxy):
    """The broker sends the end of the backlog only once the start is acknowledged. The link cuts
    itself at that moment, when the command is in the inbox and its cancel is not."""
    link = make_proxy(backend.broker.port)
    device.configure("commands", cancel_queue="no")
    first, others = queue_a_backlog(device, office)
    sent_down, before_the_cut = bytearray(), bytearray()

    def cut_at_the_first_acknowledgement(data):
        if ACKNOWLEDGEMENT in data and not before_the_cut:
            before_the_cut.extend(sent_down)
            link.cut()
        return data
    link.rewrite_down = lambda data: sent_down.extend(data) or data
    link.make_up_filter = lambda: cut_at_the_first_acknowledgement
    backend.adopt(device, scheme="amqp", port=link.port).start()
    office.result(others[-1])
    assert first.encode() in before_the_cut and b"tarry-cancel" not in before_the_cut
    assert office.result(first)["status"] == "cancelled" and len(link.accepted_at) == 2
    assert sorted(device.read("runs").split()) == sorted(others)


@pytest.mark.parametrize("cancel_queue", ["yes", "no"])
def test_a_full_inbox_forgets_no_cancel_for_a_command_that_it_has_left(device, office,
                                                                       cancel_queue):
    device.add_handler("default", RECORD)
    device.configure("commands", max_size="64K", cancel_queue=cancel_queue)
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
def test_a_hold_that_was_missed_waits_a_moment_for_its_cancel(device, office, link, set_clock,
                                                              is_cancelled):
    device.add_handler("default", RECORD)
    device.connect()
    held = office.hold(HOUR_MS)
    office.wait_for(held, "held")
    device.stop()
    set_clock(2 * HOUR_S)
    if is_cancelled:
        office.cancel(held)
        wait_until(lambda: office.backend.depth(f"commands.{device.id}"), "the cancel")
    else:
        link.refuse()
    device.start()
    device.wait_for_commands(**{"cancelled" if is_cancelled else "done": 1})
    assert device.read("runs").split() == ([] if is_cancelled else [held])


def test_a_cancel_that_comes_too_late_still_ends_the_retries(device, office):
    device.add_handler("default", RECORD)
    device.add_handler("slow", f"{RECORD}; until [ -e go ]; do sleep 0.05; done; exit 1",
                       retry_delay=0, timeout="1h")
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


def test_allow_guards_cancels_before_and_after_their_command(backend, device, office, set_clock):
    device.add_handler("open", RECORD, allow="admin")
    device.add_handler("beep", RECORD, allow="intruder")
    device.connect()
    backend.add_user("intruder")
    intruder = {"login": "intruder:secret@", "user_id": "intruder"}
    office.cancel("early", **intruder)
    office.cancel("nameless")
    office.hold(HOUR_MS, id="early", type="open", user_id="admin")
    office.hold(HOUR_MS, id="late", type="open", user_id="admin")
    office.cancel("late", **intruder)
    office.wait_for("late", "refused")
    set_clock(2 * HOUR_S)
    device.wait_for_commands(done=2)
    office.wait_for("late", "done")
    assert office.statuses("early") == ["remembered", "held", "done"]
    assert office.statuses("late") == ["held", "refused", "done"]
    assert office.statuses("nameless") == ["refused"]
