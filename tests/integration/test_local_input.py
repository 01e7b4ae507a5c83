import contextlib
import os
import random
import shutil
import struct
import subprocess
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

AGENT, MEMBER, STRANGER, GROUP = 61001, 61002, 61003, 61010


def test_slow_stuck_and_malformed_clients_affect_no_other(offline):
    offline.start()
    with contextlib.ExitStack() as stack:
        idle, half_line, half_body, deaf = (stack.enter_context(offline.open_socket())
                                            for _ in range(4))
        half_line.sendall(b"tarry/1 se")
        half_body.sendall(b"tarry/1 send id=slow size=4\nab")
        deaf.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                deaf.send(b"tarry/1 status\n" * 100)
        for junk in [random.Random(1).randbytes(20000), b"x" * 20000, b"tarry/2 send size=0\n",
                     b"tarry/1 send size=2000000000\n", b"tarry/1 send size=-1\n",
                     b"tarry/1 send header=BCC=other size=0\n"]:
            with offline.open_socket() as client:
                with contextlib.suppress(BrokenPipeError):
                    client.sendall(junk)
                assert client.recv(1000).startswith(b"error ")
            offline.assert_answers()
        half_body.sendall(b"cd")
        assert half_body.recv(100) == b"ok slow\n"
    assert offline.status()["pending"] == 7


def test_idle_clients_cannot_take_every_place(offline):
    offline.start()
    with contextlib.ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(offline.open_socket())
        assert offline.assert_answers()


@pytest.mark.parametrize("start, more", [(b"tarry/1 send size=1000\n", b"x"),
                                         (b"", b"tarry/1 send size=0\n")], ids=["slow", "busy"])
def test_nor_can_clients_that_never_pause(offline, start, more):
    offline.start()
    with contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool:
        clients = [stack.enter_context(offline.open_socket()) for _ in range(32)]
        for client in clients:
            client.sendall(start)
        newcomer = pool.submit(offline.assert_answers)
        while not newcomer.done():
            for client in clients:
                with contextlib.suppress(OSError):
                    client.sendall(more)
            time.sleep(0.1)
        assert newcomer.result()


def test_a_client_that_leaves_in_the_middle_stores_nothing(offline):
    offline.start()
    with offline.open_socket() as client:
        client.sendall(b"tarry/1 send size=100\nonly this")
    offline.assert_answers()
    assert offline.status()["pending"] == 1


def as_user(user, *groups):
    return {"user": user, "group": user, "extra_groups": groups}


@pytest.fixture
def shared(backend, device):
    """A device whose agent has its own user, and secrets that only it can read."""
    if os.geteuid() != 0:
        pytest.skip("only root can act as other users")
    device.tarry = [shutil.copy(device.tarry[0], device.folder)]
    secrets = device.folder / "secrets.conf"
    secrets.write_text(f"[broker]\nurl = {backend.url()}\n")
    secrets.chmod(0o600)
    device.configure("broker", url=None, ca_file=shutil.copy(backend.broker.ca.cert_file,
                                                             device.folder))
    device.configure("agent", group=GROUP, include=secrets)
    for path in [device.folder, secrets]:
        os.chown(path, AGENT, AGENT)
    device.connect(**as_user(AGENT, GROUP))
    return device


@pytest.mark.parametrize("agent", ["up", "down"])
def test_only_the_group_may_send(shared, telemetry, agent):
    if agent == "down":
        shared.stop()
    sent = [shared.send("from a member", **as_user(MEMBER, GROUP)), shared.send("from root")]
    shared.fail(77, "send", "from a stranger", **as_user(STRANGER))
    shared.fail(77, "status", **as_user(STRANGER))
    if agent == "down":
        shared.start(**as_user(AGENT, GROUP))
    sent.append(shared.send("last"))
    assert [arrival.id for arrival in telemetry.wait(3)] == sent


def test_a_member_can_neither_read_nor_change_what_is_stored(backend, shared):
    shared.send("--at", "2001-01-01T00:00:00Z", "stored")
    assert backend.broker.password not in shared.succeed("status", **as_user(MEMBER, GROUP))
    shared.stop()
    shared.send("root's, in the drop folder")
    for script in ["cat secrets.conf", "cat state/spool/*/*.log", "touch state/spool/new",
                   "touch state/format-9", "rm -f state/drop/*.msg", "rm -f state/spool/*/cursor-a",
                   "for f in state/drop/*; do echo >>$f; done"]:
        result = subprocess.run(["sh", "-c", script], cwd=shared.folder, capture_output=True,
                                **as_user(MEMBER, GROUP))
        assert b"Permission denied" in result.stderr or b"not permitted" in result.stderr, script


def test_users_that_take_turns_keep_their_order_in_a_file_each(shared, telemetry):
    shared.stop()
    users = [as_user(MEMBER, GROUP), as_user(STRANGER, GROUP), {}]
    sent = [shared.send("x", **users[turn % 3]) for turn in range(12)]
    files = [path.stat() for path in (shared.state / "drop").iterdir()]
    assert sorted((each.st_uid, each.st_mode & 0o777) for each in files) == [
        (AGENT, 0o640), (MEMBER, 0o640), (STRANGER, 0o640)]
    shared.start(**as_user(AGENT, GROUP))
    assert [arrival.id for arrival in telemetry.wait(12)] == sent


def drop_name(turn):
    return f"{turn:012}-000001-{'x' * 20}.msg"


def drop_record(name, fields, body):
    """Written from docs/storage-format.md."""
    payload = b"".join(bytes([tag, len(value)]) + value for tag, value in fields) + b"\0" + body
    rest = struct.pack("<IIQ", len(payload), 0, 2) + payload
    return struct.pack("<I", zlib.crc32(rest, zlib.crc32(name.encode()))) + rest


def test_the_drop_folder_takes_only_what_the_socket_would(shared, telemetry):
    shared.stop()
    drop = shared.state / "drop"

    def plant(path, turn, fields):
        path.write_bytes(drop_record(drop_name(turn), [(1, b"%d" % turn), *fields], b"body"))
        return path
    plant(drop / drop_name(1), 1, [(5, b"tarry-cancel=order-7\0")])
    plant(drop / drop_name(2), 2, [(5, b"BCC=other-device\0")])
    (drop / drop_name(3)).symlink_to(plant(shared.folder / "private-3", 3, []))
    (drop / drop_name(4)).hardlink_to(plant(shared.folder / "private-4", 4, []))
    os.mkfifo(drop / drop_name(5))
    (drop / drop_name(6)).mkdir()
    (drop / drop_name(7)).write_bytes(random.Random(1).randbytes(5000))
    plant(drop / drop_name(8), 8, [(5, b"unit=C\0")])

    shared.start(**as_user(AGENT, GROUP))
    assert shared.wait_for(pending=0)["dropped"]["damaged"] == 7
    assert [(arrival.id, arrival.headers["unit"]) for arrival in telemetry.wait(1)] == [("8", "C")]


def test_intake_answers_and_keeps_its_order_behind_a_large_drop_folder(device, telemetry):
    sent = [device.send("makes the folder")]
    for turn in range(2, 3000):
        sent.append(str(turn))
        record = drop_record(drop_name(turn), [(1, b"%d" % turn)], b"body")
        (device.state / "drop" / drop_name(turn)).write_bytes(record)
    device.start()
    sent.append(device.assert_answers())
    telemetry.wait(len(sent))
    assert telemetry.ids == sent
