"""tarry push: what is applied, and how a device comes back from what is not."""

import secrets

import pytest

from certificates import issue
from device import check_verdicts
from manager import USER, health_reports, push_body, wait_for_trial
from office import Office
from waiting import HOUR_MS, now_ms, wait_until

FASTER = "[schedule load]\nevery = 100ms\n"


def with_sensor(device):
    (device.folder / "load").write_text("0.5")
    device.configure("schedule load", every="1h", file="load")
    return device


def runs_fast(device):
    return device.status()["schedules"]["load"]["next_in_ms"] <= 100


def broker_section(**keys):
    return "[broker]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())


def test_settings_are_applied_named_kept_and_reset(managed, manager, telemetry):
    with_sensor(managed).configure("schedule health", every="300ms", status="yes")
    local_file = managed.config.read_bytes()
    managed.connect()
    assert manager.push(managed.id, "--id", "fast-1", settings=FASTER) == "applied"
    assert runs_fast(managed)
    wait_until(lambda: health_reports(telemetry)[-1]["pushed"]["settings"] == "fast-1", "health")
    assert "pushed settings" in managed.succeed("check")

    managed.kill()
    managed.connect()
    managed.succeed("reload")
    assert runs_fast(managed) and "fast-1" in managed.succeed("status")
    assert manager.push(managed.id, "--reset") == "applied"
    assert not runs_fast(managed) and set(managed.status()["pushed"].values()) == {None}
    assert managed.config.read_bytes() == local_file


def test_a_push_replaces_the_last_and_can_empty_a_key_or_stop_a_schedule(managed, manager):
    with_sensor(managed).configure("spool", max_size="1M")
    managed.connect()
    assert manager.push(managed.id, settings="[spool]\nmax_size =\n" + FASTER) == "applied"
    assert managed.status()["spool"]["max_bytes"] == 64 << 20
    assert manager.push(managed.id, settings="[schedule load]\nenabled = no\n") == "applied"
    status = managed.status()
    assert (status["schedules"], status["spool"]["max_bytes"]) == ({}, 1 << 20)


def test_senders_follow_a_pushed_limit(managed, manager):
    managed.configure("spool", max_message="10K")
    managed.connect()
    managed.fail(65, "send", stdin=bytes(20_000))
    assert manager.push(managed.id, settings="[spool]\nmax_message = 30K\n") == "applied"
    managed.send(stdin=bytes(20_000))
    managed.stop()
    managed.send(stdin=bytes(20_000))


def test_what_was_pushed_is_not_laid_over_another_configuration(backend, managed, manager):
    administrator = managed.folder / "admin.conf"
    administrator.write_text(managed.config.read_text())
    backend.add_user(managed.id, "old")
    backend.adopt(managed, login=f"{managed.id}:old@").connect()
    backend.add_user(managed.id, "new")
    assert manager.push(managed.id, password_file="new") == "applied"
    assert "pushed" not in managed.succeed("check", "-c", administrator)


def test_each_member_of_a_group_answers(backend, manager, make_device):
    group = secrets.token_hex(4)
    members = [backend.adopt(make_device()) for _ in range(2)]
    for member, user in zip(members, [USER, "someone-else"]):
        with_sensor(member).configure("agent", managed_by=user)
        member.configure("commands", keys=f"<id> {group}")
        member.connect()
    result = manager.shell.run("push", "-k", group, "--wait", "15s",
                               *manager.flags({"settings": FASTER}))
    assert set(result.stdout.splitlines()[1:]) == {
        f"{members[0].id}: applied", f"{members[1].id}: refused: its user_id is not in managed_by"}
    assert result.returncode == 1 and [runs_fast(member) for member in members] == [True, False]


def test_no_answer_is_told_from_a_failure(managed, manager):
    managed.succeed("setup")
    result = manager.shell.run("push", "-k", managed.id, "--reset", "--wait", "5s")
    assert result.returncode == 75 and "no answer has come in time" in result.stderr


@pytest.mark.parametrize("fault", ["password", "ca", "url", "queue", "exchange"])
def test_a_bad_push_is_rolled_back_and_the_backlog_stays_whole(backend, managed, manager, office,
                                                               telemetry, tmp_path, fault):
    # This login may publish to the same exchange, so a trial could drain the backlog through it.
    backend.add_user(f"{managed.id}-deaf", read="^$")
    parts, cause = {
        "password": ({"password_file": "wrong"}, "ACCESS_REFUSED"),
        "ca": ({"ca": issue(tmp_path, "other", is_ca=True).cert_file}, "not trusted"),
        "url": ({"settings": broker_section(url=backend.url(port=1))}, "Connection refused"),
        "queue": ({"settings": broker_section(url=backend.url(f"{managed.id}-deaf:secret@"),
                                              declare="no")}, "cannot take commands"),
        "exchange": ({"settings": "[publish]\nexchange = telemtry"}, "no exchange 'telemtry"),
    }[fault]
    managed.configure("agent", trial="5s")
    managed.connect()
    push_id = manager.send(managed.id, **parts)
    wait_for_trial(managed, push_id)
    sent = managed.send_lines(range(50), "--priority", "high")
    wait_until(lambda: set(telemetry.ids) & set(sent), "the backlog")
    assert managed.status()["pushed"]["trial"] is None

    result = office.result(push_id)
    assert result["status"] == "rolled-back" and cause in result["reason"]
    telemetry.wait_for_ids(sent)
    assert [id for id in telemetry.ids if id in sent] == sent
    assert [row["state"] for row in managed.list() if row["id"] == push_id] == ["rolled-back"]


