"""resolution and max_delay, and virtual hosts that limit the number of queues."""

import random
import time

import pytest

from office import Office
from waiting import now_ms, wait_until


def shrink(device, resolution="1s", max_delay="1d"):
    for section in ["publish", "commands"]:
        device.configure(section, resolution=resolution, max_delay=max_delay)
    return device


def limit_queues(backend, count):
    backend.broker.api("PUT", "vhost-limits", backend.vhost, "max-queues", value=count)


def wait_queues(backend, target="telemetry"):
    prefix = f"{target}.delay.wait-"
    return sorted(int(name[len(prefix):]) for name in backend.queues() if name.startswith(prefix))


def assert_delays_work(backend, device):
    readings = backend.subscribe(f"{device.id}.reading")
    office = Office(backend, device.id)
    device.connect()
    sent = [device.send("-d", delay, "x") for delay in ["0", "1ms", "1500ms", "11s"]]
    before_ms = now_ms()
    office.result(device.send("--command", "-d", "2100ms", ""))
    assert now_ms() >= before_ms + 2100
    readings.wait_for_ids(sent)
    assert all(each.at_ms >= each.headers["tarry-due"] for each in readings.arrivals)
    assert device.status()["last_error"] is None


@pytest.mark.parametrize("way", ["agent", "definitions"])
def test_telemetry_and_commands_fit_100_queues(bare_backend, pioneer, way):
    limit_queues(bare_backend, 100)
    shrink(pioneer).add_handler("default", "true")
    if way == "definitions":
        bare_backend.import_definitions(pioneer.succeed("setup", "--print"))
        pioneer.configure("broker", declare="no")
    else:
        pioneer.connect()
        pioneer.stop()
    expected = [digit * 10**level for level in range(3, 8) for digit in range(1, 10)][:44]
    assert wait_queues(bare_backend) == wait_queues(bare_backend, "commands") == expected
    # Definitions cannot make the cancel queue, and an agent makes no history.
    assert len(bare_backend.queues()) == 92
    assert ("telemetry.delay.history" in bare_backend.queues()) == (way == "definitions")
    assert_delays_work(bare_backend, pioneer)
    assert "ok       round trip     asked 1000 ms" in pioneer.succeed("check")


@pytest.mark.feature("SMALL_LADDERS")
def test_the_error_names_the_cure_and_the_cure_works(bare_backend, pioneer):
    limit_queues(bare_backend, 100)
    pioneer.add_handler("default", "true")
    cure = "resolution = 1s and max_delay = 1d in [publish] and [commands]"
    assert cure in pioneer.fail(69, "setup")
    assert cure in pioneer.run("check").stdout.splitlines()[-1]
    pioneer.start()
    wait_until(lambda: cure in str(pioneer.status()["last_error"]), "the cure")
    pioneer.stop()

    assert "tarry setup --prune" in shrink(pioneer).fail(69, "setup")
    pioneer.succeed("setup", "--prune")
    assert len(bare_backend.queues()) == 93
    assert_delays_work(bare_backend, pioneer)


def test_prune_keeps_the_queues_that_a_message_has_yet_to_pass(bare_backend, pioneer):
    pioneer.connect()
    pioneer.send("-d", "2550000s", "waits in wait-2000000000, and then in wait-500000000")
    pioneer.wait_for(pending=0)
    pioneer.stop()
    before = wait_queues(bare_backend)
    assert "Run this again once they have arrived" in shrink(pioneer).succeed("setup", "--prune")
    assert wait_queues(bare_backend) == [each for each in before if each < 10**9] + [2 * 10**9]
    assert bare_backend.depth("telemetry.delay.wait-2000000000") == 1


def test_a_small_and_a_full_ladder_share_a_prefix(bare_backend, pioneer):
    pioneer.succeed("setup")
    readings = bare_backend.subscribe("#")
    queues = bare_backend.queues()
    shrink(pioneer, "250ms", "1h").connect()
    pioneer.send("-d", "1010ms", "x")
    [arrival] = readings.wait(1)
    waits = [int(death["queue"].rpartition("-")[2]) for death in arrival.headers["x-death"]]
    assert sum(waits) % 250 == 0 and arrival.at_ms >= arrival.headers["tarry-due"]
    assert bare_backend.queues() == queues


@pytest.mark.parametrize("scheme", ["ladder", "queues"])
def test_the_rest_of_a_long_delay_passes_in_the_spool(bare_backend, pioneer, scheme):
    shrink(pioneer, "500ms", "2s").configure("publish", scheme=scheme)
    pioneer.connect()
    readings = bare_backend.subscribe("#")
    distant = pioneer.send("-d", "59s", "at the head of the lane")
    chance = random.Random(1)
    sent = [each for _ in range(30)
            for each in pioneer.send_lines(range(10), "-d", str(chance.randrange(12000)))]
    pioneer.stop()
    pioneer.connect()
    readings.wait_for_ids(sent)
    assert all(each.at_ms >= each.headers["tarry-due"] for each in readings.arrivals)
    # The one at the head has held up none of them.
    status = pioneer.wait_for(pending=1)
    assert [row["id"] for row in pioneer.list()] == [distant]
    assert (status["retrying"], status["dropped"]["cancelled"]) == (0, 0)
    assert scheme != "ladder" or wait_queues(bare_backend) == [500, 1000, 2000]
    pioneer.succeed("cancel", distant)
    pioneer.wait_for(pending=0)


def test_a_message_that_waits_in_the_spool_costs_no_writes(device):
    shrink(device, max_delay="2s").connect()
    device.send_lines(range(3000), "-d", "30d")
    time.sleep(2.5)
    before = device.stored()
    time.sleep(3)
    assert device.stored() == before and device.status()["pending"] == 3000


def test_a_time_of_day_and_a_command_come_within_reach(device, telemetry, office):
    shrink(device, max_delay="2s").add_handler("default", "true")
    device.connect()
    due_s = int(time.time()) + 6
    moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(due_s))
    sent = device.send("--at", moment, "x")
    command = device.send("--command", "--at", moment, "")
    time.sleep(1)
    assert device.status()["pending"] == 2
    office.result(command)
    telemetry.wait_for_ids([sent])
    assert all(each.at_ms >= due_s * 1000 for each in telemetry.arrivals)


@pytest.mark.parametrize("section, keys, cause", [
    ("publish", {"resolution": "0"}, "resolution: '0' is not from 1ms to 1d"),
    ("commands", {"max_delay": "60"}, "a bare number is milliseconds"),
    ("commands", {"resolution": "1m", "max_delay": "30s"}, "[commands] max_delay is shorter"),
])
def test_bad_values_are_named(offline, section, keys, cause):
    offline.configure(section, **keys)
    assert cause in offline.fail(78, "status")
