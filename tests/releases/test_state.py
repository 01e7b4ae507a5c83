"""What a released version stored opens whole in this one, and the other way round."""

import os
import time

import pytest

from office import Office
from waiting import now_ms, wait_until

pytestmark = pytest.mark.needs("releases")
PRIORITIES = ["high", "normal", "low"]
RECORD = "echo $TARRY_ID >>runs"


def in_a_while(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds))


def class_flags():
    """For each class of lane but `retry`."""
    return {"now": [], "seconds": ["-d", "2s"], "clock": ["--at", in_a_while(2)],
            "minutes": ["-d", "10m"], "hours": ["-d", "5h"], "later": ["--at", in_a_while(7200)],
            "days": ["-d", "3d"]}


@pytest.fixture(params=["upgrade", "rollback"])
def versions(request, release, tarry):
    """The one that writes, and the one that reads."""
    pair = [[release / "tarry"], tarry]
    return pair if request.param == "upgrade" else pair[::-1]


def listing(device):
    return [{**row, "due_in_ms": None} for row in device.list()]


def totals(device):
    status = device.status()
    status["commands"].pop("queue")
    # A release with no pushes and no recurring commands does not show these, and the later version
    # must count none.
    status["commands"] = {"applied": 0, "rolled-back": 0, "missed": 0} | status["commands"]
    return {name: status[name]
            for name in ["pending", "confirmed", "retrying", "refusals", "dropped", "commands"]}


def fill_retry_lanes(backend, device):
    backend.permit(device.id, write="^$")
    device.start()
    refused = {device.send("--priority", priority, *target, "-k", "mine", "refused"): b"refused"
               for priority in PRIORITIES for target in [[], ["--command"]]}
    device.wait_for(retrying=6)
    device.stop()
    backend.permit(device.id)
    return refused


def test_a_backlog_in_every_kind_of_lane(bare_backend, pioneer, versions, make_proxy):
    backend, device = bare_backend, pioneer
    device.tarry = versions[0]
    device.succeed("setup")
    backend.add_user(device.id)
    link = make_proxy(backend.broker.tls_port)
    backend.adopt(device, login=f"{device.id}:secret@", port=link.port)
    device.configure("broker", declare="no")
    sent = fill_retry_lanes(backend, device)

    link.refuse()
    device.start()
    for priority in PRIORITIES:
        for target in [[], ["--command"]]:
            for name, flags in class_flags().items():
                body = f"{priority} {name} ".encode() + bytes(range(256))
                sent[device.send("--priority", priority, *target, *flags, "-k", "mine", "--type",
                                 "t", "-H", "unit=°C", "--content-type", "a/b", stdin=body)] = body
    sent.update((each, str(number).encode()) for number, each in
                enumerate(device.send_lines(range(3000), "-k", "mine")))
    device.succeed("cancel", device.send("-k", "mine", "cancelled in the spool"))
    device.kill()
    for flags in [[], ["--command"]]:
        sent[device.send(*flags, "-k", "mine", "dropped")] = b"dropped"
    assert len([path for path in (device.state / "spool").iterdir() if path.is_dir()]) == 48
    assert sum(int(path.name[13:19]) for path in (device.state / "drop").iterdir()) == 2
    before = listing(device), totals(device)
    assert {row["id"] for row in before[0]} == set(sent)

    device.tarry = versions[1]
    assert (listing(device), totals(device)) == before
    # The entries see each message as it is published, whatever its delay.
    entries = [backend.subscribe("mine", exchange=f"{target}.delay.in")
               for target in ["telemetry", "commands"]]
    link.listen()
    device.start()
    assert device.wait_for(pending=0)["dropped"] == {
        "expired": 0, "overflow": 0, "damaged": 0, "cancelled": 1}
    wait_until(lambda: sum(len(each.arrivals) for each in entries) >= len(sent), "all of them")
    arrivals = [arrival for each in entries for arrival in each.arrivals]
    assert sorted((each.id, each.body) for each in arrivals) == sorted(sent.items())
    due_ms = {row["id"]: row["due_ms"] for row in before[0]}
    for each in arrivals:
        wait_ms = sum(each.headers.get(f"delay-{level}", 0) * 10**level for level in range(12))
        assert each.at_ms + wait_ms >= each.headers["tarry-due"] == due_ms[each.id]
        assert not each.properties.type or (each.headers["unit"], each.properties.content_type) == (
            "°C", "a/b")
    for entry in entries:
        numbers = [each.headers["tarry-seq"] for each in entry.arrivals]
        assert len(set(numbers)) == len(numbers)


