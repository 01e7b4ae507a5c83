import datetime
import json
import random
import re
import shlex
import time

import pytest

from waiting import now_ms, wait_until


def test_300_random_delays_are_never_early_and_add_no_queue(bare_backend, pioneer):
    backend, device = bare_backend, pioneer
    device.succeed("setup")
    device.connect()
    telemetry = backend.subscribe("#")
    queues = backend.queues()
    chance = random.Random(2)
    sent = {}
    for number in range(300):
        delay_ms = [0, 1, 20000][number] if number < 3 else chance.randrange(20001)
        key, body = f"{device.id}.é {number}", chance.randbytes(chance.randrange(2000))
        earliest_ms = now_ms() + delay_ms
        sent[device.send("-d", str(delay_ms), "-k", key, stdin=body)] = (key, body, earliest_ms)
    assert backend.queues() == queues

    arrivals = telemetry.wait(300)
    assert sorted(telemetry.ids) == sorted(sent)
    for arrival in arrivals:
        key, body, earliest_ms = sent[arrival.id]
        assert (arrival.key, arrival.body) == (key, body)
        assert arrival.at_ms >= arrival.headers["tarry-due"] >= earliest_ms
    assert backend.queues() == queues


def test_a_message_carries_the_documented_properties(device, telemetry):
    device.connect()
    before_ms = now_ms()
    device.send("-d", "300ms", "--id", "order 7", "--type", "reading", "--expire", "1h",
                "--content-type", "text/plain", "-H", "unit=°C", "-H", "empty=", "-H", "sum=a=b",
                "21.5")
    device.send("-d", "600ms", "second")
    first, second = sorted(telemetry.wait(2), key=lambda arrival: arrival.headers["tarry-seq"])
    properties, headers = first.properties, first.headers
    assert (first.id, first.body, first.key) == ("order 7", b"21.5", f"{device.id}.reading")
    assert (properties.app_id, properties.type) == (device.id, "reading")
    assert (properties.content_type, properties.delivery_mode) == ("text/plain", 2)
    assert (properties.expiration, properties.user_id) == (None, None)
    assert (headers["unit"], headers["empty"], headers["sum"]) == ("°C", "", "a=b")
    assert before_ms <= headers["tarry-accepted"] <= now_ms()
    assert properties.timestamp == headers["tarry-accepted"] // 1000
    assert headers["tarry-due"] == headers["tarry-accepted"] + 300
    assert headers["tarry-deadline"] == headers["tarry-due"] + 3600_000
    assert (headers["tarry-seq"], second.headers["tarry-seq"]) == (1, 2)


def ladder_delay_ms(headers):
    return sum(headers.get(f"delay-{level}", 0) * 10**level for level in range(12))


def test_time_in_the_spool_is_subtracted(device, telemetry):
    device.send("-d", "4s", "left in the drop folder")
    time.sleep(2)
    device.start()
    [arrival] = telemetry.wait(1)
    assert ladder_delay_ms(arrival.headers) <= 2001
    assert arrival.at_ms >= arrival.headers["tarry-accepted"] + 4000


