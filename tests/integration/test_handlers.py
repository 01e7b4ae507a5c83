import contextlib
import os
import pwd
import signal
import time
from pathlib import Path

import pytest

from call_faults import failing, slow_spool_sync
from waiting import HOUR_MS, PROMPT_S, now_ms, wait_until

WAIT = "until [ -e go ]; do sleep 0.05; done"


def is_alive(pid):
    try:
        return " Z " not in Path(f"/proc/{int(pid)}/stat").read_text()
    except OSError:
        return False


def standard_inputs():
    """Of all processes."""
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            yield os.readlink(path / "fd/0")


def test_a_handler_gets_nothing_of_the_agents_and_no_shell(device, office):
    device.configure("command env", exec="env")
    device.configure("command fds", exec="ls /proc/self/fd")
    device.configure("command signals", exec="grep -E 'Sig(Blk|Ign)' /proc/self/status")
    device.configure("command echo", exec="echo $TARRY_ID; * `id`")
    harmless = {"PATH": os.environ["PATH"], "TZ": "Asia/Kolkata", "LANG": "C.UTF-8",
                "HOME": str(device.folder), "TARRY_CONFIG": str(device.config),
                "TARRY_SOCKET": str(device.socket)}
    device.environment = {**harmless, "SECRET": "the agent's own", "LC_SECRET": "from ssh",
                          "USER": "stale", "SHELL": "/sbin/nologin"}

    def mishandle_signals():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        signal.signal(signal.SIGQUIT, signal.SIG_IGN)
    with open(device.config) as inherited:
        device.connect(pass_fds=[inherited.fileno()], preexec_fn=mishandle_signals)
    output = office.result(office.send(id="; rm -r $(pwd)", type="env"))["output"]
    user = pwd.getpwuid(os.geteuid()).pw_name
    assert dict(line.split("=", 1) for line in output.splitlines()) == {
        **harmless, "USER": user, "LOGNAME": user, "SHELL": "/bin/sh",
        "TARRY_ID": "; rm -r $(pwd)", "TARRY_KEY": device.id, "TARRY_TYPE": "env",
        "TARRY_ATTEMPT": "1"}
    # The last is ls's own.
    assert office.result(office.send(type="fds"))["output"].split() == ["0", "1", "2", "3"]
    masks = office.result(office.send(type="signals"))["output"].split()[1::2]
    assert [int(mask, 16) & 0x7FFFFFFF for mask in masks] == [0, 0]
    assert office.result(office.send(type="echo"))["output"] == "$TARRY_ID; * `id`\n"


def test_what_works_in_a_terminal_works_in_a_handler(device, office):
    home = pwd.getpwuid(os.geteuid()).pw_dir
    # Each is a script, its exit code, and its output.
    cases = [
        ("echo 1 >/dev/stderr; echo 2 >/dev/stdout; echo 3", 0, "1\n2\n3\n"),
        ("cat /dev/stdin | tee /dev/stderr", 0, "body\nbody\n"),
        ("yes | head -n 2", 0, "y\ny\n"),
        ("trap 'echo caught' USR1 PIPE; kill -USR1 $$; kill -PIPE $$", 0, "caught\ncaught\n"),
        ("(exit 3) & wait $!", 3, ""),
        ("trap 'echo spared' TERM; kill 0", 0, "spared\n"),
        ("echo early; exec >&- 2>&-; sleep 0.2; exit 4", 4, "early\n"),
        ("exec bash -c 'exec > >(tac); echo 1; echo 2'", 0, "2\n1\n"),
        ("set -u; : $USER $LOGNAME $SHELL; echo ~ $OLDPWD; umask", 0, f"{home} /usr\n0027\n"),
        ("exec 2>&-; /etc/passwd", 126, ""),
        ("exec 2>&-; no-such-program", 127, ""),
        ("echo dying; kill -KILL $$", 137, "dying\n"),
    ]
    for number, (script, _, _) in enumerate(cases):
        device.add_handler(f"case-{number}", script, retries=0)
    device.environment["HOME"] = "/left/by/an/init/script"
    device.connect(cwd="/usr", umask=0o027)
    sent = [office.send(b"body\n", type=f"case-{number}") for number in range(len(cases))]
    assert [(script, result["exit"], result["output"])
            for (script, _, _), result in zip(cases, map(office.result, sent))] == cases


def test_a_script_finds_the_agent_from_any_folder_and_keeps_its_time_zone(device, office,
                                                                          telemetry):
    device.add_handler("default", f"cd /; {device.tarry[0]} send $TZ && test -S $TARRY_SOCKET")
    device.configure("schedule daily", at="06:00", zone="Asia/Kolkata", exec="true")
    device.environment = {"PATH": os.environ["PATH"], "TZ": "Europe/Oslo"}
    device.start(["sh", "-c", 'exec "$@" -c tarry.conf', "sh"], cwd=device.folder)
    device.environment["TARRY_CONFIG"] = str(device.config)
    device.wait_for(connected=True)
    assert office.result(office.send())["status"] == "done"
    assert b"Europe/Oslo" in [each.body for each in telemetry.wait(2)]


