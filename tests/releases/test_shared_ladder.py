"""Agents of a released version and of this one share what either has declared."""

import pytest

from office import Office
from operating import Operator
from waiting import wait_until

pytestmark = pytest.mark.needs("releases")


def assert_both_work(backend, devices):
    for device in devices:
        device.connect()
    readings = backend.subscribe("*.reading")
    offices = [Office(backend, device.id) for device in devices]
    for sender, office in zip(devices, offices[::-1]):
        sent = [sender.send("-d", delay, "x") for delay in ["0", "1230ms"]]
        command = sender.send("--command", "-k", office.key, "-d", "450ms", "an order")
        assert office.result(command)["output"] == "an order"
        readings.wait_for_ids(sent)
    assert len(set(readings.ids)) == len(readings.ids) == 4
    assert all(each.at_ms >= each.headers["tarry-due"] for each in readings.arrivals)
    for device in devices:
        assert device.status()["last_error"] is None and "warning" not in device.log


@pytest.fixture
def pair(bare_backend, make_device, release, tarry):
    devices = [bare_backend.adopt(make_device(command)) for command in [[release / "tarry"], tarry]]
    for device in devices:
        device.add_handler("default", "cat")
    return devices


@pytest.mark.parametrize("park", ["yes", "no"])
@pytest.mark.parametrize("first", ["released", "new"])
def test_either_declares_first(bare_backend, pair, first, park):
    for device in pair:
        device.configure("publish", park=park)
    assert_both_work(bare_backend, pair if first == "released" else pair[::-1])


@pytest.mark.parametrize("way", ["setup", "definitions"])
@pytest.mark.parametrize("administrator", ["released", "new"])
def test_either_prepares_the_broker_for_agents_that_declare_nothing(bare_backend, pair,
                                                                    administrator, way):
    preparer = pair[administrator == "new"]
    (preparer.folder / "devices").write_text("\n".join(device.id for device in pair))
    arguments = ["setup", "--devices", preparer.folder / "devices"]
    for device in pair:
        bare_backend.add_user(device.id)
    if way == "setup":
        preparer.succeed(*arguments)
    else:
        bare_backend.import_definitions(preparer.succeed(*arguments, "--print"))
    for device in pair:
        device.configure("broker", declare="no")
    assert_both_work(bare_backend, pair)


def test_messages_on_the_ladder_outlast_this_versions_setup(bare_backend, pair):
    released, new = pair
    released.connect()
    readings = bare_backend.subscribe("#")
    sent = released.send_lines(range(100), "-d", "5555ms")
    released.wait_for(pending=0)
    new.succeed("setup")
    assert bare_backend.bound_queues("telemetry.delay.out") == set()
    readings.wait_for_ids(sent)
    assert all(each.at_ms >= each.headers["tarry-due"] for each in readings.arrivals)


def test_a_small_ladder_and_a_released_agents_full_one(bare_backend, pair):
    for section in ["publish", "commands"]:
        pair[1].configure(section, resolution="1s", max_delay="1d")
    assert_both_work(bare_backend, pair[::-1])


def test_the_office_commands_and_sees_a_released_agent(bare_backend, pair, make_device):
    released, new = pair
    released.configure("schedule health", every="1h", status="yes")
    new.succeed("setup")
    released.connect()
    operator = Operator(bare_backend, make_device())
    assert operator.command(released.id, "-d", "200ms", "an order") == (
        0, [f"{released.id}: done", "  | an order"])
    wait_until(lambda: operator.rows("fleet")[0]["version"], "its health")
    [row], [result] = operator.rows("fleet"), operator.rows("results")
    assert (row["device"], row["silent"], row["held"]) == (released.id, False, 0)
    assert (result["device"], result["status"]) == (released.id, "done")
    assert released.status()["commands"]["refused"] == 0
