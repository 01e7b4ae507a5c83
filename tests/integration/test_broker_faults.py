import struct
import time

import pika.spec
import pytest

from backend import Backend
from broker import start_cluster
from waiting import PROMPT_S, wait_until

FORWARDS_THROUGH_ELECTIONS = (3, 12, 5)


@pytest.fixture
def own_backend(make_broker):
    broker = make_broker("max_message_size = 100000")
    broker.start()
    backend = Backend(broker)
    yield backend
    backend.unsubscribe()


@pytest.mark.slow
@pytest.mark.once
def test_readings_expire_in_a_memory_alarm(own_backend, make_device):
    device = own_backend.adopt(make_device())
    device.configure("spool", max_size="64K")
    device.connect()
    own_backend.broker.control("set_vm_memory_high_watermark", "absolute", "1MB")
    wait_until(lambda: device.send("--expire", "2s", "x") and device.status()["blocked"], "alarm")
    before = device.wait_for(pending=0)["dropped"]["expired"]
    accepted = device.run("send", "--lines", "--expire", "2s", stdin=b"reading\n" * 5000)
    assert accepted.returncode == 75
    status = device.wait_for(pending=0, blocked="low on memory")
    assert status["dropped"]["expired"] - before == len(accepted.stdout.split())


def test_a_memory_alarm(own_backend, make_device):
    device = own_backend.adopt(make_device())
    device.configure("broker", heartbeat="2s")
    device.connect()
    queue = own_backend.bind("#")
    own_backend.broker.control("set_vm_memory_high_watermark", "absolute", "1MB")
    sent = []
    wait_until(lambda: sent.append(device.assert_answers()) or device.status()["blocked"], "alarm")
    time.sleep(5)
    assert "low on memory" in device.succeed("status")
    assert device.status()["connected"] and "lost the connection" not in device.log
    sent.append(device.assert_answers())
    device.stop(PROMPT_S)

    device.start()
    device.wait_for(blocked="low on memory")
    own_backend.broker.control("set_vm_memory_high_watermark", "0.8")
    device.wait_for(blocked=None, pending=0)
    own_backend.consume(queue).wait_for_ids(sent)


@pytest.mark.slow
def test_a_broker_that_is_killed_with_messages_on_the_ladder(own_backend, make_device):
    broker = own_backend.broker
    device = own_backend.adopt(make_device())
    device.add_handler("default", "cat >body")
    device.connect()
    queue = own_backend.bind("#", **{"x-queue-type": "quorum"})
    time.sleep(2)  # A quorum queue that is younger can come back empty.
    sent = device.send_lines(range(300), "-d", "4s")
    device.wait_for(pending=0)
    broker.kill()
    device.wait_for(connected=False)
    sent.append(device.assert_answers())
    device.send("--command", "after the restart")
    broker.start()

    subscription = own_backend.consume(queue)
    subscription.wait_for_ids(sent, timeout_s=120)
    assert all(arrival.at_ms >= arrival.headers["tarry-due"] for arrival in subscription.arrivals)
    wait_until(lambda: device.read("body") == "after the restart", "the command")


@pytest.mark.slow
def test_a_cluster_with_one_node_killed(make_broker, make_device):
    """On an older broker no message may move during the elections: see docs/promises.md."""
    first = make_broker()
    nodes = [first, make_broker(peer=first), make_broker(peer=first)]
    start_cluster(nodes)
    backend = Backend(nodes[2])
    device = backend.adopt(make_device())
    device.configure("broker", url=" ".join(backend.url(port=node.tls_port) for node in nodes))
    device.connect()
    subscription = backend.subscribe("#", **{"x-queue-type": "quorum"})
    must_wait = first.version < FORWARDS_THROUGH_ELECTIONS
    sent = device.send_lines(range(200), "-d", "35s" if must_wait else "5s")
    device.wait_for(pending=0)
    assert first.node in backend.leaders()

    first.kill()
    if must_wait:
        wait_until(lambda: first.node not in backend.leaders(), "new leaders")
    sent += device.send_lines(range(200), "-d", "2s")
    device.wait_for(connected=True, broker=f"localhost:{nodes[1].tls_port}")
    subscription.wait_for_ids(sent, timeout_s=120)
    assert all(arrival.at_ms >= arrival.headers["tarry-due"] for arrival in subscription.arrivals)
    backend.unsubscribe()


