"""Schedules with a command. tests/unit/test_recurring.c has the power cuts."""

import time

import pytest

from waiting import HOUR_S, wait_until

RECORD = 'echo "$TARRY_ID $(cat)" >>runs'


def morning_s(day):
    """06:00 UTC, so many days from now."""
    return (int(time.time()) // 86400 + day) * 86400 + 6 * HOUR_S


def id_of(due_s):
    return time.strftime("morning@%Y-%m-%dT%H:%M:%SZ", time.gmtime(due_s))


@pytest.fixture
def start_at(device, set_clock):
    device.add_handler("open-valve", RECORD, allow="office")
    device.configure("schedule morning", at="06:00", command="open-valve", body="40%",
                     catch_up="2h")

    def start(time_s):
        if device.agent:
            device.kill()
        set_clock(time_s - int(time.time()))
        device.start()
        wait_until(lambda: device.status()["schedules"]["morning"]["next_in_ms"], "the next run")
    return start


def test_it_runs_offline_and_once_across_restarts(device, office, link, start_at):
    link.refuse()
    due_s = morning_s(2)
    start_at(due_s - HOUR_S)
    start_at(due_s - 2)
    device.wait_for_commands(done=1)
    for time_s in due_s + 5, due_s - 1, due_s + HOUR_S:
        start_at(time_s)
    link.listen()
    assert office.result(id_of(due_s))["status"] == "done"
    assert device.read("runs") == f"{id_of(due_s)} 40%\n"


def test_a_time_is_caught_up_or_else_reported_as_missed(device, office, operator, start_at):
    start_at(morning_s(2) - HOUR_S)
    start_at(morning_s(2) + HOUR_S)
    assert office.result(id_of(morning_s(2)))["status"] == "done"
    start_at(morning_s(4) + 3 * HOUR_S)
    office.result(id_of(morning_s(4)))
    assert [(row["id"], row["status"]) for row in operator.rows("results", "-k", device.id)] == [
        (id_of(morning_s(2)), "done"), (id_of(morning_s(3)), "missed"),
        (id_of(morning_s(4)), "missed")]
    assert device.read("runs").count("\n") == 1
    status = device.status()
    assert status["schedules"]["morning"]["missed"] == status["commands"]["missed"] == 2


def test_one_due_time_can_be_cancelled_ahead(device, office, operator, start_at):
    device.configure("command open-valve", allow=operator.user)
    device.succeed("setup")
    start_at(morning_s(2) - HOUR_S)
    skipped = id_of(morning_s(2))
    assert operator.shell.succeed("cancel", "--remote", "-k", device.id, "--wait", "50s",
                                  skipped) == f"{device.id}: remembered\n"
    start_at(morning_s(2) + 60)
    assert office.result(skipped)["status"] == "cancelled" and not device.read("runs")


def test_a_sender_outside_allow_cannot_keep_it_from_running(device, office, start_at):
    device.add_handler("ping", "true")
    device.succeed("setup")
    start_at(morning_s(2) - HOUR_S)
    target = id_of(morning_s(2))
    office.send(type="ping", id=target)
    office.cancel(target)
    wait_until(lambda: office.statuses(target) == ["refused"] * 2, "both refusals")
    start_at(morning_s(2) + 60)
    office.wait_for(target, "done")


def test_a_time_that_a_wrong_clock_has_missed_still_runs_when_it_comes(device, start_at):
    start_at(morning_s(2) - HOUR_S)
    start_at(morning_s(6) - HOUR_S)
    device.wait_for_commands(missed=4)
    start_at(morning_s(2) - 2)
    assert device.wait_for_file("runs") == f"{id_of(morning_s(2))} 40%\n"


def test_a_run_that_was_cut_off_for_too_long_is_interrupted(device, office, start_at):
    device.add_handler("open-valve", "echo >started; exec sleep 99")
    start_at(morning_s(2) - HOUR_S)
    start_at(morning_s(2) + 60)
    device.wait_for_file("started")
    start_at(morning_s(2) + 3 * HOUR_S)
    result = office.result(id_of(morning_s(2)))
    assert (result["status"], result["attempts"]) == ("interrupted", 1)


def test_an_interval_goes_by_the_clock_and_has_its_retries(device, office):
    device.add_handler("flaky", "[ $TARRY_ATTEMPT = 2 ]", retry_delay="10ms")
    device.configure("schedule tick", every="2s", command="flaky")
    device.succeed("check")
    device.start()
    wait_until(lambda: len(office.answers()) >= 2, "two results")
    for answer in office.answers():
        assert (int(answer["id"][-2]) % 2, answer["status"], answer["attempts"]) == (0, "done", 2)


def test_a_body_arrives_as_it_was_typed(device):
    bodies = {
        '{"say": "a \\" ; b #c", "to": [1, "x"] }  ; JSON':
            '{"say": "a \\" ; b #c", "to": [1, "x"] }',
        "'5\" pipe'": '5" pipe', '"half open"': "half open", "40% # or \"more": "40%", "": ""}
    device.add_handler("keep", 'cat >part && mv part "${TARRY_ID%@*}"')
    for number, typed in enumerate(bodies):
        device.configure(f"schedule {number}", every="1s", command="keep", body=typed)
    device.start()
    files = [device.folder / str(number) for number in range(len(bodies))]
    wait_until(lambda: all(file.exists() for file in files), "a run of each")
    assert [file.read_text() for file in files] == list(bodies.values())


def test_a_push_may_schedule_only_what_its_sender_may_command(managed, manager, office):
    managed.add_handler("open-valve", RECORD, allow="office")
    managed.add_handler("wipe", RECORD, allow="root")
    managed.connect()
    settings = "[schedule tick]\nevery = 1s\nbody = 55%\ncommand = "
    assert "may schedule wipe only if" in manager.push(managed.id, settings=settings + "wipe")
    assert manager.push(managed.id, settings=settings + "open-valve") == "applied"
    assert managed.wait_for_file("runs").splitlines()[0].endswith("Z 55%")


@pytest.mark.parametrize("keys, cause", [
    ({"command": "typo"}, "no [command] section"), ({"every": "1500ms"}, "whole seconds"),
    ({"exec": "true"}, "exactly one of"),
    ({"spread": "1m"}, "takes only body, catch_up and expire"),
    ({"catch_up": "2"}, "give them a unit"), ({"body": '5" pipe ; wide'}, '" is not closed'),
    ({"command": None, "exec": "true", "catch_up": "1h"}, "go with command"),
])
def test_a_schedule_that_cannot_work_is_refused(offline, keys, cause):
    offline.add_handler("open-valve", "true")
    offline.configure("schedule morning", **{"every": "1h", "command": "open-valve", **keys})
    assert cause in offline.fail(78, "run")
