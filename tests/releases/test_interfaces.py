"""A program written against a released version works with this one. Each test does the same with
both, and the released version gives the expected values."""

import json
import re
import subprocess

import pytest
from prometheus_client import parser

from builds import output_of
from certificates import issue
from device import check_verdicts
from office import Office

pytestmark = pytest.mark.needs("releases")


@pytest.fixture
def compare(release, tarry, make_device):
    """Returns what an action gives for the released version, and for this one."""
    def run(action):
        return [action(make_device(command)) for command in [[release / "tarry"], tarry]]
    return run


def fields(value, path=""):
    """The path and type of each value in a JSON document."""
    if isinstance(value, dict):
        return {each for name, inner in value.items() for each in fields(inner, f"{path}.{name}")}
    return {(path, type(value).__name__)}


def test_each_command_takes_the_flags_that_it_took(compare):
    released = re.sub(r"Example: .*", "", compare(lambda device: device.succeed("--help"))[0])
    commands = sorted(set(re.findall(r"(?m)^tarry (\w+)", released)))
    flags = sorted({*re.findall(r"(?<![\w-])(--[a-z-]+|-[a-zA-Z])\b", released), "--config"})
    assert len(commands) >= 9 and len(flags) >= 21

    values = {"--at": "2030-06-01T06:00:00Z", "--priority": "high", "-H": "a=b", "--header": "a=b"}
    beside = {"--hold": ["-d", "1"]}

    def accepted(device):
        # The flags are read first, so a missing configuration ends each run before it does more.
        device.config.unlink()
        return {(command, flag, value) for command in commands for flag in flags
                for value in [(), (values.get(flag, "1"),)]
                if device.run(command, *beside.get(flag, []), flag, *value).returncode != 64}
    before, now = compare(accepted)
    assert {flag for _, flag, _ in before} == set(flags) and before <= now


EVERY_KEY = """
[agent]
id = pump-7
include = more.conf
group = 0
state_dir = state
socket = tarry.sock
clock = file:set
[broker]
url = amqps://pump@127.0.0.1:1/plant amqps://pump@[::1]:1/plant
ca_file = ca.crt
cert_file = ca.crt
key_file = ca.key
password_file = more.conf
user_id = pump
heartbeat = 30 s
declare = no
[publish]
exchange = plant
exchange_type = direct
scheme = ladder
prefix = <exchange>.later
key = <id>.any
park = off
max_rate = 10
upload_interval = 1.5h
upload_window = 22:00-02:00 12:00-12:10
zone = Europe/Berlin
[spool]
max_size = 2M
max_message = 64K
when_full = drop-oldest
[commands]
exchange = orders
exchange_type = fanout
queue = <exchange>-<id>
keys = <id> all.# ; a comment
shared = no
concurrency = 2
max_size = 128K
results = results.<id>
[command valve]
exec = /bin/sh -c 'exit 0'
timeout = 5s
retries = 1
retry_delay = 1s
allow = office
once = no
detach = no
group = valves
[schedule a]
every = 1h
file = /proc/loadavg
timeout = 1s
key = readings.<name>
delay = 1s
priority = low
expire = 1d
content_type = text/plain
spread = 1m
[schedule b]
at = 06:00 18:30:15
zone = CET-1CEST,M3.5.0,M10.5.0/3
exec = true
[schedule c]
every = 1d
status = yes
"""


def test_every_key_is_read_and_means_the_same(compare):
    def read(device):
        device.config.write_text(EVERY_KEY)
        (device.folder / "more.conf").write_text("; one line\n")
        issue(device.folder, "ca", is_ca=True)
        definitions = json.loads(device.succeed("setup", "--print"))
        device.start()
        status = device.status()
        settings = [status["id"], status["spool"]["max_bytes"], status["inbox"]["max_bytes"],
                    status["commands"]["queue"], list(status["schedules"]),
                    status["clock"]["trusted"]]
        declared = {json.dumps(each) for each in definitions["exchanges"] + definitions["queues"]}
        return settings, declared, set(definitions)
    before, now = compare(read)
    assert before[0] == now[0] and before[1] <= now[1] and before[2] <= now[2]


def test_exit_codes(compare, backend):
    def codes(device):
        found = [device.run(*arguments).returncode for arguments in [
            ["--version"], ["frobnicate"], ["send", "-d", "soon", "x"], ["cancel", "nothing"],
            ["status"], ["setup", "--devices", "/nonexistent"], ["setup"], ["-c", "/none", "list"]]]
        found.append(device.run("send", stdin=bytes(2 << 20)).returncode)
        for url in [backend.url(host="a..b"), backend.url(port=backend.broker.port),
                    backend.url(login="admin:wrong@"), backend.url(login="admin:wrong@", port=1)]:
            device.configure("broker", url=url, ca_file=backend.broker.ca.cert_file)
            found += [device.run(command).returncode for command in ["check", "listen", "unpark"]]
        device.configure("spool", max_size="32K")
        device.start()
        found.append(device.run("run").returncode)
        found.append(device.run("send", "--lines", stdin=b"reading\n" * 5000).returncode)
        device.stop()
        device.configure("agent", state_dir="/proc/state")
        return [*found, device.run("run").returncode]
    before, now = compare(codes)
    assert before == now and set(before) >= {0, 64, 65, 66, 68, 69, 73, 75, 76, 77, 78}


