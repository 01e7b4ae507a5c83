"""Who may push, what a push may change, and where its secrets show."""

import os
import stat

import pytest

from certificates import issue
from manager import USER, push_body

pytestmark = pytest.mark.feature("PUSH")
NEEDS_PROGRAMS = [
    "[command new]\nexec = true", "[command valve]\nexec = false", "[command valve]\nexec =",
    "[command valve]\nallow = anyone", "[command valve]\nallow =",
    "[schedule new]\nevery = 1h\nexec = id", "[schedule new]\nevery = 1h\nfile = /etc/passwd",
    "[schedule new]\nevery = 1h\nstream = /dev/null", "[schedule pump]\nfield.b = /etc/passwd",
    "[schedule pump]\nfield.A = /etc/passwd", "[publish]\nzone = ../zoneinfo/Europe/Berlin",
    "[broker]\npassword_file = /etc/hostname", "[broker]\nca_file =",
    "[broker]\nurl = amqp://127.0.0.1:1", "[broker]\nkey_file = /k",
    "[broker]\ncert_file = /c", "[agent]\nclock = file:/etc/passwd",
    f"[agent]\nmanaged_by = {USER} guest", "[commands]\nkeys = <id> all",
    "[commands]\nqueue = other", "[commands]\nexchange = other",
    "[commands]\nexchange_type = fanout", "[schedule off]\nenabled = yes",
]
LOCAL_ONLY = ["[agent]\nid = other", "[agent]\ninclude = /etc/passwd", "[agent]\ngroup = 5",
              "[agent]\nstate_dir = /tmp", "[agent]\nsocket = /tmp/s", "[commands]\nshared = yes",
              "[agent]\nmanaged_programs = no"]


@pytest.fixture
def station(managed):
    managed.configure("command valve", exec="true", allow=USER)
    managed.configure("schedule pump", every="1h", **{"field.a": "/proc/uptime"})
    managed.configure("schedule off", every="1h", exec="id", enabled="no")
    return managed


@pytest.fixture
def refusal(office):
    """Sends a push as another AMQP client would, and returns why it is refused."""
    def send(body, user=USER, type="tarry-push"):
        result = office.result(office.send(body, type=type, user_id=user,
                                           login=user and f"{user}:secret@"))
        assert result["status"] == "refused"
        return result["reason"]
    return send


@pytest.mark.parametrize("type", ["tarry-push", "tarry-csr"])
def test_only_a_managing_user_may_push(backend, device, manager, refusal, type):
    backend.add_user("visitor")
    device.add_handler("default", "true")
    device.connect()
    body = push_body(settings="")
    assert refusal(body, type=type) == "the device has no [agent] managed_by"
    assert device.status()["pushed"] is None
    device.configure("agent", managed_by=USER)
    device.succeed("reload")
    for user in ["visitor", None]:
        assert refusal(body, user, type) == "its user_id is not in managed_by"


def test_a_push_cannot_change_programs_paths_or_who_may_command(station, manager, refusal):
    station.connect()
    for settings in NEEDS_PROGRAMS:
        assert "only with managed_programs = yes" in refusal(push_body(settings=settings)), settings
    assert manager.push(station.id, settings=station.config.read_text()) == "applied"


def test_managed_programs_allows_those_but_never_strands_the_device(station, manager, office,
                                                                    refusal):
    station.configure("agent", managed_programs="yes")
    os.mkfifo(station.folder / "pipe")
    station.connect()
    for settings in LOCAL_ONLY:
        assert "only the device's own file" in refusal(push_body(settings=settings)), settings
    for settings, cause in [
        ("[agent]\nmanaged_by = other", "no longer be in managed_by"),
        ("[agent]\nmanaged_by =", "no longer be in managed_by"),
        ("[commands]\nkeys = other", "neither the device's id nor"),
        ("[commands]\nresults =", "needs [commands] results"),
        ("[spool]\nmax_message = 100", "might not fit"),
        ("[command tarry-push]\nexec = true", "tarry's own"),
        ("[broker]\nca_file = /no/such/file", "cannot read ca_file"),
        (f"[publish]\nzone = {station.folder}/pipe", "is neither a zone"),
    ]:
        assert cause in refusal(push_body(settings=settings))

    settings = "[command new]\nexec = echo hi\n[schedule pump]\nfield.a =\nfield.b = /proc/uptime"
    assert manager.push(station.id, settings=settings) == "applied"
    assert office.result(office.send(type="new"))["output"] == "hi\n"
    station.configure("agent", managed_programs="no")
    station.succeed("reload")
    assert office.result(office.send(type="new"))["status"] == "refused"


