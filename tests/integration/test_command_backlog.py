"""Backlogs of commands that are larger than the inbox, ids that come again, and a command that the
link keeps dropping."""

import re
import signal
import time

import pytest

from backend import Backend
from office import Office
from waiting import HOUR_MS, PATIENCE_S, wait_until

RECORD = "echo $TARRY_ID >>runs"


def queue_commands(device, office, ids, body=b"", cancelled=()):
    """While the agent is stopped. The cancels are behind all commands."""
    with office.flood() as send:
        for each in ids:
            send(each, body)
        for each in cancelled:
            send(headers={"tarry-cancel": each})
        total = len(ids) + len(cancelled)
        wait_until(lambda: office.backend.depth(f"commands.{device.id}") == total, "the backlog")


def count_downloads(link):
    sizes = []
    link.rewrite_down = lambda data: sizes.append(len(data)) or data
    return sizes


@pytest.mark.parametrize("cancel_queue, times", [("yes", 1), ("no", 2)])
def test_a_backlog_is_downloaded_about_once_and_its_cancels_overtake_it(device, office, link,
                                                                        cancel_queue, times):
    device.add_handler("default", RECORD, once="yes")
    device.configure("commands", max_size="256K", cancel_queue=cancel_queue)
    device.succeed("setup")
    ids = [f"order-{number}" for number in range(400)]
    cancelled = [ids[0], ids[200], ids[-1]]
    queue_commands(device, office, ids, bytes(10_000), cancelled)
    downloads = count_downloads(link)
    device.start()
    device.wait_for_commands(done=397, cancelled=3)
    assert device.read("runs").split() == [each for each in ids if each not in cancelled]
    assert sum(downloads) < (times + 0.2) * 400 * 10_000
    assert ("downloaded once more" in device.log) == (cancel_queue == "no")


@pytest.mark.feature("CANCEL_QUEUE")
def test_a_cancel_queue_that_the_agent_makes_hides_no_earlier_cancel(device, office):
    device.add_handler("default", RECORD)
    device.configure("commands", max_size="64K", cancel_queue="no")
    device.succeed("setup")
    ids = [f"order-{number}" for number in range(60)]
    queue_commands(device, office, ids, bytes(4000), cancelled=ids[:1])
    device.configure("commands", cancel_queue=None)
    device.start()
    device.wait_for_commands(done=59, cancelled=1)
    assert f"commands.{device.id}:cancels" in office.backend.queues()


