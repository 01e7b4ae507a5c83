"""tarry fleet and tarry results, and the stream that they answer from."""

import secrets
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from operating import Operator, report
from waiting import HOUR_MS, now_ms, wait_until

HEALTH = {"version": "9.9", "pending": 12, "commands": {"waiting": 1, "held": 3},
          "dropped": {"expired": 1, "overflow": 20, "damaged": 300, "cancelled": 4000},
          "stuck": [{"pending": 99}], "month": {"bytes": 2_048_000},
          "certificates": {"client": {"ends_ms": 1_906_524_000_000}, "ca": None}}


@pytest.fixture
def name():
    """Starts the ids of a test's made-up devices."""
    return secrets.token_hex(4)


def survey(operator, ids, *flags):
    devices = operator.write_list("\n".join(ids))
    return {row["device"]: row for row in operator.rows("fleet", "--devices", devices, *flags)}


def test_the_table_has_a_row_for_each_device_and_the_silent_ones_last(backend, operator, name):
    report(backend, f"{name}-a.health", HEALTH, age_ms=5 * HOUR_MS + 30_000)
    report(backend, f"{name}-c.health", {**HEALTH, "pending": 1}, age_ms=2 * HOUR_MS)
    report(backend, f"{name}-c.health", HEALTH, age_ms=HOUR_MS + 30_000)
    report(backend, f"{name}-d.health", HEALTH)
    devices = operator.write_list(f"{name}-a\n{name}-b\n{name}-c\n")
    result = operator.shell.run("fleet", "--devices", devices)
    figures = ["9.9", "12", "321", "3", "2000K", "2030-06-01"]
    rows = [line.split() for line in result.stdout.splitlines()]
    assert [row.pop(2)[:2] for row in rows[1:4]] == ["1h", "5h", "ne"]
    assert rows == [
        "DEVICE STATE HEARD VERSION BACKLOG DROPPED HELD MONTH CERTIFICATE".split(),
        [f"{name}-c", "ok", *figures], [f"{name}-a", "SILENT", *figures],
        [f"{name}-b", "SILENT", *"------"], "silent: 2 of 3".split()]
    assert "have been heard, and are not in" in result.stderr
    assert survey(operator, [f"{name}-c"], "--silent", "30m")[f"{name}-c"]["silent"]


@pytest.mark.parametrize("schedule, keys, interval_ms", [
    ("health", {}, HOUR_MS), ("pulse", {"delay": "100ms"}, HOUR_MS + 100),
    ("health", {"every": "100ms", "batch": "1s"}, 1100)])
def test_a_real_agent_s_health_is_shown(device, office, operator, schedule, keys, interval_ms):
    device.add_handler("default", "true")
    device.configure("publish", compress="gzip")
    device.connect()
    office.wait_for(office.hold(HOUR_MS), "held")
    device.configure(f"schedule {schedule}", **{"every": "1h", "status": "yes", **keys})
    start_ms = now_ms()
    device.reload()
    wait_until(lambda: survey(operator, [device.id])[device.id]["version"], "its health")
    row = survey(operator, [device.id])[device.id]
    assert start_ms <= row["heard_ms"] <= now_ms() and row["month_bytes"] > 1000
    assert (row["version"], row["held"], row["dropped"], row["health_interval_ms"]) == (
        device.succeed("--version").split()[1], 1, 0, interval_ms)


def test_a_metered_link_is_part_of_the_interval(offline):
    offline.configure("schedule health", every="1h", status="yes")
    offline.configure("publish", upload_interval="6h")
    assert offline.status()["health_interval_ms"] == 7 * HOUR_MS


def test_a_device_s_clock_cannot_hide_its_silence(backend, operator, name):
    ids = [f"{name}-unset", f"{name}-ahead"]
    start_ms = now_ms()
    report(backend, f"{ids[0]}.health", HEALTH, age_ms=None)
    report(backend, f"{ids[1]}.health", HEALTH, age_ms=-24 * HOUR_MS)
    assert not any(row["silent"] for row in survey(operator, ids).values())
    time.sleep(10)
    rows = survey(operator, ids, "--silent", "6s").values()
    assert all(row["silent"] and row["heard_ms"] >= start_ms - 2000 for row in rows)
    assert all(row["heard_ms"] is None for row in survey(operator, ids, "--since", "5s").values())
    assert ">5s" in operator.shell.succeed("fleet", "--since", "5s", "--devices",
                                           operator.write_list(ids[0]))