def test_a_lane_that_ends_in_zeros_and_that_both_versions_add_to(bare_backend, pioneer, versions):
    device = pioneer
    device.tarry = versions[1]
    device.succeed("setup")
    subscription = bare_backend.subscribe(f"{device.id}.#")
    url = device.sections["broker"]["url"]
    device.configure("broker", url="amqp://127.0.0.1:1")
    sent = []
    for version in [*versions, versions[0]]:
        device.tarry = version
        device.start()
        sent += [device.send("lone") for _ in range(3)]
        device.kill()
        # This version writes the zeros itself, but only on ext4.
        os.truncate(max(device.state.glob("spool/*/*.log")), 32 << 10)

    device.tarry = versions[1]
    device.configure("broker", url=url)
    device.start()
    assert device.wait_for(pending=0)["dropped"]["damaged"] == 0
    assert [(each.id, each.headers["tarry-seq"]) for each in subscription.wait(9)] == list(
        zip(sent, range(1, 10)))


def test_a_rollback_loses_no_batch(bare_backend, pioneer, release, tarry):
    device = pioneer
    device.tarry = tarry
    device.succeed("setup")
    subscription = bare_backend.subscribe(f"{device.id}.#")
    url = device.sections["broker"]["url"]
    device.configure("broker", url="amqp://127.0.0.1:1")
    device.start()
    device.send_lines(["open", "too"], "--batch", "1h")
    device.send_lines(["closed", "already"], "--batch", "100ms")
    wait_until(lambda: list(device.state.glob("spool/telemetry-*/*.log")), "the closed batch")
    device.stop()

    device.configure("broker", url=url)
    for count, version in enumerate([[release / "tarry"], tarry], 1):
        device.tarry = version
        device.start()
        subscription.wait(count)
        assert not any(device.wait_for(pending=0)["dropped"].values())
        device.stop()
    assert [each.body for each in subscription.arrivals] == [b"closed\nalready\n", b"open\ntoo\n"]


def test_a_drop_folder_that_both_versions_have_added_to(bare_backend, pioneer, versions):
    device = pioneer
    device.configure("spool", max_size="1M")
    device.tarry = versions[1]
    device.succeed("setup")
    subscription = bare_backend.subscribe(f"{device.id}.#")
    sent = []
    for version in [*versions, versions[0]]:
        device.tarry = version
        sent += [device.send("x" * 500) for _ in range(10)] + device.send_lines(range(50))
        device.succeed("cancel", sent.pop(-55))

    device.tarry = versions[1]
    assert [row["id"] for row in device.list()] == sent
    assert device.status()["pending"] == len(sent)
    device.start()
    assert device.wait_for(pending=0)["dropped"] == {
        "expired": 0, "overflow": 0, "damaged": 0, "cancelled": 3}
    assert [arrival.id for arrival in subscription.wait(len(sent))] == sent


def test_holds_retries_remembered_ids_and_cancels(bare_backend, pioneer, versions):
    backend, device = bare_backend, pioneer
    device.tarry = versions[0]
    device.add_handler("default", RECORD)
    device.add_handler("broken", "exit 7", retries=0)
    device.add_handler("flaky", f"[ -e mended ] && {RECORD}", retry_delay="8s")
    device.succeed("setup")
    device.connect()
    office = Office(backend, device.id)
    done, failed, retried = office.send(), office.send(type="broken"), office.send(type="flaky")
    due_ms = now_ms() + 10000
    held, distant = office.hold(10000), office.hold(3600_000, b"for later")
    office.cancel("yet-to-come")
    for each, status in [(done, "done"), (failed, "failed"), (held, "held"), (distant, "held"),
                         ("yet-to-come", "remembered")]:
        office.wait_for(each, status)
    device.wait_for_log(f"{retried}.*attempt 1")
    device.wait_for(pending=0)
    device.stop()
    before = listing(device), totals(device)
    assert {row["id"]: row["state"] for row in before[0]} == {
        failed: "failed", retried: "retrying", held: "held", distant: "held"}

    device.tarry = versions[1]
    after = listing(device), totals(device)
    assert after[1] == before[1]
    # The time of a retry is worked out anew from two clocks.
    for row, earlier in zip(after[0], before[0], strict=True):
        assert abs(row.pop("due_ms") - earlier.pop("due_ms")) <= (row["id"] == retried) * 50
        assert row == earlier
    (device.folder / "mended").touch()
    device.connect()
    office.send(id=done)
    office.send(id="yet-to-come")
    office.cancel(distant)
    assert [office.result(each)["status"] for each in [held, retried, distant, "yet-to-come"]] == [
        "done", "done", "cancelled", "cancelled"]
    assert now_ms() >= due_ms and office.result(retried)["attempts"] == 2
    assert sorted(device.read("runs").split()) == sorted([done, held, retried])
