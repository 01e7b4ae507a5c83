"""From the queue to the result. The unit tests have the power cuts, and weeks of timers."""

import json

import pika
import pytest

from backend import Backend
from office import Office
from waiting import now_ms, wait_until

RECORD = "echo $TARRY_ID >>runs"


def test_a_delayed_command_runs_and_gives_its_result(backend, device, office, make_device):
    device.add_handler("open", "date +%s%3N >at; cat >body; echo opened")
    device.connect()
    sender = backend.adopt(make_device())
    sender.start()
    before_ms = now_ms()
    body = b"$(reboot) \x00\xff"
    sent = sender.send("--command", "-k", device.id, "--type", "open", "-d", "1.2s", stdin=body)
    assert office.result(sent) == {"id": sent, "type": "open", "status": "done", "exit": 0,
                                   "attempts": 1, "output": "opened\n", "reason": None}
    assert int(device.read("at")) >= before_ms + 1200
    assert (device.folder / "body").read_bytes() == body
    properties = office.subscription.arrivals[0].properties
    assert (properties.correlation_id, properties.app_id) == (sent, device.id)
    assert (properties.type, properties.content_type) == ("tarry-result", "application/json")


def test_a_result_is_valid_whatever_was_printed_and_sent(device, office):
    device.add_handler("default", "cat")
    device.connect()
    body = bytes(range(256)) + "é€".encode() * 500
    office.send(body, id='"\\\n', correlation_id=b"\xff\x00binary")
    [arrival] = office.subscription.wait(1)
    result = json.loads(arrival.body.decode())
    assert (result["id"], arrival.properties.correlation_id) == ('"\\\n', b"\xff\x00binary")
    assert result["output"].startswith(bytes(range(128)).decode() + "\ufffd" * 128 + "é€")
    assert len(result["output"]) < 1024


def test_a_command_is_acknowledged_before_it_runs(backend, device, office):
    """So a handler may take longer than the broker waits for an acknowledgement."""
    device.add_handler("default", f"{RECORD}; until [ -e go ]; do sleep 0.05; done")
    device.connect()
    sent = office.send()
    device.wait_for_file("runs")
    device.reload()
    device.wait_for_log("connected to", 2)
    (device.folder / "go").touch()
    assert office.result(sent)["status"] == "done"
    device.stop()
    assert "has come again" not in device.log and backend.depth(f"commands.{device.id}") == 0


@pytest.mark.slow
def test_a_handler_outlasts_the_brokers_acknowledgement_timeout(make_broker, make_device):
    broker = make_broker("consumer_timeout = 1000")
    (broker.folder / "advanced.config").write_text("[{rabbit, [{channel_tick_interval, 200}]}].")
    broker.start()
    backend = Backend(broker)
    device = backend.adopt(make_device())
    device.add_handler("default", f"{RECORD}; sleep 3")
    device.connect()
    office = Office(backend, device.id)
    sent = office.send()
    assert office.result(sent)["status"] == "done"
    assert (device.read("runs"), device.status()["last_error"]) == (f"{sent}\n", None)


def test_an_id_runs_once_across_redeliveries_and_restarts(device, office, link):
    device.add_handler("default", RECORD)
    device.connect()
    device.send("so that the consumer is known to have started")
    device.wait_for(pending=0)
    link.passes_up = False
    office.send(id="a")
    device.wait_for_commands(done=1)
    device.kill()
    link.cut()
    link.passes_up = True
    device.start()
    office.send(id="a")
    office.result(office.send(id="b"))
    assert device.log.count("has come again") == 2
    assert device.read("runs") == "a\nb\n"
    # The broker's redelivery gets no answer. The office's second message does.
    assert [(answer["status"], answer.get("duplicate")) for answer in office.answers()
            if answer["id"] == "a"] == [("done", None), ("done", True)]


def test_commands_with_no_id_all_run_in_order(backend, device, office):
    device.add_handler("default", "cat >>bodies")
    device.succeed("setup")
    for number in range(50):
        backend.publish("commands", device.id, b"%d " % number)
    device.start()
    office.subscription.wait(50)
    assert device.read("bodies").split() == [str(number) for number in range(50)]
    assert len({answer["id"] for answer in office.answers()}) == 50


