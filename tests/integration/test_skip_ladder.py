import json

import pytest

from office import Office

pytestmark = pytest.mark.feature("SKIP_LADDER")


@pytest.fixture
def skipping(pioneer):
    pioneer.configure("publish", skip_ladder="yes")
    pioneer.succeed("setup")
    return pioneer


def test_only_messages_with_no_delay_left_pass_the_ladder_by(bare_backend, skipping):
    arrivals = bare_backend.subscribe("#")
    skipping.add_handler("default", "true")
    skipping.configure("schedule health", every="1h", status="yes")
    ladder = bare_backend.subscribe("#", exchange="telemetry.delay.in")
    office = Office(bare_backend, skipping.id)
    skipping.connect()
    at_once, delayed = skipping.send("now"), skipping.send("-d", "3s", "later")
    office.result(office.send())
    arrivals.wait_for_ids([at_once, delayed])
    arrivals.wait(4)
    assert sorted(each.properties.type or each.id for each in ladder.wait(3)) == sorted(
        [delayed, "tarry-health", "tarry-result"])
    assert at_once not in ladder.ids
    assert all(each.at_ms >= each.headers["tarry-due"] for each in arrivals.arrivals)


def test_such_a_message_is_still_parked(bare_backend, skipping):
    skipping.connect()
    sent = skipping.send("nobody wants it yet")
    skipping.wait_for(pending=0)
    assert bare_backend.depth("telemetry.delay.parked") == 1
    arrivals = bare_backend.subscribe("#")
    skipping.succeed("unpark")
    assert arrivals.wait(1)[0].id == sent


def test_parking_is_repaired_when_such_a_message_comes_back(bare_backend, skipping):
    skipping.connect()
    with bare_backend.channel() as channel:
        channel.queue_unbind("telemetry.delay.parked", "telemetry.delay.parked", "")
    skipping.send("x")
    skipping.wait_for(confirmed=1)
    assert bare_backend.depth("telemetry.delay.parked") == 1


def test_it_stays_in_the_spool_if_the_destination_parks_nothing(bare_backend, pioneer):
    with bare_backend.channel() as channel:
        channel.exchange_declare("telemetry", "topic", durable=True)
    pioneer.configure("publish", skip_ladder="yes")
    pioneer.connect()
    sent = pioneer.send("x")
    pioneer.wait_for(retrying=1)
    assert bare_backend.subscribe("#").wait(1)[0].id == sent


def test_the_printed_permissions_allow_it_for_the_devices_own_keys_alone(bare_backend, skipping):
    (skipping.folder / "devices").write_text(skipping.id)
    definitions = skipping.succeed("setup", "--devices", skipping.folder / "devices", "--print")
    bare_backend.broker.api("PUT", "users", skipping.id, password="secret", tags="")
    bare_backend.broker.api("POST", "definitions", **json.loads(definitions))
    arrivals = bare_backend.subscribe("#")
    bare_backend.adopt(skipping, login=f"{skipping.id}:secret@").configure("broker", declare="no")
    skipping.connect()
    skipping.send("-k", "another-device.reading", "forbidden")
    sent = skipping.send("allowed")
    skipping.wait_for(pending=1, retrying=1)
    assert [arrival.id for arrival in arrivals.wait(1)] == [sent]


@pytest.mark.parametrize("default_key", ["<id>.reading", None])
def test_check_finds_a_login_that_lacks_the_permission(bare_backend, skipping, default_key):
    skipping.configure("publish", key=default_key)
    bare_backend.add_user(skipping.id, write=r"^(?!telemetry$)")
    bare_backend.adopt(skipping, login=f"{skipping.id}:secret@").configure("broker", declare="no")
    result = skipping.run("check")
    assert result.returncode == 77 and "may not publish to telemetry with" in result.stdout


def test_listen_says_what_it_cannot_show(skipping):
    assert "readings that have no delay are not shown" in skipping.run(
        "listen", "--timeout", "2s").stderr
