"""send --command --wait and cancel --remote --wait, from an office that has no agent."""

import pytest

from features import needing
from operating import finish, report
from waiting import wait_until

BLOCK = "echo >started; until [ -e go ]; do sleep 0.05; done"


def test_the_exit_code_tells_success_from_failure_and_from_a_timeout(device, operator):
    device.add_handler("default", "cat; printf '\\n\\033[2J'", allow=operator.user)
    device.add_handler("broken", "echo no valve; exit 7", retries=0)
    device.add_handler("reboot", "true", detach="yes")
    device.connect()
    name = device.id
    assert operator.command(name, "40%") == (0, [f"{name}: done", "  | 40%", r"  | \x1b[2J"])
    assert operator.command(name, "--type", "reboot", "") == (0, [f"{name}: started"])
    assert operator.command(name, "--type", "broken", "") == (
        1, [f"{name}: failed: exit status 7", "  | no valve"])
    assert operator.command(name, "--type", "typo", "") == (
        1, [f"{name}: refused: no [command] section has its type"])
    device.stop()
    assert operator.command(name, "", wait="3s") == (75, [])
    assert not operator.shell.state.exists()


def test_a_hold_prints_its_receipt_and_a_result_that_is_due_in_time(device, operator):
    device.add_handler("default", "true")
    device.connect()
    name = device.id
    assert operator.command(name, "--hold", "-d", "1s", "") == (
        0, [f"{name}: held", f"{name}: done"])
    assert operator.command(name, "--hold", "-d", "2h", "", wait="1h") == (0, [f"{name}: held"])
    [answer] = operator.rows("send", "--command", "-k", name, "-d", "300ms", "--id", "late",
                             "--wait", "50s", "")
    assert answer.pop("time_ms") and answer == {
        "device": name, "id": "late", "type": "default", "status": "done", "exit": 0, "attempts": 1,
        "output": "", "reason": None, "duplicate": False}
    assert device.status()["commands"]["refused"] == 0


def test_many_callers_wait_at_once_and_each_gets_its_own_result(device, operator):
    device.add_handler("default", "cat")
    device.connect()
    callers = [operator.start_command(device.id, str(number)) for number in range(20)]
    for number, caller in enumerate(callers):
        code, lines = finish(caller)
        assert (code, lines[1:]) == (0, [f"{device.id}: done", f"  | {number}"])


def test_an_id_that_is_sent_again_gets_the_one_result(device, operator):
    device.add_handler("default", f"echo run >>runs; {BLOCK}; echo open")
    device.connect()
    first = operator.start_command(device.id, "--id", "valve-1", "")
    device.wait_for_file("started")
    second = operator.start_command(device.id, "--id", "valve-1", "")
    second.stdout.readline()
    assert "held: a command with this id is already on the device" in second.stdout.readline()
    (device.folder / "go").touch()
    assert finish(second) == (0, [f"{device.id}: done", "  | open"]) and finish(first)[0] == 0
    assert operator.command(device.id, "--id", "valve-1", "") == (
        0, [f"{device.id}: done: a command with this id has already ended"])
    assert device.read("runs") == "run\n"


def test_an_answer_that_comes_while_the_office_is_cut_off_is_not_missed(backend, device, operator,
                                                                        make_proxy):
    device.add_handler("default", BLOCK)
    device.connect()
    link = make_proxy(backend.broker.tls_port)
    backend.adopt(operator.shell, login=operator.login, port=link.port)
    caller = operator.start_command(device.id, "")
    caller.stdout.readline()
    link.refuse()
    (device.folder / "go").touch()
    device.wait_for(confirmed=1)
    link.listen()
    assert finish(caller) == (0, [f"{device.id}: done"])


def test_an_answer_counts_for_the_device_whose_key_it_has(backend, device, operator):
    device.add_handler("default", "true")
    device.succeed("setup")
    commands = backend.subscribe(device.id, exchange="commands")
    caller = operator.start_command(device.id, "--id", "valve-1", "")
    correlation_id = commands.wait(1)[0].properties.correlation_id
    report(backend, "other.result", {"id": "valve-1", "status": "failed"}, "tarry-result",
           app_id=device.id, correlation_id=correlation_id)
    device.start()
    assert finish(caller) == (1, ["valve-1", "other: failed", f"{device.id}: done"])


