import subprocess

import pytest

from certificates import issue
from features import needing


@pytest.mark.parametrize("arguments, cause", [
    ([], "a command is needed"),
    (["sned"], "unknown command 'sned'"),
    (["send", "--dely", "5s", "x"], "unknown flag --dely"),
    (["send", "x", "-d"], "--delay needs a value"),
    (["send", "-d", "1s", "-d", "2s", "x"], "given twice"),
    (["send", "-k=abc", "x"], "write -k VALUE or --key=VALUE"),
    (["send", "two", "words"], "in quotes"),
    (["status", "--lines"], "has no flag --lines"),
    (["send", "-d", "5 parsecs", "x"], "--delay: '5 parsecs' is not a duration"),
    (["send", "-d", "-5s", "x"], "not a duration"),
    (["send", "-d", "", "x"], "not a duration"),
    (["send", "-d", "3650d1ms", "x"], "longer than 3650d"),
    (["send", "-d", "9" * 30, "x"], "longer than 3650d"),
    (["send", "--at", "2031-02-30T00:00:00Z", "x"], "not an RFC 3339 time"),
    (["send", "--at", "2031-02-03T00:00:00", "x"], "no time zone"),
    (["send", "--at", "2999-01-01T00:00:00Z", "x"], "more than 3650d ahead"),
    (["send", "--at", "2031-01-01T00:00:00Z", "-d", "1s", "x"], "not both"),
    (["send", "-k", "k" * 256, "x"], "key is longer than 255 bytes"),
    (["send", "-k", "a\nb", "x"], "control character"),
    (["send", "--id", "", "x"], "id is empty"),
    (["send", "--priority", "urgent", "x"], "high, normal or low"),
    (["send", "-H", "novalue", "x"], "NAME=VALUE"),
    (["send", "-H", "a=" + "v" * 4096, "x"], "more than 4096 bytes"),
    *[(["send", "-H", f"{name}=1", "x"], f"header {name} is reserved")
      for name in ["CC", "BCC", "x-death", "x-delay", "delay-3", "tarry-due"]],
    (["send", "--lines", "x"], "takes no BODY"),
    (["listen", "--count", "0"], "--count"),
])
def test_a_bad_command_line_stores_nothing(offline, arguments, cause):
    assert cause in offline.fail(64, *arguments)
    assert not offline.state.exists()


def test_the_largest_of_everything_is_delivered(device, telemetry):
    device.connect()
    key = f"{device.id}.".ljust(255, "k")
    headers = [part for number in range(64) for part in ("-H", f"h{number:02}={'v' * 43}")]
    device.send("-d", "1111ms", "-k", key, "--id", "i" * 255, "--type", "t" * 255,
                "--content-type", "c" * 255, *headers, stdin=bytes(1 << 20))
    [arrival] = telemetry.wait(1)
    assert (arrival.key, arrival.id, arrival.headers["h63"]) == (key, "i" * 255, "v" * 43)


@pytest.mark.parametrize("flags", [[], ["--lines"]])
def test_endless_input_is_refused_at_the_limit(offline, flags):
    with open("/dev/zero", "rb") as endless:
        sender = offline.spawn("send", *flags, stdin=endless, stderr=subprocess.PIPE)
    assert b"larger than max_message, which is 1M" in sender.communicate(timeout=60)[1]
    assert sender.returncode == 65 and not offline.state.exists()


@pytest.mark.parametrize("text, cause", [
    ("a\nb\n".encode("utf-16"), "UTF-16"), (b"a\rb\r", "end in CR alone"),
])
def test_lines_that_would_be_misread_are_refused(offline, text, cause):
    assert cause in offline.fail(65, "send", "--lines", stdin=text)
    assert not offline.state.exists()


@pytest.mark.parametrize("text, cause", [
    ("", "[broker] url is missing"),
    ("[broker]\nurll = amqp://h", "tarry.conf:2: unknown key 'urll' in [broker]; the nearest is "),
    ("[broker]\nurl =\nhunter2==", "tarry.conf:3: unknown key in [broker]"),
    ("[borker]", "tarry.conf:1: unknown section [borker]; the nearest is [broker]"),
    ("url = amqp://h", "before any section"),
    ("[broker]\nurl amqp", "tarry.conf:2: this is neither"),
    ("[broker]\nurl = amqp://h\nurl = amqp://g", "already set on line 2"),
    ("[broker]\nurl = https://u:hunter2@h", "must start with amqps://"),
    ("[broker]\nurl = amqps://u:hunter2@h:99999", "port is not a number"),
    ("[broker]\nurl = amqps://u:hunter2%zz@h", "password has a bad % escape"),
    ("[broker]\nurl = amqps://u:hunter2/x@h", "%2F"),
    ("[broker]\nurl = amqps://u:hunter2 ;x@h", "a space in a password is written %20"),
    ("[broker]\nurl = amqps://u:hunter2@h/" + "v" * 5000, "longer than 4096 bytes"),
    ("[broker]\nurl = amqp://h\nheartbeat = 60", "(a bare number is milliseconds)"),
    ("[broker]\nurl = amqp://h\ndeclare = maybe", "neither yes nor no"),
    ("[broker]\nurl = amqp://h\n[spool]\nmax_size = lots", "tarry.conf:4: max_size: 'lots'"),
    ("[broker]\nurl = amqp://h\n[command x]\nretries = 1", "[command x] has no exec"),
])
@pytest.mark.parametrize("command", [["run"], ["send", "x"]])
def test_a_bad_configuration_is_named(offline, text, cause, command):
    offline.config.write_text(text + "\n[agent]\nstate_dir = state\nsocket = tarry.sock\n")
    complaint = offline.fail(78, *command)
    assert cause in complaint and "hunter2" not in complaint
    assert not offline.state.exists()


