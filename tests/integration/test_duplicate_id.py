"""Two agents that have one id, and what must not be taken for that."""

import socket
import time

import pytest

from waiting import wait_until

pytestmark = pytest.mark.feature("DUPLICATE_ID_CHECK")
CLASH = "another agent has the id"


@pytest.fixture
def twin(backend, device, make_device):
    twin = backend.adopt(make_device())
    twin.configure("agent", id=device.id)
    for each in [device, twin]:
        each.add_handler("default", "true")
    return twin


def test_both_agents_report_it(device, twin, office):
    device.connect()
    twin.connect()
    for sent in [office.send() for _ in range(10)]:
        office.result(sent)
    for each in [device, twin]:
        each.wait_for_log(f"{CLASH} {device.id}")
        assert CLASH in each.status()["last_error"] and each.log.count(CLASH) == 1


def test_agents_that_have_run_before_report_it_with_no_command(device, twin):
    for each in [device, twin]:
        each.configure("broker", heartbeat="1s")
        each.connect()
        each.stop()
    device.connect()
    twin.connect()
    twin.wait_for_log(CLASH)


def test_a_shared_queue_is_no_clash(device, twin, office):
    for each in [device, twin]:
        each.configure("commands", shared="yes", queue=f"work-{device.id}", keys=device.id)
        each.connect()
    office.result(office.send())
    time.sleep(7)
    assert CLASH not in device.log + twin.log


@pytest.mark.slow
@pytest.mark.parametrize("upset", ["the link is lost", "the agent is killed"])
def test_its_own_lost_connection_is_no_clash(backend, device, link, monkeypatch, upset):
    device.configure("broker", heartbeat="6s")
    device.add_handler("default", "true")
    # A second descriptor keeps the broker's side open, as when a modem has lost its address.
    kept = []
    connect = socket.create_connection
    monkeypatch.setattr(socket, "create_connection", lambda *arguments: kept.append(
        (made := connect(*arguments)).dup()) or made)
    device.connect()
    monkeypatch.undo()

    def count_consumers():
        with backend.channel() as channel:
            answer = channel.queue_declare(f"commands.{device.id}", passive=True)
            return answer.method.consumer_count
    wait_until(lambda: count_consumers() == 1, "the subscription")
    if upset == "the link is lost":
        link.cut()
    else:
        device.kill()
        device.start()
    wait_until(lambda: count_consumers() == 2, "both connections")
    wait_until(lambda: count_consumers() == 1, "the broker to notice")
    time.sleep(12)
    assert CLASH not in device.log
    for each in kept:
        each.close()