def test_what_is_refused_says_why_and_never_loops(backend, device, office):
    device.add_handler("open", RECORD, allow="admin")
    device.configure("commands", max_size="64K")
    device.connect()
    backend.add_user("intruder")
    good = {"type": "open", "user_id": "admin"}
    refused = {
        office.send(type="../open.sh", user_id="admin"): "no [command] section",
        office.send(user_id="admin"): "no [command] section",
        office.send(type="open"): "allow",
        office.send(type="open", login="intruder:secret@", user_id="intruder"): "allow",
        office.send(bytes(16385), **good): "larger than",
        office.send(id="a\0b", **good): "NUL",
        office.send(headers={"tarry-deadline": "soon"}, **good): "tarry-deadline",
        office.send(headers={"tarry-hold": 1}, **good): "tarry-due",
        office.send(headers={"tarry-hold": "yes"}, **good): "tarry-hold",
        office.hold(0, headers={"tarry-due": now_ms() // 1000 + 60}, **good): "milliseconds",
        office.hold(0, headers={"tarry-due": 60000}, **good): "milliseconds",
        "by-bcc": "routing key",
    }
    backend.publish("commands", "other", message_id="by-bcc", headers={"BCC": [device.id]}, **good)
    for sent, reason in refused.items():
        result = office.result(sent)
        assert result["status"] == "refused" and reason in result["reason"]
    # A refusal does not use up an id.
    office.send(bytes(16384), id="by-bcc", **good)
    office.wait_for("by-bcc", "done")
    device.stop()
    assert (device.read("runs"), backend.depth(f"commands.{device.id}")) == ("by-bcc\n", 0)
    assert len(office.answers()) == len(refused) + 1


def test_a_result_that_reaches_the_command_queue_is_not_answered(backend, device, office):
    device.add_handler("default", RECORD)
    device.connect()
    backend.bind(f"{device.id}.result", queue=f"commands.{device.id}", **{
        "x-queue-type": "quorum", "x-delivery-limit": 2**31 - 1})
    for _ in range(3):
        office.result(office.send())
    assert len(office.answers()) == 3


def test_with_an_empty_results_key_there_are_none(device):
    device.add_handler("default", RECORD)
    device.configure("commands", results="")
    device.connect()
    device.send("--command", "")
    device.wait_for_commands(done=1, unreported=0)
    assert device.wait_for(pending=0)["confirmed"] == 1


def test_a_full_inbox_loses_nothing_and_still_takes_cancels(backend, device, office):
    device.add_handler("default", RECORD)
    device.configure("commands", max_size="64K")
    device.connect()
    ids = [f"{number:03}" for number in range(200)]
    with backend.channel() as channel:
        for each in ids:
            due_ms = now_ms() + (3_600_000 if each < "100" else 0)
            channel.basic_publish("commands", device.id, bytes(1000), pika.BasicProperties(
                message_id=each, headers={"tarry-hold": 1, "tarry-due": due_ms}))
    wait_until(lambda: device.status()["inbox"]["full"], "a full inbox")
    assert "further commands wait on the broker" in device.succeed("status")
    assert device.read("runs") == ""
    for each in ids[:100]:
        office.cancel(each)
    office.result("199")
    assert device.read("runs").split() == ids[100:]
    assert all(office.result(each)["status"] == "cancelled" for each in ids[:100])
    assert sum(path.stat().st_size for path in device.state.glob("inbox/*")) <= 64 << 10


@pytest.mark.parametrize("agent", ["up", "down"])
def test_list_shows_what_waits_and_what_has_failed(device, office, link, agent):
    device.add_handler("broken", "exit 7", retries=0)
    device.add_handler("slow", "exit 1", retry_delay="1h")
    device.connect()
    office.result(office.send(id="failed", type="broken"))
    office.send(id="retrying", type="slow")
    office.wait_for(office.hold(7_259_000, id="held\x1b[2J", type="slow"), "held")
    device.wait_for_log("attempt 1: exit status 1")
    device.wait_for(pending=0)
    link.refuse()
    sent = device.send_lines(range(500), "-d", "90s")
    if agent == "down":
        device.stop()
        sent += [device.send("-d", "90s", "x") for _ in range(130)]
    rows = device.list()
    assert [row["id"] for row in rows if row["place"] == "spool"] == sent
    assert 0 < rows[0]["due_in_ms"] <= 90001 and rows[0]["due_ms"] > now_ms()
    assert [(row["state"], row["attempts"], row["exit"]) for row in rows[500:503]] == [
        ("failed", 1, 7), ("retrying", 1, None), ("held", 0, None)]
    text = device.succeed("list")
    assert " in 2h0m " in text and "id=held\\x1b[2J" in text and "exit=7" in text


def test_an_id_that_another_type_has_taken_is_refused_and_not_swallowed(device, office):
    for name in ["beep", "open"]:
        device.add_handler(name, RECORD)
    device.connect()
    office.result(office.send(id="a", type="beep"))
    office.send(id="a", type="open")
    office.wait_for("a", "refused")
    assert device.read("runs") == "a\n"


def test_the_type_of_results_cannot_be_sent_as_a_command(offline):
    assert "runs nothing" in offline.fail(64, "send", "--command", "--type", "tarry-result", "")
