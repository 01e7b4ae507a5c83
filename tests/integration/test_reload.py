"""Changes made on the device: tarry reload, and a start with a configuration that is broken."""

import os
import shutil

import pytest

from certificates import issue


@pytest.fixture
def identity(backend, device):
    backend.add_user(device.id)
    identity = issue(device.folder, device.id, backend.broker.ca)
    backend.adopt(device, login="")
    device.configure("broker", cert_file=identity.cert_file, key_file=identity.key_file)
    return identity


def test_reload_tells_its_verdict(offline):
    assert "not running" in offline.fail(69, "reload")
    offline.start()
    offline.configure("spool", max_size="1M")
    assert offline.succeed("reload") == f"reloaded {offline.config}\n"
    offline.configure("spool", max_size="lots")
    assert "the old configuration stays: " in offline.fail(78, "reload")
    offline.configure("spool", max_size="2M")
    offline.configure("broker", url="amqp://user@127.0.0.1:1", password_file="missing")
    assert "cannot read password_file" in offline.fail(78, "reload")
    offline.configure("broker", url="amqp://127.0.0.1:1", password_file=None)
    offline.configure("agent", socket="other.sock")
    assert "takes a restart" in offline.fail(78, "reload")
    assert offline.status()["spool"]["max_bytes"] == 1 << 20


