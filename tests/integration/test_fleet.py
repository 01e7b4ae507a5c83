"""tarry setup --devices, and devices that hold only the permissions that it prints."""

import contextlib
import json
import re

import pika
import pytest

from office import Office

# From this version on, topic permissions apply to the keys in CC and BCC too. It is pull request
# 12553 of rabbitmq-server.
CHECKS_COPIED_KEYS = (4, 0, 3)


@pytest.fixture
def administrator(bare_backend, make_device):
    device = bare_backend.adopt(make_device())
    device.configure("agent", id=None)
    return device


def write_roster(device, contents):
    (device.folder / "devices").write_bytes(contents)
    return device.folder / "devices"


def join(backend, device, name):
    backend.adopt(device, login=f"{name}:secret@").configure("broker", declare="no")
    device.configure("agent", id=name)
    device.add_handler("default", "cat")
    device.connect()


def test_a_command_waits_for_a_device_that_has_never_connected(bare_backend, administrator,
                                                               make_device):
    roster = b"\xef\xbb\xbf# north field\r\npump-1\r\n\r\n  pump-2\t; spare\r\npump-3"
    for _ in range(2):
        output = administrator.succeed("setup", "--devices", write_roster(administrator, roster))
        assert output.splitlines()[2:5] == [f"queue commands.pump-{n} is ready" for n in "123"]
    office = Office(bare_backend, "pump-2")
    sent = office.send(b"hello", delay_ms=20)
    bare_backend.add_user("pump-2")
    join(bare_backend, make_device(), "pump-2")
    assert office.result(sent)["output"] == "hello"


@pytest.mark.parametrize("roster, cause", [
    (b"a\nb\na\n", "lists a twice"), (b"a.b\na-b\na\n", "a could publish with the keys of a.b"),
    (b"a\npump.*\n", "devices:2: an id with * or #"), (b"a,b\n", "one id"),
    (b"# nobody\n", "lists no device"), ("pump-1\n".encode("utf-16"), "UTF-16"),
    (b"caf\xe9\n", "UTF-8"),
])
def test_a_roster_that_would_not_keep_devices_apart_is_refused(offline, roster, cause):
    assert cause in offline.fail(65, "setup", "--devices", write_roster(offline, roster))


@pytest.fixture
def fleet(bare_backend, administrator):
    """The second name matches the first, if that is taken as a regular expression."""
    names = [f"{bare_backend.vhost}.x+", f"{bare_backend.vhost}-xx"]
    roster = write_roster(administrator, "\n".join(names).encode())
    definitions = json.loads(administrator.succeed("setup", "--devices", roster, "--print"))
    assert bare_backend.queues() == set()
    for name in names:
        bare_backend.broker.api("PUT", "users", name, password="secret", tags="")
    bare_backend.broker.api("POST", "definitions", **definitions)
    return names


def test_a_device_with_only_the_printed_permissions_works(bare_backend, administrator, fleet,
                                                          make_device):
    name = fleet[0]
    office = Office(bare_backend, name)
    readings = bare_backend.subscribe(f"{name}.reading")
    sent = office.send(b"hello", delay_ms=120)
    device = make_device()
    join(bare_backend, device, name)
    reading = device.send("-d", "120ms", "x")
    assert office.result(sent)["output"] == "hello" and readings.wait(1)[0].id == reading
    assert device.status()["last_error"] is None
    # The definitions are what setup itself would have declared.
    assert "other settings" not in administrator.succeed("setup")


def test_such_a_device_can_harm_no_other(bare_backend, fleet):
    own, other = fleet
    others_readings = bare_backend.subscribe(f"{other}.#")
    login = f"{own}:secret@"
    wait_queue = "telemetry.delay.wait-1000"
    attempts = [
        lambda channel: channel.basic_get(f"commands.{other}"),
        lambda channel: channel.basic_get("commands.delay.parked"),
        lambda channel: channel.basic_get("commands.delay.wait-1000"),
        lambda channel: channel.queue_purge(f"commands.{other}"),
        # It has write permission on the wait queues, so that it may check them.
        lambda channel: channel.basic_get(wait_queue),
        lambda channel: channel.queue_purge(wait_queue),
        lambda channel: channel.queue_delete(wait_queue),
        lambda channel: channel.queue_bind(wait_queue, "commands", "#"),
        lambda channel: channel.queue_unbind(wait_queue, "telemetry.delay.level-3", "",
                                             {"x-match": "all", "delay-3": 1}),
        lambda channel: channel.basic_publish("", wait_queue, b""),
        lambda channel: channel.queue_bind(f"commands.{own}", "commands", other),
        lambda channel: channel.queue_declare("mine", durable=True),
        lambda channel: channel.basic_publish("", f"commands.{other}", b""),
    ] + [
        lambda channel, exchange=exchange, key=key: channel.basic_publish(exchange, key, b"")
        for key in [other, f"{other}.result"]
        for exchange in ["commands", "commands.delay.in", "commands.delay.out", "telemetry",
                         "telemetry.delay.in", "telemetry.delay.level-0", "telemetry.delay.parked"]
    ]
    for attempt in attempts:
        with bare_backend.channel(login) as channel:
            with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="ACCESS_REFUSED"):
                attempt(channel)

    steering = [f"{other}.reading", other, f"commands.{other}"]
    copies = {f"{header} after {10 * digit} ms": {header: steering, **delay}
              for digit, delay in enumerate([{}, {"delay-1": 1}]) for header in ["CC", "BCC"]}
    is_checked = bare_backend.broker.version >= CHECKS_COPIED_KEYS
    for name, headers in copies.items():
        refusal = pytest.raises(pika.exceptions.ChannelClosedByBroker,
                                match=f"403.*access to topic .*{re.escape(steering[0])}")
        with refusal if is_checked else contextlib.nullcontext():
            bare_backend.publish("telemetry.delay.in", own, login=login, message_id=name,
                                 headers=headers)
    # This takes the same way as the last of them, so none can come after it.
    bare_backend.publish("telemetry.delay.in", other, message_id="last", headers={"delay-1": 1})
    others_readings.wait_for_ids(["last"])
    assert [(arrival.id, arrival.key) for arrival in others_readings.arrivals] == [
        *((name, own) for name in copies if not is_checked), ("last", other)]
    assert bare_backend.depth(f"commands.{other}") == 0


def test_no_device_can_have_a_queue_of_the_ladder(offline):
    roster = write_roster(offline, b"delay.parked\n")
    assert "ladder's own" in offline.fail(78, "setup", "--devices", roster, "--print")


def test_a_queue_named_as_an_exchange_gets_no_write_permission_on_wait_queues(offline):
    """Together, the two permissions would let a device bind a wait queue to that exchange."""
    offline.configure("commands", shared="yes", queue="commands", keys="work")
    definitions = offline.succeed("setup", "--devices", write_roster(offline, b"a\n"), "--print")
    assert json.loads(definitions)["permissions"][0]["write"] == r"^telemetry\.delay\.in$"