def test_a_count_that_lacks_what_was_given_back_hides_no_cancel(backend, device, office,
                                                                make_proxy):
    """A quorum queue counts what a closed channel gave back only a moment later. To make that
    race certain, the link lowers each count between a close and the next delivery."""
    device.add_handler("default", RECORD)
    device.configure("commands", max_size="64K", cancel_queue="no")
    device.succeed("setup")
    ids = [f"order-{number}" for number in range(60)]
    queue_commands(device, office, ids, bytes(4000), cancelled=ids[:1])
    deliver, close_ok = b"\0\x3c\0\x3c", b"\0\x14\0\x29"
    count = rb"(commands\.%s\0\0\0)(.)(?=\0\0\0\0\xce)" % device.id.encode()
    methods, lowered = [], []

    def lower(match):
        if not match[1]:
            methods.append(match[0])
        elif deliver in methods and methods[-1] == close_ok:
            lowered.append(match[2])
            return match[1] + bytes([match[2][0] // 2])
        return match[0]
    pattern = re.compile(b"|".join([re.escape(deliver), re.escape(close_ok), count]), re.DOTALL)
    link = make_proxy(backend.broker.port)
    link.rewrite_down = lambda data: pattern.sub(lower, data)
    backend.adopt(device, scheme="amqp", port=link.port).start()
    assert office.result(ids[0])["status"] == "cancelled" and lowered
    device.wait_for_commands(done=59, cancelled=1)


def test_a_login_that_may_not_read_the_cancel_queue_still_cancels(backend, device, office):
    device.add_handler("default", RECORD)
    device.configure("commands", max_size="64K")
    device.succeed("setup")
    backend.add_user(device.id, configure="^$", write="^telemetry", read=f"^commands.{device.id}$")
    backend.adopt(device, login=f"{device.id}:secret@").configure("broker", declare="no")
    ids = [f"order-{number}" for number in range(60)]
    queue_commands(device, office, ids, bytes(4000), cancelled=ids[:1])
    device.start()
    device.wait_for_commands(done=59, cancelled=1)
    assert device.status()["last_error"] is None


def test_a_full_inbox_answers_a_cancel_for_a_command_that_it_has_not_seen(device, office):
    device.add_handler("default", RECORD)
    device.configure("commands", max_size="64K")
    device.connect()
    holds = [office.hold(HOUR_MS, bytes(4000)) for _ in range(20)]
    wait_until(lambda: device.status()["inbox"]["full"], "a full inbox")
    office.cancel(holds[-1])
    office.wait_for(holds[-1], "remembered")
    for each in holds[:-1]:
        office.cancel(each)
    assert {office.result(each)["status"] for each in holds} == {"cancelled"}
    wait_until(lambda: not office.backend.depth(f"commands.{device.id}"), "an empty queue")
    last = office.send()
    office.result(last)
    assert "too-late" not in [answer["status"] for answer in office.answers()]
    assert device.read("runs").split() == [last]


def test_commands_go_on_after_a_drop_while_cancels_wait_for_room(device, office, link):
    device.add_handler("default", f"until [ -e go ]; do sleep 0.05; done; {RECORD}", timeout="1h")
    device.configure("commands", max_size="64K")
    device.succeed("setup")
    blockers = [office.send(bytes(4000)) for _ in range(20)]
    cancelled = [f"{number:0200}" for number in range(300)]
    with office.flood() as send:
        for each in cancelled:
            send(each)
        for each in cancelled:
            send(headers={"tarry-cancel": each})
        wait_until(lambda: office.backend.depth(f"commands.{device.id}") == 620, "the backlog")
    device.start()
    wait_until(lambda: device.status()["inbox"]["full"] and device.status()["commands"]["running"],
               "a full inbox")
    link.cut()
    wait_until(lambda: len(link.accepted_at) == 2, "a new connection")
    (device.folder / "go").touch()
    device.wait_for_commands(done=20, cancelled=300)
    assert device.read("runs").split() == blockers


def test_more_than_1024_cancels_wait_for_their_commands(device, office):
    device.add_handler("default", RECORD)
    device.connect()
    ids = [f"order-{number}" for number in range(1100)]
    with office.flood() as send:
        for each in ids:
            send(headers={"tarry-cancel": each})
        wait_until(lambda: device.status()["inbox"]["cancels"] == 1100, "the cancels")
        device.kill()
        device.start()
        for each in ids:
            send(each)
        wait_until(lambda: device.read("runs") or device.status()["commands"]["cancelled"] == 1100,
                   "the commands")
    assert device.read("runs") == ""


def test_a_cancel_says_how_long_it_is_needed(backend, device, office, make_device):
    device.add_handler("default", RECORD)
    device.connect()
    copies = backend.subscribe(device.id, exchange="commands")
    sender = backend.adopt(make_device())
    sender.succeed("cancel", "--remote", "--command", "-k", device.id, "--remember", "90m", "a")
    sender.start()
    office.wait_for("a", "remembered")
    assert copies.wait(1)[0].headers["tarry-remember"] == 90 * 60 * 1000
    office.send(headers={"tarry-cancel": "b", "tarry-remember": "soon"})
    assert "tarry-remember" in office.result("b")["reason"]


def test_an_id_that_is_sent_again_is_answered(device, office):
    device.add_handler("default", RECORD)
    device.add_handler("broken", "exit 7", retries=0)
    device.connect()
    done, failed, held = office.send(), office.send(type="broken"), office.hold(HOUR_MS)
    device.wait_for_commands(done=1, failed=1, held=1, unreported=0)
    office.send(id=done, correlation_id="second try")
    office.send(id=failed, type="broken")
    office.hold(HOUR_MS, id=held)

    def repeats():
        return {answer["id"]: (answer["status"], answer["exit"]) for answer in office.answers()
                if answer.get("duplicate")}
    wait_until(lambda: len(repeats()) == 3, "three answers")
    assert repeats() == {done: ("done", 0), failed: ("failed", 7), held: ("held", None)}
    assert "second try" in [each.properties.correlation_id for each in office.subscription.arrivals]
    device.wait_for_commands(done=1, failed=1, held=1, unreported=0)
    assert device.read("runs").split() == [done]


@pytest.mark.feature("STUCK_COMMANDS")
def test_a_command_that_never_fits_between_two_drops_steps_aside(device, office, link):
    """The link drops once 600 KB have come down it, which takes 3 s."""
    device.add_handler("default", RECORD)
    device.succeed("setup")
    office.send(bytes(900_000), id="large")
    small = [office.send() for _ in range(5)]
    carried = []

    def drop_now_and_then(data):
        time.sleep(len(data) / 200_000)
        carried.append(len(data))
        if sum(carried) > 600_000:
            carried.clear()
            link.cut()
        return data
    link.rewrite_down = drop_now_and_then
    device.start()
    office.result(small[-1])
    [stuck] = device.status()["stuck"]
    assert stuck.pop("retry_in_ms") > 0
    assert stuck == {"kind": "command", "id": "large", "bytes": 900_000, "tries": 2}
    assert "stuck       command large" in device.succeed("status")
    assert device.read("runs").split() == small

    link.rewrite_down = lambda data: data
    device.reload()
    assert office.result("large")["status"] == "done"
    assert device.status()["stuck"] == []


def is_idle(device):
    """A stop would end a handler that has just started, and `once` does not start it again."""
    before = device.status()["commands"]
    time.sleep(1)
    return not before["waiting"] and not before["running"] and device.status()["commands"] == before


@pytest.mark.slow
@pytest.mark.once
def test_commands_run_once_through_an_alarm_and_a_restart(make_broker, make_device):
    broker = make_broker()
    broker.start()
    backend = Backend(broker)
    device = backend.adopt(make_device())
    device.configure("command default", exec=f"/bin/sh -c 'echo $TARRY_ID >>{device.folder}/runs'",
                     once="yes")
    device.succeed("setup")
    office = Office(backend, device.id)
    backend.unsubscribe()
    queue_commands(device, office, [f"large-{number}" for number in range(10)], bytes(900_000))
    device.start()
    device.wait_for_commands(done=10, unreported=0)
    device.wait_for(pending=0)

    device.agent.send_signal(signal.SIGSTOP)
    with office.flood() as send:
        for number in range(3000):
            send(f"small-{number}")
        send("last")
        # The stopped agent holds some. Its acknowledgements are not read during the alarm.
        time.sleep(2)
        broker.control("set_vm_memory_high_watermark", "absolute", "1MB")
        device.agent.send_signal(signal.SIGCONT)
        wait_until(lambda: device.status()["blocked"] and is_idle(device), "the alarm",
                   3 * PATIENCE_S)
        device.stop()
        broker.control("set_vm_memory_high_watermark", "0.8")
        device.start()
        wait_until(lambda: "last" in device.read("runs"), "the last", 3 * PATIENCE_S)
    runs = device.read("runs").split()
    assert len(runs) == len(set(runs)) == 3011, device.status()["commands"]