def test_a_file_is_run_as_a_shell_would_or_the_result_says_why_not(device, office):
    # Each is a file's content, its mode, and a part of the output.
    cases = {
        "bare": (b'echo "ran with $1"\n', 0o755, "ran with an argument\n"),
        "windows": (b"#!/bin/sh\r\necho hello\r\n", 0o755, "its lines end in CR LF"),
        "orphan": (b"#! /no/python -u\n", 0o755, "the interpreter in its #! line is missing"),
        "foreign": (b"\x7fELF\1\1\1" + bytes(99), 0o755, "nor a program for this CPU"),
        "forbidden": (b"#!/bin/sh\n", 0o644, "Permission denied"),
    }
    for name, (content, mode, _) in cases.items():
        (device.folder / name).write_bytes(content)
        (device.folder / name).chmod(mode)
        device.configure(f"command {name}", exec=f"{name} 'an argument'", retries=0)
    device.configure("command detached", exec="windows", detach="yes")
    device.environment["PATH"] += f":{device.folder}"
    device.connect()
    for name, (_, _, output) in cases.items():
        result = office.result(office.send(type=name))
        assert output in result["output"] and result["exit"] == (0 if name == "bare" else 127)
    assert office.result(office.send(type="detached"))["status"] == "failed"


def test_a_program_that_is_being_written_starts_once_it_is_closed(device, office):
    device.add_handler("default", "echo old", once="yes")
    device.connect()
    with open(device.folder / "default.sh", "a") as script:
        sent = office.send()
        device.wait_for_commands(running=1)
        script.write("echo new\n")
    assert office.result(sent)["output"] == "old\nnew\n"


@pytest.mark.parametrize("size", [9000, 20_000_000])
def test_a_result_has_the_start_and_the_end_of_long_output(device, office, size):
    device.add_handler("default", f"echo opening; yes €€€ | head -c {size}; "
                       "echo the valve is stuck >&2; exit 1", retries=0)
    device.connect()
    output = office.result(office.send())["output"]
    assert output.startswith("opening\n€€€\n") and output.endswith("€€€\nthe valve is stuck\n")
    assert " bytes left out]\n" in output and "\ufffd" not in output
    assert len(output.encode()) <= 1024
    device.wait_for_log("attempt 1: exit status 1: .*the valve is stuck")


def test_a_daemon_outlives_its_handler_and_the_agent_and_may_go_on_writing(device, office):
    daemon = f"{WAIT}; seq 100000 && echo again >/dev/stderr && echo alive >$0"
    device.add_handler("default", f"sh -c '{daemon}' plain & nohup sh -c '{daemon}' nohup & "
                       f"setsid sh -c '{daemon}' setsid & echo restarted; "
                       "readlink /proc/$$/fd/1 >pipe")
    device.connect()
    try:
        result = office.result(office.send())
        device.stop()
        device.start()
    finally:
        (device.folder / "go").touch()
    assert (result["status"], result["output"]) == ("done", "restarted\n")
    for name in ["plain", "nohup", "setsid"]:
        device.wait_for_file(name)
    wait_until(lambda: device.read("pipe").strip() not in standard_inputs(), "the reader's end")


def test_a_handler_that_exits_during_a_slow_sync_is_done_once(device, office):
    device.add_handler("default", f"echo ran >>runs; {device.tarry[0]} send x >/dev/null 2>&1 & "
                       "until [ -s trace ]; do sleep 0.05; done", timeout="2s", retry_delay=0)
    device.connect()
    with slow_spool_sync(device, 3):
        result = office.result(office.send())
    assert (result["status"], result["attempts"], device.read("runs")) == ("done", 1, "ran\n")


@pytest.mark.parametrize("calls, error, keys, status", [
    ("?fork,clone", "EAGAIN", {"once": "yes"}, "done"),
    ("?fork,clone", "ENOMEM", {"detach": "yes"}, "started"),
    ("pipe2", "EMFILE", {"once": "yes"}, "done"),
    ("memfd_create", "ENFILE", {"retries": 0}, "done"),
])
def test_a_command_waits_while_no_process_can_be_made(device, office, calls, error, keys, status):
    device.add_handler("default", "echo $TARRY_ATTEMPT $(cat) >>runs", **keys)
    device.connect()
    with failing(device, calls, error):
        sent = office.send(b"body")
        wait_until(lambda: device.read("trace").count("INJECTED") >= 2, "a second try")
        assert device.status()["commands"]["waiting"] == 1 and not office.answers()
    result = office.result(sent)
    assert (result["status"], result["attempts"]) == (status, 1)
    assert device.wait_for_file("runs") == "1 body\n"
    assert device.log.count("cannot start a process") == 1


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


def test_jitter_parts_commands_that_have_failed_together(device, office):
    device.add_handler("default", "false", retry_delay="100h", retry_max_delay="10h",
                       retry_jitter="50%")
    device.connect()
    start_ms = now_ms()
    for _ in range(20):
        office.send()
    wait_until(lambda: device.log.count("attempt 1") == 20, "their first attempts")
    hours = [(each["due_ms"] - start_ms) / HOUR_MS for each in device.list()]
    assert 5 <= min(hours) < max(hours) - 1 and max(hours) < 10.1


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