@pytest.mark.slow
@pytest.mark.parametrize("kind, name", [
    ("queues", "telemetry.delay.wait-2000"), ("exchanges", "telemetry.delay.level-1"),
    ("exchanges", "telemetry.delay.out"), ("exchanges", "telemetry"),
])
def test_topology_that_was_deleted_during_an_outage(bare_backend, pioneer, make_proxy, kind, name):
    link = make_proxy(bare_backend.broker.tls_port)
    bare_backend.adopt(pioneer, port=link.port).connect()
    link.refuse()
    bare_backend.broker.api("DELETE", kind, bare_backend.vhost, name)
    link.listen()
    pioneer.wait_for_log("connected to", 2)
    subscription = bare_backend.subscribe("#")
    sent = pioneer.send("-d", "2950ms", "must be neither early nor lost")
    [arrival] = subscription.wait(1)
    assert arrival.id == sent and arrival.at_ms >= arrival.headers["tarry-due"]


def test_with_declare_no_a_missing_wait_queue_keeps_the_message(bare_backend, pioneer):
    pioneer.succeed("setup")
    subscription = bare_backend.subscribe("#")
    bare_backend.broker.api("DELETE", "queues", bare_backend.vhost, "telemetry.delay.wait-3000000")
    pioneer.configure("broker", declare="no")
    pioneer.connect()
    pioneer.send("-d", "1h", "would be 50 minutes early")
    pioneer.send("-d", "2h", "behind it")
    pioneer.wait_for_log("wait-3000000.*an administrator has to run tarry setup")
    pioneer.wait_for(pending=1)
    pioneer.succeed("setup")
    pioneer.wait_for(pending=0)
    assert bare_backend.depth("telemetry.delay.wait-3000000") == 1
    assert subscription.ids == []


def test_a_wait_queue_that_was_unbound_in_an_outage_makes_nothing_early(bare_backend, pioneer,
                                                                        make_proxy):
    link = make_proxy(bare_backend.broker.tls_port)
    bare_backend.adopt(pioneer, port=link.port).connect()
    queue = "telemetry.delay.wait-3000000"
    with bare_backend.channel() as channel:
        for digit in [3, "3"]:
            channel.queue_unbind(queue, "telemetry.delay.level-6", "",
                                 {"x-match": "all", "delay-6": digit})
    link.cut()
    pioneer.wait_for_log("connected to", 2)
    pioneer.send("-d", "1h", "would be 50 minutes early")
    pioneer.wait_for(pending=0)
    assert bare_backend.depth(queue) == 1


def test_an_entry_and_a_command_queue_that_go_under_a_live_connection(bare_backend, pioneer):
    pioneer.add_handler("default", "cat >body")
    pioneer.connect()
    subscription = bare_backend.subscribe("#")
    queue = f"commands.{pioneer.id}"
    bare_backend.broker.api("DELETE", "exchanges", bare_backend.vhost, "telemetry.delay.in")
    bare_backend.broker.api("DELETE", "queues", bare_backend.vhost, queue)
    assert pioneer.assert_answers() == subscription.wait(1)[0].id
    wait_until(lambda: queue in bare_backend.queues(), "the queue")
    wait_until(lambda: pioneer.send("--command", "back") and pioneer.read("body"), "a command")


def test_publishing_goes_on_after_a_repair_under_a_live_connection(bare_backend, pioneer):
    pioneer.connect()
    pioneer.send("so that the tags have moved on")
    pioneer.wait_for(pending=0)
    for name in ["telemetry.delay.out", "telemetry"]:
        bare_backend.broker.api("DELETE", "exchanges", bare_backend.vhost, name)
    sent = pioneer.send("comes back, and sets off the repair")
    pioneer.wait_for(pending=0)
    bare_backend.consume("telemetry.delay.parked").wait_for_ids([sent])


def test_a_login_that_may_write_nothing_is_paced(backend, device):
    backend.add_user(device.id, write="^$")
    backend.adopt(device, login=f"{device.id}:secret@").configure("broker", declare="no")
    device.send_lines(range(2000))
    started = time.monotonic()
    device.start()
    wait_until(lambda: device.status()["refusals"] >= 20, "refusals")
    assert device.status()["refusals"] <= 18 + 2 * (time.monotonic() - started)


def assert_blocks_nobody(device, subscription, bad_arguments, cause, **bad_options):
    good = device.send_lines(range(20), "-k", "good")
    bad = device.send(*bad_arguments, **bad_options)
    good += device.send_lines(range(300), "-k", "good")
    device.start()
    subscription.wait_for_ids(good)
    status = device.wait_for(pending=1, retrying=1)
    assert cause in status["last_error"] and "retrying    1" in device.succeed("status")
    device.stop()
    device.start()
    wait_until(lambda: device.status()["refusals"] > status["refusals"], "another try")
    assert device.status()["refusals"] < 10
    return bad


