"""Passwords, certificates, keys and CA files that change on disk, or that are no ordinary files."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from certificates import LOOPBACK, issue
from proxy import server_context
from waiting import PROMPT_S


@pytest.fixture
def password_file(backend, device, link):
    backend.add_user(device.id, "first")
    path = device.folder / "password"
    path.write_text("first\n")
    backend.adopt(device, login=f"{device.id}@", port=link.port)
    device.configure("broker", password_file=path)
    return path


def reconnect(device, link):
    count = device.log.count("connected to")
    link.cut()
    device.wait_for_log("connected to", count + 1)


def test_a_new_password_is_used_at_the_next_connection(backend, device, link, password_file):
    device.connect()
    for password in ["second", "third"]:
        backend.add_user(device.id, password)
        password_file.write_text(f"{password}\r\n")
        reconnect(device, link)
    assert "ACCESS_REFUSED" not in device.log


@pytest.mark.parametrize("damage, cause", [
    (lambda path: path.write_text(""), "it must hold one line"),
    (lambda path: path.unlink(), "No such file"),
])
def test_the_old_password_stays_while_the_file_is_bad(device, link, password_file, damage, cause):
    device.connect()
    damage(password_file)
    reconnect(device, link)
    device.wait_for_log(f"the old password stays: .*{cause}")


def test_a_new_certificate_and_key_are_used_once_both_are_there(backend, device, link, office,
                                                                tmp_path):
    backend.add_user(device.id)
    backend.add_user(f"{device.id}-renamed")
    old = issue(device.folder, device.id, backend.broker.ca)
    new = issue(tmp_path, f"{device.id}-renamed", backend.broker.ca)
    backend.adopt(device, login="", port=link.port)
    device.configure("broker", cert_file=old.cert_file, key_file=old.key_file)
    device.add_handler("default", "true", allow=f"{device.id}-renamed")
    device.connect()

    shutil.copy(new.cert_file, old.cert_file)
    reconnect(device, link)
    assert "the old certificate stays: key_file" in device.log
    assert office.result(device.send("--command", ""))["status"] == "refused"
    shutil.copy(new.key_file, old.key_file)
    reconnect(device, link)
    assert office.result(device.send("--command", ""))["status"] == "done"


def test_a_new_ca_file_is_used_at_the_next_connection(device, serve, tmp_path):
    old, new = (issue(tmp_path, name, is_ca=True) for name in ["old", "new"])
    server = serve(issue(tmp_path, "leaf", old, hosts=LOOPBACK))
    device.configure("broker", ca_file=old.cert_file)
    device.connect()
    server.tls = server_context(issue(tmp_path, "leaf", new, hosts=LOOPBACK))
    server.cut()
    device.wait_for_log("not trusted")
    new.cert_file.replace(old.cert_file)
    device.wait_for_log("connected to", 2)


def make_sparse(path):
    with open(path, "wb") as file:
        file.truncate(1 << 36)


@pytest.mark.parametrize("make, cause", [
    (lambda path: path.symlink_to("/dev/zero"), "is not a regular file"),
    (os.mkfifo, "is not a regular file"), (os.mkdir, "is not a regular file"),
    (make_sparse, "is larger than 4 MiB"),
], ids=["device", "pipe", "folder", "huge"])
@pytest.mark.feature("LAST_GOOD")
def test_a_ca_file_that_never_ends_is_refused_by_name(backend, device, link, make, cause):
    path = device.folder / "ca"
    shutil.copy(backend.broker.ca.cert_file, path)
    device.configure("broker", ca_file=path)
    device.connect()
    path.unlink()
    make(path)
    link.cut()
    device.wait_for_log(f"ca_file .*/ca {cause}")
    device.stop(PROMPT_S)
    assert cause in device.run("check").stdout
    device.connect()
    assert cause in device.status()["config_error"]


def test_a_password_from_a_pipe_is_read_once_and_never_makes_the_agent_deaf(device, link,
                                                                            password_file):
    password_file.unlink()
    os.mkfifo(password_file)
    waiting = device.spawn("run", stderr=subprocess.DEVNULL)
    time.sleep(1)
    waiting.terminate()
    assert waiting.wait(PROMPT_S) == -signal.SIGTERM

    device.helpers.append(subprocess.Popen(["sh", "-c", 'echo first >"$0"', password_file]))
    device.connect()
    reconnect(device, link)
    device.reload()
    device.wait_for_log("the old configuration stays: .*password is not a regular file")
