import contextlib
import json
import os
import time
from pathlib import Path

import pytest

from call_faults import failing, slow_spool_sync
from waiting import wait_until

pytestmark = pytest.mark.feature("SCHEDULES")


def counts(device, name):
    return device.status()["schedules"][name]


def test_a_file_and_a_program_are_sampled_with_their_settings(device, telemetry):
    (device.folder / "temp").write_text("45000\n")
    device.configure("schedule temp", every="300ms", file="temp")
    device.configure("schedule frame", every="1h", key="<id>.camera", delay="1s", spread="1s",
                     expire="1h", content_type="image/jpeg", priority="High",
                     exec=r"""sh -c 'echo noise >&2; printf "\000\377\n"'""")
    device.start()
    frame = wait_until(lambda: [each for each in telemetry.arrivals if "camera" in each.key],
                       "the frame")[0]
    assert (frame.body, frame.properties.content_type) == (b"\0\xff\n", "image/jpeg")
    assert 1000 <= frame.headers["tarry-due"] - frame.headers["tarry-accepted"] < 2000
    assert frame.headers["tarry-deadline"] == frame.headers["tarry-due"] + 3_600_000
    assert frame.at_ms >= frame.headers["tarry-due"]
    assert {(each.key, each.body) for each in telemetry.wait(4) if each is not frame} == {
        (f"{device.id}.temp", b"45000\n")}


def test_bad_sensors_are_counted_logged_once_and_hold_up_nothing(offline):
    os.mkfifo(offline.folder / "stuck")
    (offline.folder / "empty").touch()
    offline.configure("spool", max_message="64K")
    offline.configure("schedule stuck", every="100ms", file="stuck", timeout="1h")
    offline.configure("schedule good", every="100ms", exec="echo 1")
    offline.configure("schedule quiet", every="100ms", exec="true")
    faults = {
        "deaf": ("it timed out", {"exec": "sh -c 'trap \"\" TERM; sleep 99'", "timeout": "200ms"}),
        "gone": ("gone: No such file or directory", {"file": "gone"}),
        "blank": ("the file is empty", {"file": "empty"}),
        "flood": ("larger than max_message", {"file": "/dev/zero"}),
        "broken": ("exit status 3: \x1b",
                   {"exec": r"""sh -c 'echo 1; printf "\033" >&2; exit 3'"""}),
    }
    for name, (_, keys) in faults.items():
        offline.configure(f"schedule {name}", every="100ms", **keys)
    offline.start()
    wait_until(lambda: all(counts(offline, name)["failed"] > 1 for name in faults), "failures")
    schedules = offline.status()["schedules"]
    for name, (cause, _) in faults.items():
        assert cause in schedules[name]["error"] and schedules[name]["sent"] == 0
        assert offline.log.count(f"schedule {name}:") == 1
    assert schedules["stuck"]["missed"] > 1 and schedules["good"]["sent"] > 1
    assert (schedules["quiet"]["sent"], schedules["quiet"]["failed"]) == (0, 0)
    assert "\x1b" not in offline.log + offline.succeed("status")
    (offline.folder / "gone").write_text("back")
    offline.wait_for_log("schedule gone: it works again")


def test_a_stuck_read_keeps_nothing_of_the_agents_open(offline):
    os.mkfifo(offline.folder / "stuck")
    offline.configure("schedule stuck", every="1h", file="stuck")
    offline.start()
    pid = offline.agent.pid

    def descriptor_counts():
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        with contextlib.suppress(FileNotFoundError):
            return [len(os.listdir(f"/proc/{child}/fd")) for child in children]
    wait_until(lambda: descriptor_counts() == [3], "a reader with only its standard streams")


def test_a_slow_sync_costs_no_reading(device, telemetry):
    """One program exits during the sync. The other fills its pipe, and has to wait for it."""
    await_sync = "until [ -s trace ]; do sleep 0.05; done"
    device.connect(cwd=device.folder)
    with slow_spool_sync(device, 3):
        for name, script in {
            "small": f"{device.tarry[0]} send x >/dev/null 2>&1 & {await_sync}; echo 1",
            "large": f"{await_sync}; head -c 300000 /dev/zero",
        }.items():
            device.configure(f"schedule {name}", every="1h", timeout="2s", exec=f"sh -c '{script}'")
        device.reload()
        arrivals = telemetry.wait(4)
    assert {b"1\n", bytes(300000)} < {each.body for each in arrivals}


def test_a_run_that_gets_no_process_fails_and_the_next_one_works(offline):
    offline.configure("schedule x", every="100ms", exec="echo 1")
    offline.start()
    with failing(offline, "?fork,clone", "EAGAIN"):
        offline.wait_for_log("schedule x: cannot start a process: Resource temporarily")
    offline.wait_for_log("schedule x: it works again")


def test_a_sensor_is_an_ordinary_script(device, telemetry):
    scripts = {
        "bare": "echo noise >/dev/stderr; cat /dev/stdin; echo $SHELL >/dev/stdout",
        "filtered": "exec bash -c 'exec > >(tac); echo 1; echo 2'",
        "parent": "(until [ -e go ]; do sleep 0.05; done; echo a; echo b >&2; echo c >alive) & "
                  "echo started",
        "wordy": "seq 3000 >&2; echo the bus is stuck >&2; exit 1",
    }
    for name, script in scripts.items():
        (device.folder / name).write_text(script)
        (device.folder / name).chmod(0o755)
        device.configure(f"schedule {name}", every="1h", exec=device.folder / name)
    device.start(cwd=device.folder)
    try:
        bodies = {each.body for each in telemetry.wait(3)}
    finally:
        (device.folder / "go").touch()
    assert bodies == {b"/bin/sh\n", b"2\n1\n", b"started\n"}
    device.wait_for_file("alive")
    device.wait_for_log("schedule wordy: exit status 1: .*the bus is stuck")


