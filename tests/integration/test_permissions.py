"""Devices with the least permissions, on brokers that differ in what a passive declare needs."""

import re
import struct
import time

import pytest

from device import check_verdicts
from office import Office
from waiting import wait_until

# From this version on, a check needs some permission on the very queue or exchange.
CHECKS_NEED_PERMISSION = (4, 2, 6)
WARNING = "does not let this login check wait queues"


class NeedsConfigure:
    """RabbitMQ 4.2.6 and 4.3.0 want `configure` for a passive declare, and have no package here.
    Every version wants it for an ordinary declare, so this makes each passive one into that."""

    def __init__(self):
        self.unsent = bytearray()

    def __call__(self, data):
        self.unsent += data
        out = bytearray()
        while len(self.unsent) >= 8:
            is_greeting = self.unsent[:4] == b"AMQP"
            size = 8 if is_greeting else 8 + int.from_bytes(self.unsent[3:7], "big")
            if len(self.unsent) < size:
                break
            frame, self.unsent = self.unsent[:size], self.unsent[size:]
            if frame[0] == 1 and struct.unpack_from("!HH", frame, 7) in [(40, 10), (50, 10)]:
                flags_at = 14 + frame[13]
                if frame[8] == 40:
                    flags_at += 1 + frame[flags_at]
                frame[flags_at] &= ~1
            out += frame
        return out


@pytest.fixture
def prepare(bare_backend, make_device, make_proxy):
    def make(case):
        administrator, device = bare_backend.adopt(make_device()), make_device()
        devices = administrator.folder / "devices"
        devices.write_text(device.id)
        bare_backend.broker.api("PUT", "users", device.id, password="secret", tags="")
        bare_backend.import_definitions(
            administrator.succeed("setup", "--devices", devices, "--print"))
        if case == "first release":
            bare_backend.permit(device.id, "^$", r"^telemetry\.delay\.in$",
                                f"^{re.escape('commands.' + device.id)}$")
        device.link = make_proxy(bare_backend.broker.port)
        if case == "needs configure":
            device.link.make_up_filter = NeedsConfigure
        bare_backend.adopt(device, login=f"{device.id}:secret@", scheme="amqp",
                           port=device.link.port).configure("broker", declare="no")
        device.add_handler("default", "echo $TARRY_ID >>runs")
        return device
    return make


@pytest.mark.parametrize("case", ["printed", "first release", "needs configure"])
def test_each_message_and_command_goes_through_once(bare_backend, prepare, case):
    device = prepare(case)
    readings = bare_backend.subscribe(f"{device.id}.reading")
    office = Office(bare_backend, device.id)
    sent = [each for delay in ["0", "1230ms", "2s"]
            for each in device.send_lines(range(50), "-d", delay)]
    device.connect()
    assert office.result(office.send(delay_ms=120))["status"] == "done"
    readings.wait_for_ids(sent)
    assert sorted(readings.ids) == sorted(sent)
    assert all(each.at_ms >= each.headers["tarry-due"] for each in readings.arrivals)
    status = device.wait_for(pending=0)
    assert (status["last_error"], status["refusals"]) == (None, 0)

    is_unchecked = case == "needs configure" or (
        case == "first release" and bare_backend.broker.version >= CHECKS_NEED_PERMISSION)
    assert device.log.count(WARNING) == is_unchecked
    assert check_verdicts(device.succeed("check"))["topology"] == (
        "warning" if is_unchecked else "ok")


def test_the_printed_permissions_find_a_missing_wait_queue(bare_backend, prepare):
    device = prepare("printed")
    readings = bare_backend.subscribe("#")
    for name in ["wait-1", "wait-3000000"]:
        bare_backend.broker.api("DELETE", "queues", bare_backend.vhost, f"telemetry.delay.{name}")
    device.connect()
    device.send("-d", "1h", "would be 50 minutes early")
    device.wait_for_log("wait-3000000.*an administrator has to run tarry setup")
    other = device.send("needs neither queue")
    assert [each.id for each in readings.wait(1)] == [other]
    device.wait_for(pending=1)
    assert "wait-1'" in device.run("check").stdout


@pytest.mark.slow
def test_a_destination_that_cannot_be_checked_and_is_gone_loses_nothing(bare_backend, prepare,
                                                                        make_device):
    device = prepare("needs configure")
    bare_backend.broker.api("DELETE", "exchanges", bare_backend.vhost, "telemetry")
    device.connect()
    sent = [device.send("at once"), device.send("-d", "2s", "delayed")]
    device.wait_for(pending=1, retrying=1)
    time.sleep(2.5)
    bare_backend.adopt(make_device()).succeed("setup")
    bare_backend.consume("telemetry.delay.parked").wait_for_ids(sent)


@pytest.mark.slow
def test_a_cancel_overtakes_a_backlog_where_the_queue_cannot_be_checked(bare_backend, prepare):
    device = prepare("needs configure")
    office = Office(bare_backend, device.id)
    first, *others = [office.send(bytes(1000)) for _ in range(100)]
    office.cancel(first)
    wait_until(lambda: bare_backend.depth(f"commands.{device.id}") == 101, "the backlog")
    device.link.latency_s = 0.05
    device.start()
    office.result(others[-1])
    assert office.result(first)["status"] == "cancelled"
    assert device.read("runs").split() == others


def test_refused_checks_are_not_repeated_at_each_connection(bare_backend, prepare):
    device = prepare("needs configure")
    device.connect()
    device.link.sent_up = bytearray()
    device.link.cut()
    device.wait_for_log("connected to", 2)
    assert b"telemetry.delay" not in device.link.sent_up and device.log.count(WARNING) == 1


def test_a_back_end_with_its_least_permissions_sends_commands(backend, device, make_device):
    device.add_handler("default", "cat >body")
    device.connect()
    sender = make_device()
    backend.add_user(sender.id, configure="^$", write=r"^commands\.delay\.in$", read="^$")
    backend.adopt(sender, login=f"{sender.id}:secret@").configure("broker", declare="no")
    sender.start()
    sender.send("--command", "-k", device.id, "-d", "300ms", "from the office")
    assert device.wait_for_file("body") == "from the office"
    assert sender.wait_for(pending=0)["last_error"] is None


@pytest.mark.slow
def test_the_first_releases_permissions_work_over_a_slow_link(bare_backend, prepare,
                                                              make_slow_link):
    device = prepare("first release")
    link = make_slow_link(bare_backend.broker.tls_port)
    bare_backend.adopt(device, login=f"{device.id}:secret@", port=link.port)
    readings = bare_backend.subscribe("#")
    sent = device.send_lines(range(10), "-d", "15s")
    device.start()
    readings.wait_for_ids(sent)
    assert sorted(readings.ids) == sorted(sent) and device.status()["last_error"] is None