def describe(arrival):
    properties = {name: value for name, value in vars(arrival.properties).items() if value}
    # Which digits remain of a delay, and so which waits it takes, depends on the moment.
    properties["headers"] = {name: value for name, value in arrival.headers.items()
                             if not re.match(r"x-|delay-\d", name)}
    return fields(properties)


def test_json_metrics_check_and_the_wire_format(compare, bare_backend):
    backend = bare_backend

    def observe(device):
        backend.adopt(device).add_handler("default", "echo out; exit 3", retries=0)
        device.configure("schedule health", every="1h", status="yes")
        device.succeed("setup")
        messages = backend.subscribe(f"{device.id}.#")
        office = Office(backend, device.id)
        device.connect()
        listener = device.listen("--json", "--count", "1", "-k", f"{device.id}.reading")
        sent = device.send("-d", "300ms", "--type", "t", "--content-type", "a/b", "-H", "a=b",
                           "--expire", "1h", "x")
        result = office.result(device.send("--command", ""))
        office.wait_for(office.hold(3600_000), "held")
        messages.wait_for_ids([sent])
        by_type = {each.properties.type: each for each in messages.arrivals}
        return {
            "status": fields(device.wait_for(pending=0)),
            "health": {path for path, _ in fields(json.loads(by_type["tarry-health"].body))},
            "list": {(row["state"], *each) for row in device.list() for each in fields(row)},
            "listen": fields(json.loads(listener.communicate(timeout=60)[0])),
            "result": {(name, value) for name, value in result.items() if name != "id"},
            "wire": {(kind, *each) for kind in by_type for each in describe(by_type[kind])},
            "metrics": {(family.type, sample.name, *sample.labels.items()) for family in
                        parser.text_string_to_metric_families(
                            device.succeed("status", "--prometheus")) for sample in family.samples},
            "check": set(check_verdicts(device.succeed("check")).items()),
        }
    before, now = compare(observe)
    assert all(before.values())
    assert {name: before[name] - now[name] for name in before} == {name: set() for name in before}


REQUESTS = [
    b"tarry/1 send id=a%20b key=k type=t content-type=a/b header=a=b priority=low delay=5000 "
    b"expire=9000000 size=2\nhi",
    b"tarry/1 send id=c command=1 hold=1 at=4102444800 size=0\n",
    b"tarry/1 send id=d command=1 cancels=c size=0\n",
    b"tarry/1 list\n", b"tarry/1 list format=text\n", b"tarry/1 status\n",
    b"tarry/1 status format=text\n", b"tarry/1 status format=prometheus\n", b"tarry/1 check\n",
    b"tarry/1 cancel id=a%20b\n", b"tarry/1 cancel id=none\n", b"tarry/1 send size=9999999\n",
    b"tarry/1 send priority=soon size=0\n", b"tarry/1 frobnicate\n", b"tarry/9 status\n",
]


def test_the_local_protocol(compare):
    def ask(device, request):
        with device.open_socket() as client:
            client.sendall(request)
            answers = client.makefile("rb")
            word, rest = answers.readline().decode().split(maxsplit=1)
            if word == "error" or b" send " in request:
                return {(word, rest.split()[0] if word == "error" else rest)}
            lines = answers.read(int(rest.split()[0])).decode().splitlines()
        if lines and lines[0].startswith("{"):
            return {each for line in lines for each in fields(json.loads(line))}
        return {(word, *line.split()[:1]) for line in lines or [""]}

    def converse(device):
        device.start()
        device.wait_for_log("Connection refused")
        return [ask(device, request) for request in REQUESTS]
    for request, before, now in zip(REQUESTS, *compare(converse)):
        assert before <= now, request


@pytest.mark.parametrize("library", ["released", "new"])
def test_a_program_compiled_with_the_released_header(root, release, tmp_path, device, telemetry,
                                                     library):
    """Both as it was linked then, and linked again with this version's library."""
    output_of("gcc", "-Wall", "-Werror", "-I", release, root / "tests/releases/caller.c",
              (release if library == "released" else root / "build/host") / "libtarry.a",
              "-o", tmp_path / "caller")
    command = [tmp_path / "caller", f"{device.id}.c"]
    environment = {"TARRY_SOCKET": str(device.socket)}
    assert subprocess.run(command, env=environment, capture_output=True).returncode == 69
    device.start()
    assert output_of(*command, env=environment) == "from-c\n64\n"
    short, full = sorted(telemetry.wait(2), key=lambda arrival: arrival.body, reverse=True)
    assert (short.body, short.headers["tarry-due"] - short.headers["tarry-accepted"]) == (
        b"short", 20)
    assert (full.body, full.id, full.key, full.properties.type, full.properties.content_type,
            full.headers["unit"], full.headers["tarry-deadline"] - full.headers["tarry-accepted"]
            ) == (b"full", "from-c", f"{device.id}.c", "t", "a/b", "bar", 60030)
