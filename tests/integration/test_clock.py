"""The agent with a fake wall clock. The unit tests have the reboots."""

import datetime
import time

import pytest

from waiting import now_ms

YEAR_S = 365 * 86400


def rfc_3339(epoch_s):
    return datetime.datetime.fromtimestamp(epoch_s, datetime.timezone.utc).isoformat()


@pytest.mark.parametrize("step_s", [YEAR_S, -YEAR_S])
def test_a_step_changes_no_delay_and_keeps_the_connection(backend, device, telemetry, set_clock,
                                                          make_proxy, step_s):
    link = make_proxy(backend.broker.port)
    backend.adopt(device, scheme="amqp", port=link.port).configure("broker", heartbeat="2s")
    link.silence()
    device.start()
    before_ms = now_ms()
    device.send("-d", "10s", "in the spool during a step")
    set_clock(step_s)
    link.silence(False)
    device.wait_for(pending=0)
    device.send("-d", "10s", "on the ladder during a step")
    set_clock(0)
    assert all(arrival.at_ms >= before_ms + 10000 for arrival in telemetry.wait(2))
    assert len(link.accepted_at) == 1


def test_a_boot_in_1970(device, telemetry, set_clock):
    set_clock(100 - int(time.time()), synchronised=False)
    device.start()
    device.wait_for_log("not yet valid.*this device's clock says 1970-01-01")
    before_ms = now_ms()
    device.assert_answers()
    after_ms = now_ms()
    time.sleep(2)
    assert not device.status()["clock"]["trusted"]
    set_clock(0)
    [arrival] = telemetry.wait(1)
    assert before_ms - 2 <= arrival.headers["tarry-accepted"] <= after_ms + 2
    assert arrival.properties.timestamp == arrival.headers["tarry-accepted"] // 1000


def test_with_no_trusted_clock_a_message_carries_its_boot_and_uptime(device, telemetry, set_clock):
    set_clock(synchronised=False)
    device.connect()
    uptime_ms = int(time.clock_gettime(time.CLOCK_BOOTTIME) * 1000)
    device.send("-d", "100ms", "undated")
    [arrival] = telemetry.wait(1)
    with open("/proc/sys/kernel/random/boot_id") as boot_id:
        assert arrival.headers["tarry-boot"] == boot_id.read().replace("-", "")[:16]
    assert arrival.headers["tarry-uptime"] >= uptime_ms and arrival.headers["tarry-delay"] == 100
    assert arrival.properties.timestamp is None and "tarry-due" not in arrival.headers


@pytest.mark.parametrize("setting", ["auto", "file:synced"])
def test_at_waits_for_a_trusted_clock_and_status_says_so(device, telemetry, set_clock, setting):
    set_clock(synchronised=setting != "auto")
    device.configure("agent", clock=setting)
    device.connect()
    timed = device.send("--at", rfc_3339(int(time.time())), "waits")
    plain = device.send("passes it")
    assert [arrival.id for arrival in telemetry.wait(1)] == [plain]
    assert device.status()["clock"] == {"trusted": False, "waiting": 1}
    assert "not trusted; 1 waiting" in device.succeed("status")

    set_clock()
    (device.folder / "synced").touch()
    assert telemetry.wait(2)[1].id == timed
    set_clock(synchronised=False)
    (device.folder / "synced").unlink()
    device.stop()
    device.start()
    assert device.status()["clock"] == {"trusted": True, "waiting": 0}


def test_clock_trusted_asks_nobody(device, set_clock):
    set_clock(synchronised=False)
    device.configure("agent", clock="trusted")
    device.start()
    assert device.status()["clock"]["trusted"]


@pytest.mark.parametrize("kernel_state", ["64 387516 16 0", "65 387516 16 0"])
def test_an_ntpd_that_has_heard_no_server_does_not_make_the_clock_trusted(device, set_clock,
                                                                          kernel_state):
    """The reference ntpd starts with small error bounds, with or without STA_PLL."""
    set_clock(kernel_state=kernel_state)
    device.start()
    assert not device.status()["clock"]["trusted"]