def test_a_forbidden_key_ends_the_trial_at_once(backend, managed, manager):
    backend.add_user(managed.id)
    backend.broker.api("PUT", "topic-permissions", backend.vhost, managed.id,
                       exchange="telemetry.delay.in", write=f"^{managed.id}", read=".*")
    backend.adopt(with_sensor(managed), login=f"{managed.id}:secret@")
    managed.configure("agent", trial="1h")
    managed.connect()
    answer = manager.push(managed.id, settings="[schedule load]\nkey = elsewhere\n")
    assert answer.startswith("rolled-back: the schedule load:") and "'elsewhere'" in answer


@pytest.mark.parametrize("event", ["kill", "stop", "reload"])
def test_whatever_interrupts_a_trial_rolls_it_back(backend, managed, manager, office, event):
    managed.configure("agent", trial="1h")
    managed.connect()
    push_id = manager.send(managed.id, settings=broker_section(url=backend.url(port=1)))
    wait_for_trial(managed, push_id)
    getattr(managed, event)()
    if not managed.agent:
        managed.start()
    result = office.result(push_id)
    assert result["status"] == "rolled-back" and "during the trial" in result["reason"]


def test_commands_run_during_a_trial_and_the_next_push_waits(backend, managed, manager, office):
    with_sensor(managed).add_handler("default", "date +%s >ran")
    managed.configure("agent", trial="1h")
    managed.connect()
    office.wait_for(office.hold(6000), "held")
    bad = manager.send(managed.id, "--hold", "-d", "3s",
                       settings=broker_section(url=backend.url(port=1)))
    good = manager.send(managed.id, "--hold", "-d", "3s", settings=FASTER)
    wait_for_trial(managed, bad)
    managed.wait_for_file("ran")
    assert managed.status()["pushed"]["trial"] == bad
    managed.reload()
    assert office.result(good)["status"] == "applied" and runs_fast(managed)


def test_a_trial_opens_a_metered_link_at_once(managed, manager, office):
    with_sensor(managed).configure("publish", upload_interval="6h")
    managed.connect()
    push_id = manager.send(managed.id, "--hold", "-d", "12s", settings=FASTER)
    office.wait_for(push_id, "held")
    managed.wait_for_log("closed until the next upload")
    assert office.result(push_id)["status"] == "applied"
    managed.wait_for_log("applied(?s:.*)closed until the next upload")


def test_an_older_push_never_undoes_a_newer_one(backend, managed, manager, office):
    with_sensor(managed).connect()

    def answer(made_ms, **parts):
        result = office.result(office.send(push_body(made_ms, **parts), type="tarry-push",
                                           user_id=USER, login=f"{USER}:secret@"))
        return f"{result['status']}: {result['reason']}"

    made_ms = now_ms()
    assert answer(made_ms, settings=FASTER) == "applied: None"
    managed.kill()
    managed.connect()
    assert "refused: a newer push" in answer(made_ms - 1, settings="")
    assert "refused: the device has already taken" in answer(made_ms, settings="")
    assert "ahead of the device's clock" in answer(made_ms + 2 * HOUR_MS, settings="")
    assert runs_fast(managed)
    # It undoes nothing.
    assert answer(made_ms - 1, ca=backend.broker.ca.cert_file.read_text()) == "applied: None"

    assert manager.push(managed.id, "--id", "back", "--reset") == "applied"
    assert "refused: a newer push" in answer(made_ms + 1, settings=FASTER)
    assert manager.push(managed.id, "--id", "back", settings=FASTER).startswith("ignored: ")
    assert not runs_fast(managed)


def test_a_delayed_push_is_not_early(managed, manager, office):
    managed.connect()
    before_ms = now_ms()
    assert office.result(manager.send(managed.id, "-d", "2s", "--reset"))["status"] == "applied"
    assert now_ms() >= before_ms + 2000