@pytest.mark.parametrize("key", ["state_dir", "socket", "group"])
def test_what_senders_need_cannot_hide_in_an_included_file(offline, key):
    (offline.folder / "identity.conf").write_text(f"[agent]\n{key} = elsewhere\n")
    offline.configure("agent", include="identity.conf")
    assert "identity.conf: state_dir, socket and group belong in" in offline.fail(78, "run")


def test_a_negative_reading_is_a_body(device, telemetry):
    device.start()
    device.send("-5.2")
    device.send("-.5")
    assert [arrival.body for arrival in telemetry.wait(2)] == [b"-5.2", b"-.5"]


def test_a_message_that_can_never_fit_is_not_told_to_try_again(offline):
    offline.configure("spool", max_size="64K")
    assert "under half of max_size" in offline.fail(65, "send", stdin=bytes(40000))
    offline.start()
    offline.send(stdin=bytes(40000))
    assert "never fit max_size, which is 64K" in offline.fail(65, "send", stdin=bytes(70000))


def test_a_missing_configuration_is_named(offline):
    assert "/nowhere.conf: No such file" in offline.fail(78, "status", "-c", "/nowhere.conf")


@pytest.mark.parametrize("files, cause", [
    ({"ca_file": "missing"}, "cannot read ca_file"),
    needing("RSA", {"ca_file": "ca.key"}, "holds no RSA or ECDSA certificate"),
    ({"cert_file": "client.crt"}, "key_file is missing"),
    ({"cert_file": "client.key", "key_file": "client.key"}, "not a chain"),
    needing("RSA", {"cert_file": "client.crt", "key_file": "client.crt"},
            "not an RSA or ECDSA private key"),
    ({"cert_file": "client.crt", "key_file": "ca.key"}, "does not belong"),
])
def test_a_bad_certificate_or_key_is_named(offline, files, cause):
    issue(offline.folder, "client", issue(offline.folder, "ca", is_ca=True))
    offline.configure("broker", url="amqps://127.0.0.1:1", **{"ca_file": "ca.crt", **files})
    assert cause in offline.fail(78, "run")
    assert not offline.state.exists()


def test_a_configuration_as_people_type_it(backend, device, telemetry):
    device.config.write_bytes(f"""\ufeff; saved on Windows
  [ Agent ]
\tID = "{device.id}"   ; quoted
\tState_Dir='state'
\tSocket = tarry.sock # comment
\tCLOCK = Trusted

[BROKER]
    URL = "{backend.url()}"
    ca_file: {backend.broker.ca.cert_file}
    HeartBeat = 0.5 min
[publish]
  Key = <id>.typed
[Spool]
  max_size = 1.5 MB
[Command default]
  Exec = true
  timeout = 1.5h
  retry_delay = 5 s""".replace("\n", "\r\n").encode())
    device.connect()
    device.send("hello")
    assert telemetry.wait(1)[0].key == f"{device.id}.typed"
    assert device.status()["spool"]["max_bytes"] == 1536 * 1024


def run_with(device, redirection, *arguments):
    return subprocess.run(["sh", "-c", f'exec "$@" {redirection}', "sh", *device.tarry, *arguments],
                          env=device.environment, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("flags", [[], ["--lines"]])
def test_a_closed_standard_input_is_no_message(offline, flags):
    result = run_with(offline, "<&-", "send", *flags)
    assert result.returncode == 74 and "cannot read standard input" in result.stderr
    assert not offline.state.exists()


@pytest.mark.parametrize("command", [
    "status", "--help", "--version", needing("LIST", "list"), needing("LISTEN", "listen"),
    needing("SETUP", "setup --print")])
def test_a_command_that_only_prints_fails_with_standard_output_closed(offline, command):
    result = run_with(offline, ">&-", *command.split())
    assert result.returncode == 74 and "standard output" in result.stderr


@pytest.mark.feature("CANCEL")
def test_closed_streams_stop_no_job_that_does_not_need_them(offline):
    closed = "<&- >&- 2>&-"
    agent = subprocess.Popen(["sh", "-c", f'exec "$@" run {closed}', "sh", *offline.tarry],
                             env=offline.environment)
    offline.agent = agent
    offline.wait_for(running=True)
    for arguments in [["send", "--id", "kept", "x"], ["send", "--id", "gone", "x"],
                      ["cancel", "gone"]]:
        assert run_with(offline, closed, *arguments).returncode == 0
    assert [row["id"] for row in offline.list()] == ["kept"]
    offline.stop()
    assert not any(b"tarry: " in contents for contents in offline.stored().values())
