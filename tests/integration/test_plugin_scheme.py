"""No package carries the plugin, so these check what goes on the wire."""

import pika
import pytest

from waiting import wait_until


def methods_sent(link):
    rest = bytes(link.sent_up)
    while True:
        size, frame = pika.frame.decode_frame(rest)
        if not frame:
            return
        rest = rest[size:]
        if isinstance(frame, pika.frame.Method):
            yield frame.method


@pytest.fixture
def plain_link(bare_backend, pioneer, make_proxy):
    link = make_proxy(bare_backend.broker.port)
    link.sent_up = bytearray()
    bare_backend.adopt(pioneer, scheme="amqp", port=link.port)
    pioneer.configure("publish", scheme="plugin", exchange="delayed", exchange_type="direct")
    return link


def test_a_broker_without_the_plugin_is_named_and_the_backlog_kept(pioneer, plain_link):
    cause = "needs the plugin rabbitmq_delayed_message_exchange"
    assert cause in pioneer.fail(69, "setup")
    pioneer.start()
    pioneer.send("-d", "1s", "kept")
    wait_until(lambda: cause in (pioneer.status()["last_error"] or ""), "the error")
    assert pioneer.status()["pending"] == 1
    declare = next(method for method in methods_sent(plain_link)
                   if isinstance(method, pika.spec.Exchange.Declare))
    assert (declare.exchange, declare.type, declare.durable, declare.arguments) == (
        "delayed", "x-delayed-message", True, {"x-delayed-type": "direct"})


def test_an_ordinary_exchange_is_not_taken_for_a_delayed_one(bare_backend, pioneer, plain_link):
    with bare_backend.channel() as channel:
        channel.exchange_declare("delayed", "direct", durable=True)
    pioneer.start()
    pioneer.send("-d", "1h", "would be an hour early")
    wait_until(lambda: pioneer.status()["last_error"], "the error")
    assert pioneer.status()["pending"] == 1


def test_the_delay_is_a_header_and_nothing_is_mandatory(bare_backend, pioneer, plain_link):
    with bare_backend.channel() as channel:
        channel.exchange_declare("delayed", "direct", durable=True)
    subscription = bare_backend.subscribe("key", exchange="delayed")
    pioneer.configure("broker", declare="no")
    pioneer.connect()
    for delay in ["0", "1h", str(2**32 - 1)]:
        pioneer.send("-k", "key", "-d", delay, "x")
    assert "scheme plugin" in pioneer.fail(64, "send", "-d", str(2**32), "x")
    now, hour, longest = (arrival.headers for arrival in subscription.wait(3))
    assert "x-delay" not in now and not any(name.startswith("delay-") for name in hour)
    assert 3_540_000 < hour["x-delay"] <= 3_600_000 and 2**31 < longest["x-delay"] < 2**32
    assert [method.mandatory for method in methods_sent(plain_link)
            if isinstance(method, pika.spec.Basic.Publish)] == [False] * 3
