"""What goes first after an outage, what is dropped, and when a metered link is open."""

import time

import pytest

from waiting import now_ms, wait_until


@pytest.mark.slow
@pytest.mark.once
def test_an_alarm_overtakes_a_million_readings(device, link, telemetry):
    link.refuse()
    device.configure("spool", max_size="256M")
    device.configure("publish", max_rate=100)
    device.start()
    # In parts, since on a busy machine one command would outlast the tests' patience.
    for start in range(0, 1_000_000, 100_000):
        device.send_lines(range(start, start + 100_000))
    alarm = device.send("--priority", "high", "fire")
    link.listen()
    device.reload()
    assert telemetry.wait(2)[0].id == alarm


@pytest.mark.parametrize("far", [["-d", "3d"], ["--at", "2035-01-01T00:00:00Z"],
                                 ["--command", "-d", "3d"]])
def test_messages_due_in_days_wait_for_those_due_sooner(pioneer, far):
    pioneer.configure("publish", max_rate=20)
    pioneer.succeed("setup")
    later = pioneer.send_lines(range(2000), *far)
    soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 9))
    sooner = {pioneer.send("--priority", "low", *when, "x")
              for when in (["-d", "5s"], ["--at", soon])}
    pioneer.start()
    wait_until(lambda: not sooner & {row["id"] for row in pioneer.list()}, "those due sooner")
    assert pioneer.status()["pending"] > len(later) / 2


def test_an_alarm_that_is_due_does_not_wait_with_the_high_messages_before_it(device, telemetry,
                                                                             set_clock):
    set_clock(-7200)
    device.configure("publish", max_rate=50)
    for ahead_s in [30 * 86400, -10]:
        at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + ahead_s))
        alarm = device.send("--priority", "high", "--at", at, "fire")
    device.send_lines(range(20), "--priority", "low")
    set_clock(0)
    device.start()
    assert telemetry.wait(1)[0].id == alarm


def test_expired_messages_leave_room_while_the_link_is_down(offline):
    offline.configure("spool", max_size="64K")
    offline.start()
    kept = offline.send("--priority", "low", "kept")
    accepted = offline.run("send", "--lines", "--expire", "2s", stdin=b"reading\n" * 5000)
    assert accepted.returncode == 75
    assert offline.wait_for(pending=1)["dropped"]["expired"] == len(accepted.stdout.split())
    fresh = offline.send_lines(range(200))
    assert [row["id"] for row in offline.list()] == [*fresh, kept]


def test_drop_oldest_sheds_the_lowest_priority_first(offline):
    offline.configure("spool", max_size="128K", when_full="drop-oldest")
    offline.start()
    high, normal, _ = (offline.send_lines(range(300), "--priority", priority)
                       for priority in ["high", "normal", "low"])
    newest = offline.send_lines(range(5000), "--priority", "low")[-1]
    left = [row["id"] for row in offline.list()]
    assert left[:600] == high + normal and left[-1] == newest
    assert offline.status()["dropped"]["overflow"] == 5900 - len(left) > 0


def test_max_rate_paces_a_drain(device, telemetry):
    device.configure("publish", max_rate=50)
    sent = device.send_lines(range(101))
    started_ms = now_ms()
    device.start()
    telemetry.wait_for_ids(sent)
    assert telemetry.ids == sent and telemetry.arrivals[-1].at_ms - started_ms >= 1999


def wait_until_closed(device, count):
    device.wait_for_log("the link is closed", count)
    assert not device.status()["connected"] and "next upload is in" in device.succeed("status")


def test_between_uploads_only_a_high_message_opens_the_link(device, link, telemetry, office):
    device.configure("publish", upload_interval="1h")
    device.add_handler("default", "echo ran >ran")
    first = device.send("first")
    device.start()
    wait_until_closed(device, 1)
    device.send("routine")
    office.backend.publish("commands.delay.in", device.id)
    assert not device.read("ran") and len(link.accepted_at) == 1

    alarm = device.send("--priority", "high", "fire")
    wait_until_closed(device, 2)
    assert telemetry.ids[:2] == [first, alarm] and device.read("ran")
    assert [each.properties.type for each in telemetry.wait(3)[2:]] == ["tarry-result"]
    assert (device.status()["pending"], len(link.accepted_at)) == (1, 2)


def test_the_next_upload_takes_what_has_gathered_and_ends_under_a_steady_flow(device, telemetry):
    device.configure("publish", upload_interval="10s")
    device.configure("schedule flow", every="100ms", exec="echo 1")
    device.start()
    device.wait_for_log("the link is closed")
    telemetry.wait_for_ids([device.send("routine")])
    device.wait_for_log("the link is closed", 2)


def test_an_upload_mends_a_missing_queue_and_a_later_outage_is_logged(pioneer, bare_backend,
                                                                      make_proxy):
    link = make_proxy(bare_backend.broker.tls_port)
    link.refuse()
    bare_backend.adopt(pioneer, port=link.port).configure("publish", upload_interval="15s")
    pioneer.start()
    pioneer.wait_for_log("refused")
    link.listen()
    pioneer.wait_for_log("the link is closed")
    bare_backend.broker.api("DELETE", "queues", bare_backend.vhost, "telemetry.delay.wait-7000000")
    pioneer.send("-d", "7500s", "x")
    pioneer.wait_for_log("the link is closed", 2)
    assert pioneer.status()["pending"] == 0
    link.refuse()
    pioneer.send("--priority", "high", "x")
    pioneer.wait_for_log("refused", 2)


def test_an_idle_agent_opens_its_window_once_the_clock_is_trusted(device, link, set_clock):
    set_clock(synchronised=False)
    device.configure("publish", upload_window="02:00-03:00")
    device.start()
    device.wait_for_log("the link is closed")
    time.sleep(2)
    set_clock(86400 - int(time.time()) % 86400 + 9000)
    device.wait_for_log("connected to", 2)


def test_a_shared_queue_needs_an_open_link(offline):
    offline.configure("commands", shared="yes", queue="work", keys="work")
    offline.configure("publish", upload_interval="1h")
    assert "needs an open link" in offline.fail(78, "run")


def test_a_window_opens_and_closes_the_link(device, link, telemetry, set_clock):
    midnight_offset_s = 86400 - int(time.time()) % 86400
    set_clock(midnight_offset_s)
    device.configure("publish", upload_window="02:00-03:00", zone="Etc/GMT-1")
    sent = device.send("routine")
    device.start()
    wait_until_closed(device, 1)
    assert link.accepted_at == [] and 3_500_000 < device.status()["upload_in_ms"] <= 3_960_000
    set_clock(midnight_offset_s + 5400)
    device.wait_for(connected=True, pending=0)
    telemetry.wait_for_ids([sent])
    set_clock(midnight_offset_s + 7200)
    device.status()
    wait_until_closed(device, 2)


def test_an_outage_logs_each_cause_once(offline, make_proxy):
    hangs_up = make_proxy(1)
    offline.configure("broker", url=f"amqp://127.0.0.1:1 amqp://127.0.0.1:{hangs_up.port}")
    offline.start()
    wait_until(lambda: len(hangs_up.accepted_at) >= 3, "three rounds")
    lines = offline.log.splitlines()
    assert len(lines) == len(set(lines)) >= 3
