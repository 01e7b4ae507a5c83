"""On real file systems. The unit tests have the power cuts, and far more kinds of damage."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tracing import strace
from waiting import wait_until


def stored_bytes(device):
    return sum(map(len, device.stored().values()))


def test_damage_is_reported_and_all_that_is_intact_is_sent(device, link, telemetry):
    link.refuse()
    device.configure("spool", max_size="1M")
    device.start()
    sent = device.send_lines(f"{number:099}." for number in range(400))
    device.stop()
    segments = sorted(device.state.glob("spool/*/*.log"))
    zeroed, cut, flipped, missing = segments[1:5]
    zeroed.write_bytes(bytes(zeroed.stat().st_size))
    cut.write_bytes(cut.read_bytes()[:-1])
    flipped.write_bytes(flipped.read_bytes().replace(b"0000", b"0100", 1))
    missing.unlink()
    for checkpoint in device.state.glob("spool/**/*-[ab]"):
        checkpoint.write_bytes(b"")
    left = b"\n".join(device.stored().values())
    intact = [each for number, each in enumerate(sent) if b"%099d." % number in left]
    assert 250 < len(intact) < 350

    link.listen()
    device.start()
    assert device.wait_for(pending=0)["dropped"]["damaged"] == 400 - len(intact)
    telemetry.wait(len(intact))
    assert telemetry.ids == intact and "lost to damage" in device.log


@pytest.mark.feature("PREALLOCATION")
def test_only_on_ext4_lone_messages_go_into_zeros_that_a_restart_uses_again(offline):
    sizes = set()
    for _ in range(3):
        offline.start()
        offline.send("lone")
        [segment] = offline.state.glob("spool/*/*.log")
        sizes.add(segment.stat().st_size)
        assert offline.status()["spool"]["bytes"] == segment.stat().st_size
        offline.stop()
        assert "unfinished" not in offline.log
    is_ext4 = subprocess.check_output(["stat", "-f", "-c", "%t", segment]) == b"ef53\n"
    assert sizes == {32 << 10} if is_ext4 else len(sizes) == 3
    assert offline.status()["pending"] == 3


@pytest.mark.parametrize("agent", ["up", "down"])
def test_senders_that_come_at_once_keep_within_max_size(offline, agent):
    offline.configure("spool", max_size="1M")
    if agent == "up":
        offline.start()
    with ThreadPoolExecutor(30) as pool:
        results = list(pool.map(lambda _: offline.run("send", stdin=bytes(100000)), range(60)))
    codes = [result.returncode for result in results]
    assert set(codes) == {0, 75} and offline.status()["pending"] == codes.count(0)
    assert stored_bytes(offline) <= 1 << 20


def test_space_comes_back_as_the_backlog_drains(device, link, telemetry):
    link.refuse()
    device.configure("spool", max_size="256K")
    device.start()
    result = device.run("send", "--lines", stdin=b"reading\n" * 10000)
    assert result.returncode == 75 and "the spool is full" in result.stderr
    assert 200_000 < stored_bytes(device) <= 256 << 10
    link.listen()
    telemetry.wait_for_ids(result.stdout.split())
    wait_until(lambda: device.status()["spool"]["bytes"] < 4096, "space")
    assert stored_bytes(device) < 8192 and telemetry.ids == result.stdout.split()


def test_drop_oldest_keeps_the_newest(device, link, telemetry):
    link.refuse()
    device.configure("spool", max_size="64K", when_full="drop-oldest")
    device.start()
    sent = device.send_lines(range(3000))
    dropped = device.status()["dropped"]["overflow"]
    assert dropped > 2000 and stored_bytes(device) <= 64 << 10
    link.listen()
    telemetry.wait(3000 - dropped)
    assert telemetry.ids == sent[dropped:]


@pytest.fixture
def small_disk(device, mounts):
    device.state.mkdir()
    mounts.run("mount", "-t", "tmpfs", "-o", "size=512k", "small", device.state)
    device.tarry = [*mounts.wrapper, *device.tarry]
    return mounts


def test_a_full_disk_refuses_goes_on_draining_and_recovers(device, link, telemetry, small_disk):
    link.refuse()
    device.start()
    assert "is in RAM, so a power cut loses the backlog" in device.log
    first = device.send("gets no zeros after it, since this is not ext4")
    assert device.status()["spool"]["bytes"] < 200
    result = device.run("send", "--lines", stdin=b"reading\n" * 20000)
    assert result.returncode == 74 and "No space left" in result.stderr
    assert "No space left" in device.status()["spool"]["error"]
    link.listen()
    device.wait_for(pending=0)
    sent = [first, *result.stdout.split(), device.assert_answers()]
    telemetry.wait_for_ids(sent)
    assert telemetry.ids == sent and device.status()["spool"]["error"] is None


def test_batched_readings_leave_a_disk_the_room_to_close_them(device, link, telemetry, small_disk):
    link.refuse()
    device.start()
    result = device.run("send", "--lines", "--batch", "1h", stdin=(b"r" * 60 + b"\n") * 4000)
    assert result.returncode == 74 and "No space left" in result.stderr
    assert "the disk is nearly full, so readings are not batched" in device.log
    link.listen()
    count = len(result.stdout.split())
    assert device.wait_for(pending=0)["confirmed"] == count > 3000
    wait_until(lambda: sum(len(each.body.split()) for each in telemetry.arrivals) == count, "all")
    device.assert_answers()


def test_a_disk_that_something_else_has_filled(device, telemetry, small_disk):
    device.send("makes the folders")
    filler = device.state / "filler"
    small_disk.run("dd", "if=/dev/zero", f"of={filler}", "status=none", check=False)
    assert "No space left" in device.fail(74, "send", "needs a new block " * 300)
    device.start()
    assert "No space left" in device.fail(74, "send", "so does this one " * 300)
    small_disk.run("rm", filler)
    device.assert_answers()
    assert [arrival.body for arrival in telemetry.wait(2)] == [b"makes the folders", b"hi"]


def test_a_read_only_disk(device, link, telemetry, small_disk):
    link.refuse()
    device.start()
    sent = device.send_lines(range(10))
    device.stop()
    small_disk.run("mount", "-o", "remount,ro", device.state)
    assert "Read-only" in device.fail(74, "send", "to the drop folder")
    link.listen()
    device.start()
    assert "Read-only" in device.fail(74, "send", "to the agent")
    device.wait_for(pending=0)
    small_disk.run("mount", "-o", "remount,rw", device.state)
    sent.append(device.assert_answers())
    telemetry.wait(11)
    assert telemetry.ids == sent


def test_a_failed_sync_is_no_acceptance(device, telemetry):
    device.connect()
    first = device.send("first")
    device.stop()
    segment = next(device.state.glob("spool/*/*.log"))
    device.start(strace(device, "-D", "-P", segment, "-e", "trace=fdatasync",
                        "-e", "inject=fdatasync:error=EIO"))
    assert "cannot sync" in device.fail(74, "send", "refused")
    last = device.assert_answers()
    telemetry.wait_for_ids([last])
    assert set(telemetry.ids) == {first, last}


def test_a_state_folder_that_is_removed_under_the_agent(device, telemetry):
    device.connect()
    device.send("first")
    device.wait_for(pending=0)
    shutil.rmtree(device.state)
    sent = wait_until(lambda: device.run("send", "x").stdout.strip(), "an acceptance")
    device.kill()
    device.start()
    telemetry.wait_for_ids([sent])


def test_a_second_agent_is_refused(offline):
    offline.start()
    assert "another agent is running" in offline.fail(75, "run")
    offline.assert_answers()


def test_a_newer_format_is_refused_untouched(offline):
    offline.start()
    offline.send("kept")
    offline.stop()
    (offline.state / "format-1").rename(offline.state / "format-2")
    before = offline.stored()
    for command in [["run"], ["send", "x"], ["status"]]:
        assert "format 2, from a newer tarry" in offline.fail(65, *command)
    assert offline.stored() == before


@pytest.mark.slow
def test_a_refused_message_that_is_too_large_to_move_blocks_nothing(bare_backend, pioneer):
    pioneer.configure("publish", park="no")
    pioneer.configure("spool", max_size="1M")
    pioneer.succeed("setup")
    subscription = bare_backend.subscribe("good")
    url = pioneer.sections["broker"]["url"]
    pioneer.configure("broker", url="amqp://127.0.0.1:1")
    pioneer.start()
    bad = pioneer.send("-k", "bad", stdin=bytes(200000))
    good = pioneer.run("send", "--lines", "-k", "good", stdin=(b"x" * 2000 + b"\n") * 600)
    assert good.returncode == 75
    pioneer.configure("broker", url=url)
    pioneer.reload()
    assert pioneer.wait_for(pending=1, retrying=1)["dropped"]["damaged"] == 0
    subscription.wait_for_ids(good.stdout.split())
    assert bare_backend.subscribe("bad").wait(1)[0].id == bad


def test_a_stray_file_in_the_drop_folder_costs_no_message(offline):
    offline.configure("spool", max_size="1M", when_full="drop-oldest")
    offline.send_lines(range(1000))
    (offline.state / "drop" / "stray.tmp").write_bytes(bytes(1 << 20))
    offline.start()
    offline.assert_answers()
    assert offline.status()["pending"] == 1001
