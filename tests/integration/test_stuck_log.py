"""Standard error that nobody reads."""

import contextlib
import fcntl
import os
import re
import socket
import subprocess
import termios
import tty

import pytest

from waiting import PROMPT_S, wait_until

RELOADS = 120


def fill(writer):
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, b"\n" * 4096)
    os.set_blocking(writer, True)


@pytest.fixture(params=["pipe", "socket", "terminal"])
def stuck_stream(request):
    """The end to write to, and a function that reads all that has come so far."""
    if request.param == "terminal":
        reader, writer = os.openpty()
        tty.setraw(writer)
        termios.tcflow(writer, termios.TCOOFF)
    else:
        reader, writer = (os.pipe() if request.param == "pipe"
                          else [end.detach() for end in socket.socketpair()])
        fill(writer)
    os.set_blocking(reader, False)
    text = bytearray()

    def read():
        if request.param == "terminal":
            termios.tcflow(writer, termios.TCOON)
        with contextlib.suppress(BlockingIOError):
            while True:
                text.extend(os.read(reader, 65536))
        return text.decode()
    yield writer, read
    os.close(reader)
    os.close(writer)


def start_with_log(device, writer):
    device.agent = device.spawn("run", stdin=subprocess.DEVNULL, stderr=writer)
    wait_until(lambda: not device.refuses_connections(), "the socket")
    device.assert_answers()


def log_lines(device, count):
    """A reload logs a line. The agent takes the signal before it answers."""
    for _ in range(count):
        device.reload()
        device.assert_answers()


def test_lines_are_dropped_and_counted_and_the_agent_goes_on(offline, stuck_stream):
    writer, read = stuck_stream
    flags = fcntl.fcntl(writer, fcntl.F_GETFL)
    start_with_log(offline, writer)
    log_lines(offline, RELOADS)
    assert fcntl.fcntl(writer, fcntl.F_GETFL) == flags

    dropped = int(wait_until(lambda: re.search(r"(\d+) lines of the log were dropped", read()),
                             "the count")[1])
    kept = read().count("tarry: reloaded ")
    assert 0 < kept < RELOADS <= kept + dropped
    assert offline.status()["log"]["dropped"] == dropped
    assert all(line.count("tarry: ") == 1 for line in read().splitlines() if line)
    log_lines(offline, 1)
    assert wait_until(lambda: read().count("tarry: reloaded ") == kept + 1, "the next line")


def test_sigterm_does_not_wait_for_the_reader(offline, stuck_stream):
    start_with_log(offline, stuck_stream[0])
    offline.stop(PROMPT_S)


def test_a_reader_that_has_gone_does_not_keep_the_agent_awake(offline):
    reader, writer = os.pipe()
    os.close(reader)
    start_with_log(offline, writer)
    os.close(writer)
    log_lines(offline, 3)
    with open(f"/proc/{offline.agent.pid}/wchan") as place:
        assert wait_until(lambda: place.seek(0) == 0 and "poll" in place.read(), "a sleep")


@pytest.mark.parametrize("is_blocking", [True, False])
def test_a_command_waits_for_the_reader_and_loses_nothing(offline, stuck_stream, is_blocking):
    writer, read = stuck_stream
    os.set_blocking(writer, is_blocking)
    command = offline.spawn("status", stdout=writer, stderr=writer)
    with pytest.raises(subprocess.TimeoutExpired):
        command.wait(0.3)
    wait_until(lambda: "nothing listens on" in read(), "the complaint")
    assert "0 pending" in read() and command.wait(PROMPT_S) == 69