def test_a_device_can_neither_pose_as_another_nor_write_to_the_terminal(backend, operator, name):
    hostile = '\x1b[2J"\\\n'
    report(backend, f"{name}-a.health", HEALTH)
    report(backend, f"{name}-b.health", {**HEALTH, "id": f"{name}-a", "version": hostile,
                                         "pending": 2 ** 70}, app_id=f"{name}-a",
           headers={"x-routing-key": f"{name}-a.health", "x-stream-offset": 2 ** 40})
    report(backend, f"{name}-{hostile}.health", b'{"version":[[["\xff')
    report(backend, f"{name}-b.result", {"id": hostile, "type": hostile, "status": hostile,
                                         "reason": hostile, "output": hostile}, "tarry-result")
    rows = {row["device"]: row for row in operator.rows("fleet")}
    assert [(rows[f"{name}-{each}"]["version"], rows[f"{name}-{each}"]["pending"])
            for each in "ab"] == [("9.9", 12), (hostile, None)]
    table = operator.shell.succeed("fleet")
    assert "\x1b" not in table + operator.shell.succeed("results", "-k", f"{name}-b")
    assert sum(line.startswith(name) for line in table.splitlines()) == 3

    families = text_string_to_metric_families(operator.shell.succeed("fleet", "--prometheus"))
    samples = [sample for family in families for sample in family.samples]
    assert {sample.name.removeprefix("tarry_fleet_"): sample.value for sample in samples
            if sample.labels.get("device") == f"{name}-a" and "heard" not in sample.name} == {
        "silent": 0, "pending_messages": 12, "dropped_total": 321, "commands_held": 3,
        "month_bytes": 2_048_000, "certificate_end_seconds": 1_906_524_000, "info": 1}
    assert {"device": f"{name}-b", "version": r'\x1b[2J"\x5c\x0a'} in [s.labels for s in samples]


def test_results_tell_what_has_become_of_each_command(backend, device, office, operator):
    device.add_handler("default", "cat")
    device.connect()
    soon, later = office.hold(100, b"open"), office.hold(HOUR_MS)
    office.result(soon)
    office.wait_for(later, "held")
    # As after a lost confirm.
    again = office.subscription.arrivals[-1]
    backend.publish("telemetry.delay.in", again.key, again.body, type="tarry-result",
                    message_id=again.id)

    def found(*flags):
        return sorted((row["id"], row["status"]) for row in operator.rows("results", *flags))
    assert found("-k", device.id) == sorted([(soon, "done"), (later, "held")])
    assert found("--id", later, "--since", "1h") == [(later, "held")]
    assert found("-k", "*", "--id", soon) == [(soon, "done")]
    assert found("-k", "north", "--devices", operator.write_list(
        f"id,groups\n{device.id},north")) == found("-k", device.id)
    assert operator.shell.succeed("results", "--id", soon).endswith(
        f"Z  {device.id}  {soon}  default  done\n  | open\n")
    assert "needs --devices" in operator.shell.run("results", "-k", "north").stderr
    wait_until(lambda: not found("-k", device.id, "--since", "1s"), "them to be too old")


def test_the_history_changes_nothing_of_what_is_parked(bare_backend, pioneer):
    pioneer.use_small_ladders().configure("schedule health", every="1h", status="yes")
    pioneer.succeed("setup")
    pioneer.start()
    pioneer.send("12.5")
    pioneer.wait_for(confirmed=2)
    assert bare_backend.depth("telemetry.delay.parked") == 2
    with bare_backend.channel() as channel:
        channel.basic_qos(prefetch_count=9)
        deliveries = channel.consume("telemetry.delay.history", inactivity_timeout=1,
                                     arguments={"x-stream-offset": "first"})
        assert next(deliveries)[1].type == "tarry-health" and next(deliveries)[1] is None
    pioneer.configure("office", history="30d")
    assert "there already with other limits" in pioneer.succeed("setup")


@pytest.mark.parametrize("keys", [{"park": "no"}, {"park": "no", "exchange_type": "direct"}])
def test_it_works_with_other_exchanges_and_keys(bare_backend, pioneer, make_device, keys):
    shell = make_device()
    for each in pioneer.use_small_ladders(), shell.use_small_ladders():
        each.configure("publish", **keys)
        each.configure("commands", results="answers.<id>")
    pioneer.add_handler("default", "true")
    pioneer.configure("schedule beat", every="1h", status="yes", key="<id>-beat")
    pioneer.succeed("setup")
    pioneer.start()
    shell.configure("schedule beat", every="1h", status="yes", key="<id>-beat")
    operator = Operator(bare_backend, shell)
    assert operator.command(pioneer.id, "") == (0, [f"{pioneer.id}: done"])
    pioneer.wait_for(confirmed=2)
    assert [(row["device"], row["held"]) for row in operator.rows("fleet")] == [(pioneer.id, 0)]
    assert [row["device"] for row in operator.rows("results")] == [pioneer.id]
    assert "ok       history" in shell.succeed("check")


def test_the_fleet_is_shown_over_a_slow_link(bare_backend, pioneer, make_slow_link):
    pioneer.use_small_ladders().succeed("setup")
    for number in range(20):
        report(bare_backend, f"pump-{number}.health", HEALTH)
    bare_backend.adopt(pioneer, port=make_slow_link(bare_backend.broker.tls_port).port)
    assert pioneer.succeed("fleet").endswith("silent: 0 of 20\n")
