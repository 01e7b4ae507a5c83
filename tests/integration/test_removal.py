"""Somebody removes the agent's socket or its folders while it runs."""

import shutil
import socket
import time
from pathlib import Path

import pytest

from waiting import PATIENCE_S, wait_until


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def rename(path):
    path.rename(path.with_name("elsewhere"))


def put_socket_in(device, folder):
    device.configure("agent", socket=f"{folder}/tarry.sock")
    device.socket = device.folder / folder / "tarry.sock"


@pytest.mark.parametrize("harm", [remove, rename])
@pytest.mark.parametrize("path", ["run/tarry.sock", "run"])
def test_the_socket_is_made_again_and_nothing_else_is_disturbed(offline, harm, path):
    put_socket_in(offline, "run")
    offline.start()
    with offline.open_socket() as client:
        for count in range(1, 3):
            shutil.rmtree(offline.folder / "elsewhere", ignore_errors=True)
            harm(offline.folder / path)
            offline.send("meanwhile")
            offline.wait_for_log("has been made again", count)
            offline.assert_answers()
        client.sendall(b"tarry/1 send id=still size=0\n")
        assert client.recv(100) == b"ok still\n"
    assert offline.status()["pending"] == 5 and offline.log.count(" is ready as ") == 1


@pytest.mark.parametrize("harm, path", [
    (remove, "state"), (rename, "state"), (remove, "state/drop"), (remove, "state/spool")])
def test_no_send_is_stranded_after_a_state_folder_is_gone(device, telemetry, harm, path):
    put_socket_in(device, "state")
    device.connect()
    harm(device.folder / path)
    # A spool that is gone may refuse a message, until the agent has started again.
    sent = [wait_until(lambda: device.run("send", "at once").stdout.strip(), "an acceptance")]
    device.wait_for_log(" is ready as ", 2)
    sent.append(device.assert_answers())
    device.socket.unlink()
    sent.append(device.send("through the drop folder"))
    telemetry.wait_for_ids(sent)


def test_commands_run_and_are_stored_after_the_inbox_is_removed(device, office):
    device.add_handler("default", "true")
    device.connect()
    office.wait_for(office.send(), "done")
    shutil.rmtree(device.state / "inbox")
    device.wait_for_log(" is ready as ", 2)
    held = office.hold(3600_000)
    office.wait_for(held, "held")
    device.kill()
    assert held in [row["id"] for row in device.list()]


def block_socket(device):
    """A file takes the place of the socket's folder."""
    shutil.rmtree(device.folder / "run")
    (device.folder / "run").touch()


def test_while_the_socket_cannot_be_made_the_drop_folder_serves(device, telemetry):
    put_socket_in(device, "run")
    device.connect()
    block_socket(device)
    device.wait_for_log("cannot listen on the socket")
    telemetry.wait_for_ids([device.send("through the drop folder")])
    (device.folder / "run").unlink()
    device.wait_for_log("has been made again")
    device.assert_answers()


def test_under_systemd_the_agent_leaves_such_a_folder_to_the_next_start(offline):
    put_socket_in(offline, "run")
    offline.environment["NOTIFY_SOCKET"] = str(offline.folder / "systemd.sock")
    offline.start()
    block_socket(offline)
    agent, offline.agent = offline.agent, None
    offline.helpers.append(agent)
    assert agent.wait(PATIENCE_S) == 73


def test_a_socket_that_has_taken_its_place_is_left_alone(offline):
    offline.start()
    with socket.create_server(str(offline.folder / "other.sock"), family=socket.AF_UNIX):
        (offline.folder / "other.sock").replace(offline.socket)
        offline.wait_for_log("cannot listen on the socket")
        offline.stop()
    assert offline.socket.exists()


def count_sleeps(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])


def test_other_files_beside_the_socket_do_not_wake_the_agent(offline):
    offline.start()
    before = count_sleeps(offline.agent)
    for _ in range(200):
        (offline.folder / "other").touch()
        (offline.folder / "other").unlink()
        time.sleep(0.002)
    # Its tries to reach the broker account for a few.
    assert count_sleeps(offline.agent) - before < 20