def test_what_is_not_valid_is_refused_with_no_trial(backend, station, manager, refusal, tmp_path):
    station.connect()
    stranger = issue(tmp_path, station.id, backend.broker.ca).cert_file.read_text()
    for body, cause in [
        (b"", "does not start with"), (b"tarry-push/2 1\n", "does not start with"),
        (push_body(), "a push needs"), (push_body(firmware="x"), "unknown to this version"),
        (push_body(settings="[spool]")[:-2], "cut short"),
        (push_body(settings="[spool]\nmax_sise = 1M"), "pushed settings:2: unknown key"),
        (push_body(settings="[schedule pump]\nat = 06:00"), "needs either every or at"),
        (push_body(settings="[schedule Pump]\nenabled = no"), "has no [schedule Pump] to change"),
        (push_body(settings="[broker]\nurl ="), "with what was pushed"),
        (push_body(ca="no certificate"), "ca_file"), (push_body(password="a\nb"), "one line"),
        (push_body(cert=stranger), "tarry csr"),
    ]:
        assert cause in refusal(body)
    assert "on trial" not in station.log
    assert not list((station.state / "settings").glob("*-1*"))


def test_the_office_finds_mistakes_before_it_sends(offline, tmp_path):
    key = issue(tmp_path, "device").key_file
    (tmp_path / "bad.conf").write_text("[spool]\n\nmax_sise = 1M\n")
    (tmp_path / "huge").write_bytes(bytes(300_000))
    offline.configure("commands", max_delay="1h")
    for arguments, code, cause in [
        ([], 64, "a push needs"), (["--spare", "--reset"], 64, "a spare is a password"),
        (["--settings", tmp_path / "bad.conf"], 78, "bad.conf:3: unknown key"),
        (["--ca", tmp_path / "none"], 66, "cannot read"), (["--cert", key], 78, "a private key"),
        (["--ca", tmp_path / "bad.conf"], 78, "holds no certificate"),
        (["--password-file", tmp_path / "bad.conf"], 78, "one line"),
        (["--settings", "-"], 66, "standard input is empty"),
        (["--ca", tmp_path / "huge"], 65, "larger than 256K"),
        (["--reset", "--id", "x" * 64], 64, "at most 63 bytes"),
        (["--reset", "--wait", "15"], 64, "milliseconds"),
        (["--reset", "--hold"], 64, "can be held"),
        (["--reset", "-d", "2h"], 64, "--hold lets the device wait"),
        (["--reset"], 69, "cannot connect"),
    ]:
        assert cause in offline.fail(code, "push", "-k", "pump-7", *arguments)
    assert "needs -k" in offline.fail(64, "push", "--reset")
    assert "needs -k" in offline.fail(64, "csr")
    for password, warning in [(b"sesame\r\n", "a CR or"), (b"sesame \n", "ends with a space")]:
        complaint = offline.run("push", "-k", "a", "--password-file", "-", stdin=password).stderr
        assert warning in complaint and "sesame" not in complaint


def test_a_spool_cannot_be_made_smaller_than_its_backlog(managed, manager):
    managed.configure("spool", when_full="drop-oldest")
    managed.configure("publish", max_rate=1)
    managed.connect()
    managed.send_lines(300 * ["x" * 1000])
    assert "would not fit" in manager.push(managed.id, settings="[spool]\nmax_size = 64K")
    assert managed.status()["dropped"]["overflow"] == 0


def test_no_secret_shows(backend, managed, manager, telemetry, refusal):
    secret = "sesame-4711"
    backend.add_user(managed.id, "old")
    backend.adopt(managed, login=f"{managed.id}:old@").configure("agent", group=65534, trial="2s")
    managed.connect()
    watcher = manager.shell.listen("--command", "-k", managed.id, "--json", "--count", "4")
    wrong_url = f"[broker]\nurl = amqps://user:{secret}@localhost:1"
    shown = [manager.push(managed.id, "--hold", "-d", "1h", password_file=secret),
             refusal(push_body(password=f"{secret}\n{secret}")),
             manager.push(managed.id, settings=wrong_url)]
    backend.add_user(managed.id, secret)
    shown += [manager.push(managed.id, "--spare", password_file=secret), watcher.communicate()[0]]
    shown += [managed.succeed(*command.split()) for command in ["list", "list --json", "status"]]
    shown += [managed.log, *(arrival.body.decode() for arrival in telemetry.arrivals)]
    assert [text for text in shown if secret in text] == []

    managed.stop()
    holders = [path for path, contents in managed.stored().items() if secret.encode() in contents]
    assert {path.parent.name for path in holders} == {"inbox", "settings"}
    assert {stat.S_IMODE(path.stat().st_mode) for path in holders} == {0o600}
    assert stat.S_IMODE((managed.state / "settings").stat().st_mode) == 0o700
    assert not manager.shell.state.exists()
