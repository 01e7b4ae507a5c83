"""Links that are slow or keep dropping, with real TLS and a proxy that has buffers of its own.

The tests count bytes, and not seconds. test_slow_link.c has the times, on a simulated clock."""

import pytest

from features import needing
from slow_link import SlowLink
from waiting import wait_until

# What a link of 2 KB/s carries in 15 s, and between two drops that are 20 s apart.
ALARM_BUDGET_BYTES = 30_000
BETWEEN_DROPS_BYTES = 40_000


@pytest.fixture
def put_behind_link(request):
    def put(backend, device, **options):
        link = SlowLink(backend.broker.tls_port, **options)
        request.addfinalizer(link.close)
        backend.adopt(device, port=link.port)
        return link
    return put


@pytest.mark.slow
@pytest.mark.parametrize("load", ["a backlog", needing("EXPRESS_CHANNEL", "a large message")])
def test_an_alarm_passes(backend, device, telemetry, put_behind_link, load):
    link = put_behind_link(backend, device, round_trip_s=0.6, bytes_per_s=2000)
    device.configure("broker", declare="no")
    if load == "a backlog":
        device.send_lines(["x" * 200] * 1000, "--priority", "low")
    else:
        device.send(stdin=bytes(300_000))
    device.start()
    wait_until(lambda: link.bytes_up > 12_000, "the load to be under way")
    alarm = device.send("--priority", "high", "fire")
    before_bytes = link.bytes_up
    wait_until(lambda: alarm in telemetry.ids or link.bytes_up > before_bytes + ALARM_BUDGET_BYTES,
               "the alarm")
    assert alarm in telemetry.ids


@pytest.mark.slow
@pytest.mark.once
def test_a_message_that_outlasts_the_agents_patience(backend, device, telemetry, put_behind_link):
    """It takes 37 s, and with this heartbeat the agent waits 30 s for a confirm."""
    link = put_behind_link(backend, device, round_trip_s=0.6, bytes_per_s=2000)
    device.configure("broker", declare="no", heartbeat="2s")
    sent = device.send(stdin=bytes(75_000))
    device.start()
    device.wait_for(pending=0)
    assert [arrival.id for arrival in telemetry.wait(1)] == [sent] and len(link.clients) == 1


@pytest.mark.slow
@pytest.mark.once
def test_a_tls_record_that_takes_longer_than_two_heartbeats(backend, device, put_behind_link):
    link = put_behind_link(backend, device)
    device.configure("broker", heartbeat="2s")
    device.add_handler("default", "wc -c >size")
    device.connect()
    link.bytes_per_s = 1500
    backend.publish("commands", device.id, b"so that the link takes up its rate")
    wait_until(lambda: device.read("size") == "34\n", "the first command")
    backend.publish("commands", device.id, bytes(16_000))
    wait_until(lambda: device.read("size") == "16000\n" or len(link.clients) > 1, "the command")
    assert len(link.clients) == 1


@pytest.mark.slow
@pytest.mark.once
def test_an_upload_does_not_end_inside_a_command(backend, device, office, put_behind_link):
    """One TLS record of the command takes 8 s, and an upload ends after 5 s of quiet."""
    device.add_handler("default", "wc -c >size")
    device.succeed("setup")
    office.send(bytes(16_000))
    put_behind_link(backend, device, bytes_per_s=2000)
    device.configure("broker", declare="no")
    device.configure("publish", upload_interval="1h")
    device.start()
    device.wait_for_log("the link is closed")
    assert device.read("size") == "16000\n"


@pytest.mark.feature("STUCK_MESSAGES")
def test_a_message_that_never_fits_steps_aside(backend, device, telemetry, put_behind_link):
    link = put_behind_link(backend, device, drops_after_bytes=BETWEEN_DROPS_BYTES)
    large = device.send(stdin=bytes(1_000_000))
    others = device.send_lines(range(20))
    device.start()
    telemetry.wait_for_ids(others)
    status = device.wait_for(pending=1, retrying=1)
    assert f"the 1000000 bytes of message {large} get through" in device.log
    assert (len(link.clients), status["refusals"]) == (3, 0)

    link.drops_after_bytes = None
    device.reload()
    telemetry.wait_for_ids([large])


def test_declaring_goes_on_after_each_drop(bare_backend, pioneer, put_behind_link):
    link = put_behind_link(bare_backend, pioneer, bytes_per_s=20_000,
                           drops_after_bytes=BETWEEN_DROPS_BYTES)
    pioneer.add_handler("default", "cat >body")
    alarm = pioneer.send("--priority", "high", "fire")
    pioneer.connect()
    assert 3 <= len(link.clients) <= 6
    assert bare_backend.consume("telemetry.delay.parked").wait(1)[0].id == alarm
    # Each wait queue has two bindings, whichever connection it was declared on.
    bindings = bare_backend.broker.api("GET", "bindings", bare_backend.vhost)
    assert sum(bool(each["source"]) and ".wait-" in each["destination"]
               for each in bindings) == 2 * 2 * 102


def test_ladders_that_are_there_are_only_checked(backend, device, telemetry, put_behind_link):
    link = put_behind_link(backend, device, drops_after_bytes=BETWEEN_DROPS_BYTES)
    device.add_handler("default", "cat >body")
    alarm = device.send("--priority", "high", "fire")
    device.connect()
    telemetry.wait_for_ids([alarm])
    assert len(link.clients) == 1 and link.bytes_up < 20_000
