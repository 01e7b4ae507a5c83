import json
import subprocess
import time
from pathlib import Path

import pytest

from backend import Backend
from waiting import now_ms


def use_queues(device):
    device.configure("publish", scheme="queues", prefix="delay", exchange="work-exchange",
                     exchange_type="direct", key=None)
    return device


def php(script, backend, *arguments):
    url = backend.url(host="127.0.0.1", scheme="amqp")
    return ["php", Path(__file__).parent / "php" / script, url, *arguments]


def wait_queues(backend):
    return {name for name in backend.queues() if "waiting" in name}


@pytest.mark.parametrize("first", ["php", "tarry"])
def test_queues_are_shared_with_a_php_producer(bare_backend, pioneer, first):
    keys = ["", "mail", "a.b"]
    use_queues(pioneer)
    if first == "tarry":
        pioneer.connect()
    consumer = subprocess.Popen(php("consume.php", bare_backend, "6"), stdout=subprocess.PIPE)
    pioneer.helpers.append(consumer)
    assert consumer.stdout.readline() == b"ready\n"

    earliest_ms = {}
    for producer in sorted(["php", "tarry"], key=lambda name: name != first):
        if producer == "tarry" and not pioneer.agent:
            pioneer.connect()
        for key in keys:
            earliest_ms[key, producer] = now_ms() + 5000
            if producer == "php":
                subprocess.run(php("produce.php", bare_backend, key, "5000", "php"), check=True)
            else:
                pioneer.send("-d", "5000", "-k", key, "tarry")
                pioneer.wait_for(pending=0)
    assert wait_queues(bare_backend) == {f"delay-waiting-queue-{key}-5000" for key in keys}

    arrivals = [json.loads(line) for line in consumer.communicate(timeout=60)[0].splitlines()]
    assert sorted((key, body) for key, body, _ in arrivals) == sorted(earliest_ms)
    assert all(at_ms >= earliest_ms[key, body] for key, body, at_ms in arrivals)
    assert pioneer.status()["last_error"] is None


def test_a_steady_stream_outlasts_the_expiry_of_its_queue(bare_backend, pioneer):
    use_queues(pioneer).connect()
    subscription = bare_backend.subscribe("", exchange="work-exchange")
    sent = []
    for number in range(40):
        sent.append(pioneer.send("-d", "1s", str(number)))
        time.sleep(0.1)
    subscription.wait_for_ids(sent)


def test_wait_queues_are_classic_where_the_default_is_quorum(broker, make_device):
    backend = Backend(broker, default_queue_type="quorum")
    device = use_queues(backend.adopt(make_device()))
    device.connect()
    subscription = backend.subscribe("", exchange="work-exchange")
    sent = [device.send("-d", "4s", "at 0 s")]
    time.sleep(3)
    sent.append(device.send("-d", "4s", "at 3 s, so due after the first declaration expires"))
    queue = broker.api("GET", "queues", backend.vhost, "delay-waiting-queue--4000")
    assert queue["type"] == "classic"
    subscription.wait_for_ids(sent)
    backend.unsubscribe()


def test_a_link_that_stalls_past_a_queues_life_loses_nothing(bare_backend, pioneer, make_proxy):
    link = make_proxy(bare_backend.broker.tls_port)
    use_queues(bare_backend.adopt(pioneer, port=link.port)).connect()
    subscription = bare_backend.subscribe("", exchange="work-exchange")
    link.passes_down = False
    sent = pioneer.send("-d", "500ms", "its confirm comes late")
    time.sleep(2.5)
    assert pioneer.status()["pending"] == 1
    link.passes_down = True
    pioneer.wait_for(pending=0)
    assert set(subscription.ids) == {sent}


def test_a_backlog_does_not_make_a_queue_for_each_message(bare_backend, pioneer):
    use_queues(pioneer).succeed("setup")
    subscription = bare_backend.subscribe("", exchange="work-exchange")
    sent = []
    for number in range(60):
        sent.append(pioneer.send("-d", "7s", str(number)))
        time.sleep(0.02)
    time.sleep(1)
    pioneer.start()
    pioneer.wait_for(pending=0)
    assert len(wait_queues(bare_backend)) <= 7
    subscription.wait_for_ids(sent)
    assert all(arrival.at_ms >= arrival.headers["tarry-due"] for arrival in subscription.arrivals)


@pytest.mark.slow
@pytest.mark.parametrize("latency_s", [0.35, 0.8])
def test_short_delays_on_a_slow_link_are_not_sent_without_end(bare_backend, pioneer, make_proxy,
                                                              latency_s):
    link = make_proxy(bare_backend.broker.tls_port)
    use_queues(bare_backend.adopt(pioneer, port=link.port)).connect()
    subscription = bare_backend.subscribe("", exchange="work-exchange")
    link.latency_s = latency_s
    sent = []
    for number in range(50):
        sent.append(pioneer.send("-d", "250ms", str(number)))
        time.sleep(0.2)
    pioneer.wait_for(pending=0)
    subscription.wait_for_ids(sent)
    assert max(subscription.ids.count(each) for each in sent) <= 3