def test_a_sensor_has_neither_the_agents_terminal_nor_the_port_that_it_opens(device, telemetry):
    descriptors = [*os.openpty(), *os.openpty()]
    terminal, port = (os.ttyname(each) for each in descriptors[1::2])
    # The seventh field is the number of the controlling terminal.
    device.configure("schedule x", every="1h",
                     exec=f"""sh -c 'exec <{port}; cut -d " " -f 7 /proc/$$/stat'""")
    try:
        device.start(wrapper=["sh", "-c", f'exec "$@" <{terminal}', "sh"], start_new_session=True)
        assert Path(f"/proc/{device.agent.pid}/stat").read_text().split()[6] != "0"
        assert telemetry.wait(1)[0].body == b"0\n"
        device.stop()
    finally:
        for each in descriptors:
            os.close(each)


def test_a_time_of_day_waits_for_the_clock_and_follows_its_zone(device, telemetry, set_clock):
    set_clock(synchronised=False)
    device.configure("schedule daily", at="06:00", zone="Asia/Kolkata", exec="echo morning")
    device.start()
    assert "once the clock is trusted" in device.succeed("status")
    due_s = (int(time.time()) // 86400 + 1) * 86400 + 1800
    set_clock(due_s - int(time.time()) - 5)
    [arrival] = telemetry.wait(1)
    assert 0 <= arrival.headers["tarry-accepted"] - due_s * 1000 < 60_000
    assert counts(device, "daily")["next_in_ms"] > 23 * 3_600_000


def test_a_time_of_day_that_passes_while_the_agent_is_down_is_missed(device, set_clock):
    today = int(time.time()) // 86400
    device.configure("schedule daily", at="06:00", exec="echo morning")
    for day, hour, missed_count in (2, 5, 0), (2, 7, 1), (2, 8, 0), (5, 7, 3):
        set_clock((today + day) * 86400 + hour * 3600 - int(time.time()))
        device.start()
        wait_until(lambda: counts(device, "daily")["next_in_ms"], "the next run to be known")
        assert (counts(device, "daily")["missed"], counts(device, "daily")["sent"]) == (
            missed_count, 0)
        device.kill()
    assert device.log.count("schedule daily: it has missed its run at") == 2


def test_an_aligned_schedule_runs_by_the_clock_and_not_at_the_start(device, telemetry, set_clock):
    set_clock(synchronised=False)
    device.configure("schedule x", every="6h", align="yes", offset="2s", zone="Asia/Kolkata",
                     exec="echo 1")
    device.start()
    due_s = (int(time.time()) // 86400 + 1) * 86400 + 1800 + 2
    set_clock(due_s - int(time.time()) - 5)
    [arrival] = telemetry.wait(1)
    assert 0 <= arrival.headers["tarry-accepted"] - due_s * 1000 < 60_000


def test_the_exit_codes_of_success_are_a_setting(offline):
    for code in 0, 1, 2:
        offline.configure(f"schedule {code}", every="1h", success="0, 1",
                          exec=f"sh -c 'echo 5; exit {code}'")
    offline.start()
    offline.wait_for_log("schedule 2: exit status 2")
    offline.wait_for(pending=2)
    assert [counts(offline, code)["sent"] for code in "012"] == [1, 1, 0]


def test_a_reload_keeps_rhythms_and_counts(offline):
    offline.configure("schedule kept", every="1h", exec="echo 1")
    offline.configure("schedule removed", every="1h", exec="sleep 99")
    offline.start()
    offline.wait_for(pending=1)
    del offline.sections["schedule removed"]
    offline.configure("schedule added", every="1h", exec="echo 2")
    offline.reload()
    offline.wait_for(pending=2)
    assert {name: each["sent"] for name, each in offline.status()["schedules"].items()} == {
        "kept": 1, "added": 1}


def test_a_health_message_has_the_figures_of_status(device, telemetry):
    device.configure("schedule health", every="1h", status="yes")
    device.start()
    [arrival] = telemetry.wait(1)
    assert (arrival.key, arrival.properties.type) == (f"{device.id}.health", "tarry-health")
    assert json.loads(arrival.body).keys() == device.status().keys()
    assert arrival.properties.content_type == "application/json"


@pytest.mark.parametrize("keys, cause", [
    ({"file": "x"}, "[schedule x] needs either every or at"),
    ({"every": "1s", "at": "06:00", "file": "x"}, "needs either every or at"),
    ({"every": "1s", "file": "x", "exec": "x"}, "exactly one of file, exec and status"),
    ({"every": "60", "file": "x"}, "a bare number is milliseconds"),
    ({"at": "6pm", "file": "x"}, "times of day like 06:00"),
    ({"at": "06:00", "zone": "Berlin", "file": "x"}, "like Europe/Berlin"),
    ({"every": "1s", "file": "x", "delay": "3650d", "spread": "1s"}, "longer than 3650d"),
    ({"evry": "1s"}, "the nearest is 'every'"),
])
def test_a_bad_schedule_is_refused_by_its_line(offline, keys, cause):
    offline.configure("schedule x", **keys)
    complaint = offline.fail(78, "run")
    assert cause in complaint and "tarry.conf:" in complaint and not offline.state.exists()


def test_printed_permissions_cover_a_schedules_key(offline):
    offline.configure("schedule x", every="1s", file="x", key="weather.<id>")
    (offline.folder / "devices").write_text("a\nb\n")
    printed = json.loads(
        offline.succeed("setup", "--print", "--devices", "devices", cwd=offline.folder))
    assert [each["write"].split("|")[-1] for each in printed["topic_permissions"]] == [
        r"^weather\.a$", r"^weather\.b$"]