def test_a_password_that_was_rolled_back_is_used_once_the_broker_wants_it(backend, managed, manager,
                                                                          office, link):
    backend.add_user(managed.id, "old")
    backend.adopt(managed, login=f"{managed.id}:old@", port=link.port).connect()
    push_id = manager.send(managed.id, "--hold", "-d", "3s", password_file="new\r\n")
    office.wait_for(push_id, "held")
    link.refuse()
    backend.add_user(managed.id, "new")
    wait_for_trial(managed, push_id)
    managed.kill()
    link.listen()
    managed.start()
    assert office.result(push_id)["status"] == "rolled-back"
    wait_until(lambda: managed.status()["pushed"]["password"] == push_id, "the spare's turn")
    managed.wait_for(connected=True)
    assert check_verdicts(managed.succeed("check"))["login"] == "ok"


def test_a_wrong_password_does_not_pass_its_trial_with_a_spare(backend, managed, manager):
    backend.add_user(managed.id, "old")
    backend.adopt(managed, login=f"{managed.id}:old@").configure("agent", trial="3s")
    managed.connect()
    assert manager.push(managed.id, "--spare", password_file="new").startswith("applied")
    managed.wait_for(connected=True)
    backend.add_user(managed.id, "new")
    assert "only a spare password works" in managed.succeed("check")
    assert manager.push(managed.id, password_file="mistyped").startswith("rolled-back")


def test_a_second_spare_does_not_displace_one_that_the_broker_has(backend, managed, manager):
    backend.add_user(managed.id, "old")
    backend.adopt(managed, login=f"{managed.id}:old@").connect()
    for password in ["first", "second", "third"]:
        assert manager.push(managed.id, "--spare", password_file=password).startswith("applied")
        managed.wait_for(connected=True, pending=0)
        backend.add_user(managed.id, password)


def test_a_push_can_undo_a_trial_that_is_too_short_for_the_link(managed, manager, link):
    managed.connect()
    assert manager.push(managed.id, settings="[agent]\ntrial = 1s") == "applied"
    link.latency_s = 0.15
    assert manager.push(managed.id, "--reset") == "applied"


def test_a_push_survives_a_firmware_that_changes_the_file(managed, manager):
    with_sensor(managed).configure("schedule old", every="1h", file="load")
    managed.connect()
    settings = FASTER + "file = load\n[schedule old]\nevery = 2h\n"
    assert manager.push(managed.id, settings=settings) == "applied"
    managed.stop()
    del managed.sections["schedule old"]
    managed.configure("schedule load", file="elsewhere")
    managed.connect()
    managed.wait_for_log("schedule load: .*elsewhere")
    status = managed.status()
    assert list(status["schedules"]) == ["load"] and status["config_error"] is None
    assert runs_fast(managed)


@pytest.mark.parametrize("name", ["pushed-a", "settings-*", "password-*"])
def test_damage_to_what_was_pushed_does_not_strand_the_device(backend, managed, manager, name):
    backend.add_user(managed.id, "old")
    backend.adopt(with_sensor(managed), login=f"{managed.id}:old@").connect()
    backend.add_user(managed.id, "new")
    assert manager.push(managed.id, settings=FASTER, password_file="new") == "applied"
    managed.stop()
    [path] = (managed.state / "settings").glob(name)
    path.write_bytes(bytes(path.stat().st_size))
    managed.connect()
    assert (managed.status()["config_error"] is None) == (name == "pushed-a")
    assert manager.push(managed.id, settings=FASTER, password_file="new") == "applied"
    managed.wait_for(config_error=None)
    assert runs_fast(managed)


def test_a_removed_state_folder_leaves_the_devices_own_files(backend, managed, manager):
    managed.connect()
    assert manager.push(managed.id, ca=backend.broker.ca.cert_file) == "applied"
    managed.wait_for(connected=True, pending=0)
    managed.state.rename(managed.folder / "gone")
    managed.wait_for_log(" is ready as ", 2)
    assert managed.wait_for(connected=True)["pushed"]["ca"] is None


@pytest.mark.slow
def test_a_large_push_passes_its_trial_on_a_slow_link(backend, managed, manager, make_slow_link):
    slow_link = make_slow_link(backend.broker.tls_port)
    # Ten times the usual size, which is one certificate and a few lines.
    bundle = backend.broker.ca.cert_file.read_text() * 10
    settings = "".join(f"[schedule health-{n}]\nevery = 1d\noffset = 1h\nstatus = yes\n"
                       for n in range(32))
    managed.connect()
    managed.stop()
    backend.adopt(managed, port=slow_link.port).configure("agent", trial="10m")
    managed.configure("broker", declare="no")
    office = Office(backend, managed.id)
    push_id = manager.send(managed.id, settings=settings, ca=bundle)
    managed.start()
    wait_until(lambda: office.statuses(push_id), "the result", 180)
    assert office.statuses(push_id) == ["applied"] and len(managed.status()["schedules"]) == 32