def test_a_message_with_no_route(bare_backend, pioneer):
    pioneer.configure("publish", park="no")
    pioneer.succeed("setup")
    subscription = bare_backend.subscribe("good")
    bad = assert_blocks_nobody(pioneer, subscription, ["-k", "bad", "x"], "no queue is bound")
    assert bare_backend.subscribe("bad").wait(1)[0].id == bad


def test_a_message_with_no_permission(bare_backend, pioneer):
    pioneer.succeed("setup")
    bare_backend.add_user(pioneer.id)
    bare_backend.adopt(pioneer, login=f"{pioneer.id}:secret@").configure("broker", declare="no")

    def allow(pattern):
        bare_backend.broker.api("PUT", "topic-permissions", bare_backend.vhost, pioneer.id,
                                exchange="telemetry.delay.in", write=pattern, read="^$")
    allow("^good$")
    subscription = bare_backend.subscribe("#")
    bad = assert_blocks_nobody(pioneer, subscription, ["-k", "bad", "x"], "ACCESS_REFUSED")
    allow(".*")
    subscription.wait_for_ids([bad])


@pytest.mark.feature("KEY_SCREEN")
def test_many_forbidden_keys_are_found_by_probes_that_no_queue_gets(bare_backend, pioneer):
    pioneer.succeed("setup")
    bare_backend.add_user(pioneer.id)
    bare_backend.broker.api("PUT", "topic-permissions", bare_backend.vhost, pioneer.id,
                            exchange="telemetry.delay.in", write="^good", read="^$")
    bare_backend.adopt(pioneer, login=f"{pioneer.id}:secret@").configure("broker", declare="no")
    subscription = bare_backend.subscribe("#")
    good = []
    for number in range(100):
        pioneer.send("-k", f"bad.{number}", "x")
        good.append(pioneer.send("-k", f"good.{number}", "x"))
    pioneer.start()
    subscription.wait_for_ids(good)
    pioneer.wait_for(pending=100, retrying=100)
    assert subscription.ids == good
    # Each key that has closed the publisher's own channel is in the log.
    assert "topic 'bad.0'" in pioneer.log and "topic 'bad.99'" not in pioneer.log
    assert "lost the connection" not in pioneer.log


@pytest.mark.slow
def test_a_message_that_is_too_large_for_the_broker(own_backend, make_device):
    device = own_backend.adopt(make_device())
    device.succeed("setup")
    assert_blocks_nobody(device, own_backend.subscribe("#"), [], "larger than",
                         stdin=bytes(200000))


def test_deliveries_confirms_returns_and_a_close_come_interleaved(bare_backend, pioneer):
    pioneer.configure("publish", park="no")
    pioneer.configure("commands", results="")
    pioneer.add_handler("default", "wc -c >>sizes")
    pioneer.succeed("setup")
    bare_backend.add_user(pioneer.id)
    bare_backend.broker.api("PUT", "topic-permissions", bare_backend.vhost, pioneer.id,
                            exchange="telemetry", write="^(good|unbound)$", read=".*")
    bare_backend.adopt(pioneer, login=f"{pioneer.id}:secret@")
    subscription = bare_backend.subscribe("good")
    good = []
    for turn in range(20):
        bare_backend.publish("commands", pioneer.id, bytes(50000))
        good += pioneer.send_lines(range(100), "-k", "good")
        pioneer.send("-k", "forbidden" if turn == 10 else "unbound", stdin=bytes(30000))
    pioneer.start()
    subscription.wait_for_ids(good)
    pioneer.wait_for(pending=20, retrying=20)
    wait_until(lambda: pioneer.read("sizes") == "50000\n" * 20, "the commands")
    assert "access to topic 'forbidden'" in pioneer.log and "lost the conn" not in pioneer.log


class RawHeaders(pika.spec.BasicProperties):
    """Python's own stack would not get as deep."""

    def encode(self):
        table = b""
        for _ in range(self.headers):
            table = b"\1aF" + struct.pack(">I", len(table)) + table
        return [struct.pack(">HI", self.FLAG_HEADERS, len(table)), table]


@pytest.mark.parametrize("properties", [
    pika.BasicProperties(headers={"huge": "x" * 100000}), RawHeaders(headers=1000),
], ids=["huge", "deep"])
def test_a_delivery_with_unreadable_headers_is_refused(backend, device, link, properties):
    device.add_handler("default", "cat >>bodies")
    device.connect()
    with backend.channel() as channel:
        channel.basic_publish("commands", device.id, bytes(20000), properties)
        channel.basic_publish("commands", device.id, b"the next one")
    wait_until(lambda: device.status()["commands"]["done"], "the next one")
    assert (device.read("bodies"), device.status()["commands"]["refused"]) == ("the next one", 1)
    assert "too large, or nested too deeply" in device.log and len(link.accepted_at) == 1