def test_at_names_a_moment_in_any_zone(device, telemetry):
    device.connect()
    due_ms = now_ms() + 1500
    zone = datetime.timezone(datetime.timedelta(hours=-9, minutes=-30))
    moment = datetime.datetime.fromtimestamp(due_ms // 1000, zone)
    moment += datetime.timedelta(milliseconds=due_ms % 1000)
    later = device.send("--at", moment.isoformat(), "later")
    past = device.send("--at", "2001-01-01T00:00:00Z", "overdue")
    arrivals = {arrival.id: arrival for arrival in telemetry.wait(2)}
    assert arrivals[later].at_ms >= arrivals[later].headers["tarry-due"] == due_ms
    assert ladder_delay_ms(arrivals[past].headers) == 0


def test_the_longest_delay_waits_on_the_top_level(bare_backend, pioneer):
    pioneer.connect()
    pioneer.send("-d", "3650d", "see you")
    wait_until(lambda: bare_backend.depth("telemetry.delay.wait-300000000000") == 1, "the message")
    assert len([name for name in bare_backend.queues() if ".wait-" in name]) == 102
    assert "parks nothing" not in pioneer.log


@pytest.mark.parametrize("as_header", [int, str])
def test_any_client_can_use_the_ladder(backend, device, telemetry, as_header):
    before_ms = now_ms()
    backend.publish("telemetry.delay.in", f"{device.id}.x",
                    headers={"delay-3": as_header(1), "delay-1": as_header(2)})
    [arrival] = telemetry.wait(1)
    assert arrival.at_ms >= before_ms + 1020
    assert {death["queue"] for death in arrival.headers["x-death"]} == {
        "telemetry.delay.wait-1000", "telemetry.delay.wait-20"}


@pytest.mark.parametrize("scheme", ["ladder", "queues"])
@pytest.mark.parametrize("kind, binding, keys", [
    ("direct", "a.b", ["a.b"]), ("topic", "a.*", ["a.b", "a.c"]),
    ("fanout", "", ["a.b", "a.c", "z"]),
])
def test_each_type_of_destination_routes_as_usual(bare_backend, pioneer, scheme, kind, binding,
                                                  keys):
    pioneer.configure("publish", exchange="plant", exchange_type=kind, scheme=scheme)
    pioneer.connect()
    subscription = bare_backend.subscribe(binding, exchange="plant")
    for key in ["z", "a.c", "a.b"]:
        pioneer.send("-d", "400ms", "-k", key, key)
    arrivals = subscription.wait(len(keys))
    time.sleep(0.5)
    assert sorted(arrival.key for arrival in subscription.arrivals) == keys
    assert all(arrival.at_ms >= arrival.headers["tarry-due"] for arrival in arrivals)


@pytest.mark.parametrize("park", ["yes", "no"])
def test_40_unroutable_messages_block_no_level(bare_backend, pioneer, park):
    pioneer.configure("publish", park=park)
    pioneer.connect()
    subscription = bare_backend.subscribe("wanted")
    pioneer.send_lines(range(80), "-d", "1.5s", "-k", "unwanted")
    time.sleep(2)
    wanted = pioneer.send("-d", "1.5s", "-k", "wanted", "valid")
    assert [arrival.id for arrival in subscription.wait(1)] == [wanted]
    if park == "yes":
        wait_until(lambda: bare_backend.depth("telemetry.delay.parked") == 80, "parking")
    else:
        wait_until(lambda: bare_backend.depth("telemetry.delay.discard") == 0, "an empty queue")


def test_no_queue_takes_a_copy_of_every_message_where_the_destination_parks(bare_backend, pioneer):
    pioneer.succeed("setup")
    for target in ["telemetry", "commands"]:
        assert bare_backend.bound_queues(f"{target}.delay.out") == set()


@pytest.mark.slow
@pytest.mark.parametrize("made", ["before the ladder", "anew in an outage"])
def test_unroutable_messages_block_no_level_with_a_destination_that_parks_nothing(
        bare_backend, pioneer, make_proxy, made):
    link = make_proxy(bare_backend.broker.tls_port)
    bare_backend.adopt(pioneer, port=link.port)
    if made == "anew in an outage":
        pioneer.connect()
        link.refuse()
        pioneer.wait_for(connected=False)
    with bare_backend.channel() as channel:
        channel.exchange_delete("telemetry")
        channel.exchange_declare("telemetry", "topic", durable=True)
    link.listen() if pioneer.agent else pioneer.start()
    pioneer.wait_for_log("parks nothing without the policy")
    subscription = bare_backend.subscribe("wanted")
    pioneer.send_lines(range(80), "-d", "1.5s", "-k", "unwanted")
    time.sleep(2)
    wanted = pioneer.send("-d", "1.5s", "-k", "wanted", "valid")
    assert [arrival.id for arrival in subscription.wait(1)] == [wanted]


def test_declare_no_needs_setup_and_then_only_write_on_the_entry(bare_backend, pioneer,
                                                                 make_device):
    bare_backend.add_user(pioneer.id, configure="^$", write=r"^telemetry\.delay\.in$", read="^$")
    bare_backend.adopt(pioneer, login=f"{pioneer.id}:secret@")
    pioneer.configure("broker", declare="no")
    pioneer.start()
    sent = pioneer.send("-d", "2s", "waits for the administrator")
    pioneer.wait_for_log("an administrator has to run tarry setup")
    assert (pioneer.status()["pending"], bare_backend.queues()) == (1, set())

    output = bare_backend.adopt(make_device()).succeed("setup")
    assert "telemetry.delay.in" in output and "commands.delay.in" in output
    assert bare_backend.consume("telemetry.delay.parked").wait(1)[0].id == sent


def test_a_wait_queue_with_other_settings_makes_nothing_early(bare_backend, pioneer):
    pioneer.succeed("setup")
    subscription = bare_backend.subscribe("#")
    with bare_backend.channel() as channel:
        channel.queue_delete("telemetry.delay.wait-3000000")
        channel.queue_declare("telemetry.delay.wait-3000000", durable=True, arguments={
            "x-queue-type": "quorum", "x-message-ttl": 1,
            "x-dead-letter-exchange": "telemetry.delay.out"})
    pioneer.connect()
    pioneer.send("-d", "1h", "would be early")
    other = pioneer.send("needs no wait queue")
    assert "inequivalent arg" in pioneer.wait_for(pending=1, retrying=1)["last_error"]
    assert [arrival.id for arrival in subscription.wait(1)] == [other]


def test_a_login_that_may_not_declare_is_told_what_to_set(backend, device):
    backend.add_user(device.id, configure="^$")
    backend.adopt(device, login=f"{device.id}:secret@")
    device.start()
    device.wait_for_log("ACCESS_REFUSED.*needs declare = no")
    assert "ACCESS_REFUSED" in device.fail(77, "setup")


def test_an_existing_destination_is_used_and_the_printed_policy_parks(bare_backend, pioneer):
    with bare_backend.channel() as channel:
        channel.exchange_declare("telemetry", "topic", durable=True)
    output = pioneer.succeed("setup")
    policy = re.search(r"rabbitmqctl (set_policy .*)", output)[1]
    bare_backend.broker.control(*shlex.split(policy))
    pioneer.connect()
    assert "parks nothing without the policy" in pioneer.log
    sent = pioneer.send("-d", "50ms", "nobody is bound")
    assert bare_backend.consume("telemetry.delay.parked").wait(1)[0].id == sent


def test_park_no_lets_a_consumer_declare_the_destination(bare_backend, pioneer):
    pioneer.configure("publish", park="no")
    pioneer.connect()
    with bare_backend.channel() as channel:
        channel.exchange_declare("telemetry", "topic", durable=True)
    subscription = bare_backend.subscribe("#")
    pioneer.send("at once")
    assert "delay-digits" not in subscription.wait(1)[0].headers


def test_listen_shows_both_delays_and_takes_nothing(device, telemetry):
    device.connect()
    listener = device.listen("-k", f"{device.id}.*", "--count", "1")
    device.send("-k", f"{device.id}.too.long", "passed over")
    sent = device.send("-d", "700ms", "a\x1b[2Jb")
    line = listener.communicate(timeout=60)[0]
    asked, measured = re.match(r"asked +(\d+) ms +measured +(\d+) ms", line).groups()
    assert int(measured) >= int(asked) == 700
    assert sent in line and line.endswith("a\\x1b[2Jb\n") and listener.returncode == 0
    assert sent in [arrival.id for arrival in telemetry.wait(2)]


def test_listen_prints_json_and_parking_goes_on(bare_backend, pioneer):
    pioneer.configure("agent", clock="file:never")
    pioneer.connect()
    listener = pioneer.listen("--json", "--count", "1")
    sent = pioneer.send("-d", "250ms", stdin=b'"\xff\n')
    shown = json.loads(listener.communicate(timeout=60)[0])
    assert (shown["id"], shown["body"], shown["size"]) == (sent, '"\ufffd\n', 3)
    assert shown["measured_ms"] >= shown["asked_ms"] == 250
    assert bare_backend.consume("telemetry.delay.parked").wait(1)[0].id == sent