@pytest.mark.parametrize("arguments", [
    ["send", "--command", ""], ["send", "--command", "-d", "1h", ""],
    ["cancel", "--remote", "valve-1"], ["push", "--reset"]])
def test_a_key_that_reaches_no_device_is_reported(operator, arguments):
    complaint = operator.shell.fail(67, *arguments, "-k", "pmup-7", "--wait", "1h")
    assert "no device takes commands with the key 'pmup-7'" in complaint


def test_it_works_where_only_an_agent_has_declared(bare_backend, pioneer, make_device):
    shell = bare_backend.adopt(make_device().use_small_ladders())
    pioneer.use_small_ladders().add_handler("default", "true")
    pioneer.connect()
    wait_until(lambda: f"commands.{pioneer.id}:cancels" in bare_backend.queues(), "the queues")
    arguments = ["send", "--command", "--wait", "50s", "", "-k"]
    assert shell.succeed(*arguments, pioneer.id).endswith(f"{pioneer.id}: done\n")
    assert "no device takes" in shell.fail(67, *arguments, "pmup-7")
    assert "have an administrator run tarry setup" in shell.fail(69, "fleet")


def test_a_cancel_waits_for_its_answer(device, operator):
    device.add_handler("default", "true")
    device.connect()
    name = device.id

    def cancel(command_id):
        return finish(operator.start("cancel", "--remote", "-k", name, "--wait", "50s", command_id))
    operator.command(name, "--hold", "-d", "1h", "--id", "held", "")
    operator.command(name, "--id", "over", "")
    assert cancel("held") == (0, [f"{name}: cancelled"])
    assert cancel("held") == (0, [f"{name}: too-late: it was cancelled already"])
    assert cancel("over") == (1, [f"{name}: too-late"])
    assert cancel("to-come") == (0, [f"{name}: remembered"])


def test_an_answer_that_says_less_than_it_seems_to_gets_a_note(device, operator):
    device.add_handler("default", BLOCK)
    device.connect()

    def note(*arguments):
        result = operator.shell.run(*arguments, "-k", device.id)
        assert result.returncode == 0
        return result.stderr
    hold = ["send", "--command", "--hold", "--id", "valve-1", ""]
    assert "its result has not come in time" in note(*hold, "-d", "1s", "--wait", "10s")
    assert "keeps the first body and time" in note(*hold, "-d", "1h", "--wait", "50s")
    assert "check the id" in note("cancel", "--remote", "--wait", "50s", "vlave-1")
    (device.folder / "go").touch()


def test_it_waits_over_a_slow_link(backend, device, operator, make_slow_link):
    device.add_handler("default", "wc -c")
    device.connect()
    link = make_slow_link(backend.broker.tls_port)
    backend.adopt(operator.shell, login=operator.login, port=link.port)
    assert operator.command(device.id, "x" * 4000, wait="5m") == (
        0, [f"{device.id}: done", "  | 4000"])


@pytest.mark.parametrize("arguments, cause", [
    (["send", "--wait", "5s", "x"], "--wait goes with --command"),
    (["send", "--command", "--wait", "5s", "--lines"], "cannot go with --lines"),
    (["send", "--command", "--wait", "5", "x"], "a bare number is milliseconds"),
    (["send", "--command", "--devices", "list", "x"], "go with --wait"),
    (["cancel", "--wait", "5s", "x"], "go with --remote"),
    (["setup", "--operator", "office"], "--print"),
    (["fleet", "-k", "north"], "--key goes with --devices"),
])
def test_flags_that_do_not_go_together_are_refused(offline, arguments, cause):
    assert cause in offline.fail(64, *arguments)


@pytest.mark.parametrize("arguments, warning", [
    (["send", "--command", "--at", "2025-01-01T00:00:00Z", "x"], "in the past"),
    (["cancel", "--remote", "--command", "valve-1"], "with no --key"),
    needing("OFFICE", ["send", "--command", "-k", "pump-7", "x"], "--wait sends with no agent"),
    (["cancel", "--remote", "-k", "pump-7", "valve-1"], "--wait sends with no agent"),
])
def test_a_likely_slip_gets_a_warning(offline, arguments, warning):
    result = offline.run(*arguments)
    assert result.returncode == 0 and "warning" in result.stderr and warning in result.stderr
