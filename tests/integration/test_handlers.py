import os
import time
from pathlib import Path

import pytest

from waiting import PROMPT_S, wait_until

WAIT = "until [ -e go ]; do sleep 0.05; done"


def is_alive(pid):
    try:
        return " Z " not in Path(f"/proc/{int(pid)}/stat").read_text()
    except OSError:
        return False


def test_a_handler_gets_nothing_of_the_agents_and_no_shell(device, office):
    device.configure("command env", exec="env")
    device.configure("command fds", exec="ls /proc/self/fd")
    device.configure("command signals", exec="grep -E 'Sig(Blk|Ign)' /proc/self/status")
    device.configure("command echo", exec="echo $TARRY_ID; * `id`")
    device.environment["SECRET"] = "the agent's own"
    with open(device.config) as inherited:
        device.connect(pass_fds=[inherited.fileno()])
    output = office.result(office.send(id="; rm -r $(pwd)", type="env"))["output"]
    assert dict(line.split("=", 1) for line in output.splitlines()) == {
        "PATH": os.environ["PATH"], "TARRY_ID": "; rm -r $(pwd)", "TARRY_KEY": device.id,
        "TARRY_TYPE": "env", "TARRY_ATTEMPT": "1"}
    # The last is ls's own.
    assert office.result(office.send(type="fds"))["output"].split() == ["0", "1", "2", "3"]
    masks = office.result(office.send(type="signals"))["output"].split()[1::2]
    assert [int(mask, 16) & 0x7FFFFFFF for mask in masks] == [0, 0]
    assert office.result(office.send(type="echo"))["output"] == "$TARRY_ID; * `id`\n"


def test_retries_pause_for_longer_each_time(device, office):
    device.add_handler("flaky", 'date +%s%3N >>times; [ "$TARRY_ATTEMPT" = 4 ]',
                       retry_delay="200ms")
    device.add_handler("broken", "echo no such valve >&2; exit 7", retries=1, retry_delay=0)
    device.configure("command missing", exec="/no/such/program", retries=0)
    device.connect()
    flaky, broken, missing = (office.send(type=name) for name in ["flaky", "broken", "missing"])
    assert office.result(flaky)["attempts"] == 4
    times = [int(line) for line in device.read("times").split()]
    assert all(times[n + 1] - times[n] >= 200 << n for n in range(3))
    assert office.result(broken) == {"id": broken, "type": "broken", "status": "failed", "exit": 7,
                                     "attempts": 2, "output": "no such valve\n",
                                     "reason": "exit status 7"}
    assert "cannot start /no/such/program: No such file" in office.result(missing)["output"]


@pytest.mark.parametrize("script", ["(trap '' TERM; exec sleep 99) & echo $! >pid; wait",
                                    "trap '' TERM; sleep 99 & echo $! >pid; wait"])
def test_a_timeout_ends_the_whole_group(device, office, script):
    device.add_handler("default", script, timeout="1s", retries=0)
    device.connect()
    result = office.result(office.send())
    assert (result["status"], result["reason"]) == ("failed", "it timed out")
    wait_until(lambda: not is_alive(device.read("pid")), "the child's end")


def test_a_handler_that_floods_or_never_reads_stalls_nothing(device, office):
    device.configure("commands", concurrency=3)
    device.configure("command flood", exec="yes")
    device.add_handler("deaf", WAIT)
    device.add_handler("parent", "sleep 9 & echo left a child with the pipe")
    device.connect()
    office.send(type="flood")
    deaf = office.send(bytes(1 << 20), type="deaf")
    assert office.result(office.send(type="parent"))["status"] == "done"
    device.assert_answers()
    (device.folder / "go").touch()
    assert office.result(deaf)["status"] == "done"
    device.stop(PROMPT_S)


def test_concurrency_is_reached_and_not_passed(device, office):
    device.configure("commands", concurrency=3)
    device.add_handler("default", f"echo $TARRY_ID >>runs; {WAIT}")
    device.connect()
    sent = [office.send() for _ in range(5)]
    device.wait_for_commands(running=3, waiting=2)
    wait_until(lambda: sorted(device.read("runs").split()) == sorted(sent[:3]), "the first three")
    (device.folder / "go").touch()
    device.wait_for_commands(done=5)


def test_a_command_ends_the_retries_of_earlier_ones_in_its_group(device, office):
    device.configure("commands", concurrency=3)
    device.add_handler("open", f"echo open >>runs; {WAIT}; echo stuck >>runs; exit 1",
                       group="valve", retry_delay=0)
    device.add_handler("close", "echo close >>runs", group="valve")
    device.add_handler("other", "exit 1", group="pump", retry_delay="1h")
    device.connect()
    office.send(type="other")
    opening, closing = office.send(type="open"), office.send(type="close")
    device.wait_for_commands(running=1, waiting=2)
    (device.folder / "go").touch()
    assert [office.result(each)["status"] for each in (opening, closing)] == ["superseded", "done"]
    assert device.read("runs").split() == ["open", "stuck", "close"]
    assert device.status()["commands"]["waiting"] == 1


@pytest.mark.parametrize("ending", ["stop", "kill"])
@pytest.mark.parametrize("once, status, attempts", [("no", "done", 2), ("yes", "interrupted", 1)])
def test_the_agents_end_cuts_a_handler_short(device, office, ending, once, status, attempts):
    device.add_handler("default", f"echo $$ >>pids; {WAIT}", once=once, retry_delay=0)
    device.connect()
    sent = office.send()
    pid = device.wait_for_file("pids")
    getattr(device, ending)()
    wait_until(lambda: not is_alive(pid), "the handler's end")
    (device.folder / "go").touch()
    device.start()
    result = office.result(sent)
    assert (result["status"], result["attempts"]) == (status, attempts)
    assert len(device.read("pids").split()) == attempts


def test_a_detached_handler_is_reported_first_and_outlives_the_agent(device, office):
    device.add_handler("reboot", f"cat >>bodies; kill -9 $PPID; {WAIT}; echo yes >outlived",
                       detach="yes", timeout="1ms")
    device.configure("command missing", exec="no-such-program", detach="yes")
    device.connect()
    sent = office.send(b"now", type="reboot")
    assert device.agent.wait(60) == -9
    assert device.status()["pending"] == 1
    time.sleep(0.2)
    (device.folder / "go").touch()
    device.wait_for_file("outlived")
    device.start()
    assert office.result(sent)["status"] == "started"
    assert office.result(office.send(type="missing"))["status"] == "failed"
    assert device.read("bodies") == "now"