@pytest.mark.feature("RELOAD_COMMAND")
def test_a_reload_among_other_requests_is_answered_in_its_turn(offline):
    offline.start()
    with offline.open_socket() as client:
        client.sendall(b"tarry/1 send id=a size=0\ntarry/1 reload\ntarry/1 send id=b size=0\n")
        answers = client.makefile()
        assert [answers.readline() for _ in range(3)] == ["ok a\n", "ok 0\n", "ok b\n"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_the_sending_group_may_not_reload_but_sends_with_a_broken_file(offline):
    offline.configure("agent", group=65534)
    offline.tarry = [shutil.copy(offline.tarry[0], offline.folder)]
    offline.start()
    member = {"user": 65534, "group": 65534, "extra_groups": []}
    assert "only root and the agent's user" in offline.fail(77, "reload", **member)
    offline.stop()
    offline.configure("spool", max_size="lots")
    sent = offline.send("a reading", **member)
    assert [row["id"] for row in offline.list()] == [sent]


@pytest.mark.parametrize("days, replaces_key, cause", [
    ((-9, -2), True, "has expired"), ((2, 9), True, "is not valid until"),
    ((-1, 9), False, "the key does not belong"),
])
def test_a_bad_certificate_is_refused_and_the_old_one_stays(backend, device, link, identity,
                                                            tmp_path, days, replaces_key, cause):
    backend.adopt(device, login="", port=link.port).connect()
    bad = issue(tmp_path, device.id, backend.broker.ca, valid_days=days)
    shutil.copy(bad.cert_file, identity.cert_file)
    if replaces_key:
        shutil.copy(bad.key_file, identity.key_file)
    assert cause in device.fail(78, "reload")
    assert device.status()["connected"] and len(link.accepted_at) == 1

    link.cut()
    device.wait_for_log("connected to", 2)
    assert "the old certificate stays" in device.log
    device.stop()
    device.connect()
    assert cause in device.status()["config_error"]


def test_an_expired_certificate_with_none_better_stops_no_start_and_no_reload(backend, device):
    old = issue(device.folder, device.id, backend.broker.ca, valid_days=(-9, -2))
    device.configure("broker", cert_file=old.cert_file, key_file=old.key_file)
    for _ in range(2):
        device.start()
        device.succeed("reload")
        assert device.status()["config_error"] is None
        device.stop()
    assert "warning: the client's certificate has ended" in device.log


def test_a_restart_does_not_take_a_first_certificate_that_a_reload_has_refused(backend, device):
    device.connect()
    old = issue(device.folder, device.id, backend.broker.ca, valid_days=(-9, -2))
    device.configure("broker", cert_file=old.cert_file, key_file=old.key_file)
    device.fail(78, "reload")
    device.stop()
    device.connect()
    assert "has expired" in device.status()["config_error"]


BREAKAGES = {
    "a bad line": lambda path, text: path.write_text(text + "oops\n"),
    "a bad section": lambda path, text: path.write_text(text.replace("[agent]", "[agnet]")),
    "no url": lambda path, text: path.write_text(text.replace("url =", ";")),
    "no such group": lambda path, text: path.write_text(text + "[agent]\ngroup = no-such\n"),
    "a lost include": lambda path, text: (path.parent / "more.conf").unlink(),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_an_agent_starts_with_what_last_worked_and_goes_back_to_a_mended_file(device, telemetry,
                                                                              breakage):
    (device.folder / "more.conf").write_text("[schedule health]\nevery = 1h\nstatus = yes\n")
    device.configure("agent", include="more.conf")
    device.connect()
    device.configure("spool", max_size="1M")
    device.succeed("reload")
    BREAKAGES[breakage](device.config, device.config.read_text())
    device.fail(78, "reload")
    device.kill()

    sent = [] if breakage == "no such group" else [device.send("while it is down")]
    device.connect()
    telemetry.wait_for_ids([*sent, device.send("while it is up")])
    status = device.status()
    assert status["spool"]["max_bytes"] == 1 << 20 and "health" in status["schedules"]
    assert status["config_error"] and "THE CONFIGURATION IS BROKEN" in device.log
    assert "\nBROKEN " in device.succeed("status")
    assert "tarry_config_broken 1" in device.succeed("status", "--prometheus")
    assert device.run("check").returncode == 78

    (device.folder / "more.conf").touch()
    device.configure("spool", max_size="2M")
    assert device.wait_for(config_error=None)["spool"]["max_bytes"] == 2 << 20


@pytest.mark.feature("LAST_GOOD")
def test_a_file_that_is_gone_is_found_by_the_default_state_folder(offline):
    offline.environment.update(XDG_STATE_HOME=str(offline.folder))
    offline.configure("agent", state_dir=None)
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    offline.folder.chmod(0o777)
    offline.tarry = [shutil.copy(offline.tarry[0], offline.folder / "program")]
    offline.start(**user)
    offline.stop()
    offline.config.unlink()
    offline.start(**user)
    result = offline.run("send", "a reading", **user)
    assert result.returncode == 0 and "warning: cannot read the configuration" in result.stderr
    # A mistyped name is no reason to use this agent.
    offline.fail(78, "send", "-c", offline.folder / "other.conf", "a reading", **user)


@pytest.mark.feature("LAST_GOOD")
def test_the_copy_is_found_after_an_upgrade_has_moved_a_link(offline):
    offline.configure("agent", state_dir=offline.state, socket=offline.socket)
    link = offline.folder / "etc"
    offline.environment["TARRY_CONFIG"] = str(link / "tarry.conf")
    for version, addition in [("v1", ""), ("v2", "oops\n")]:
        (offline.folder / version).mkdir()
        (offline.folder / version / "tarry.conf").write_text(offline.config.read_text() + addition)
        link.unlink(missing_ok=True)
        link.symlink_to(version)
        offline.start()
        offline.send("a reading")
        assert bool(offline.status()["config_error"]) == bool(addition)
        offline.stop()


def test_a_broken_file_that_has_never_worked_is_an_error(offline):
    offline.configure("spool", max_size="lots")
    for command in [["run"], ["send", "x"], ["reload"]]:
        assert "max_size" in offline.fail(78, *command)


@pytest.mark.feature("LAST_GOOD")
def test_the_copy_of_a_password_follows_its_file(backend, device, link):
    path = device.folder / "password"
    backend.adopt(device, login=f"{device.id}@", port=link.port)
    device.configure("broker", password_file=path)
    for count, password in enumerate(["first", "second"], 1):
        backend.add_user(device.id, password)
        path.write_text(password)
        link.cut() if device.agent else device.start()
        device.wait_for_log("connected to", count)
    device.stop()
    path.write_text("")
    device.connect()
    assert "it must hold one line" in device.status()["config_error"]


@pytest.mark.feature("LAST_GOOD")
def test_a_secret_in_ram_is_not_copied_and_a_start_rewrites_no_copy(offline, mounts):
    (offline.folder / "ram").mkdir()
    mounts.run("mount", "-t", "tmpfs", "none", offline.folder / "ram")
    mounts.run("sh", "-c", f"echo sesame >{offline.folder}/ram/password")
    offline.configure("broker", url="amqp://user@127.0.0.1:1", password_file="ram/password")
    times = []
    for _ in range(2):
        offline.start(wrapper=mounts.wrapper)
        offline.stop()
        copies = [offline.state / "senders", *(offline.state / "settings").iterdir()]
        times.append({path.name: path.stat().st_mtime_ns for path in copies})
    assert times[0] == times[1] and set(times[0]) == {"senders", "last-good"}

    (offline.folder / "more").write_text("[broker]\nproxy = http://user:sesame@127.0.0.1:1")
    mounts.run("mv", offline.folder / "more", offline.folder / "ram")
    offline.configure("agent", include="ram/more")
    offline.start(wrapper=mounts.wrapper)
    offline.stop()
    assert not any(b"sesame" in contents for contents in offline.stored().values())
