"""check, unpark, and the forms of status."""

import json
import os
import subprocess

import pytest
from prometheus_client import parser

from certificates import issue
from device import check_verdicts
from waiting import wait_until


def failure(device):
    result = device.run("check")
    *_, failed, cure = result.stdout.splitlines()
    assert failed.startswith("FAILED") and cure.startswith("cure: ") and result.returncode
    return failed[9:23].strip(), cure


@pytest.mark.parametrize("publish", [{}, {"park": "no", "exchange_type": "direct"},
                                     {"scheme": "queues"}])
def test_check_makes_a_delayed_round_trip_with_a_marked_probe(pioneer, bare_backend, publish):
    pioneer.configure("publish", **publish)
    pioneer.add_handler("default", "true")
    pioneer.connect()
    consumer = bare_backend.subscribe(f"{pioneer.id}.probe")
    output = pioneer.succeed("check")
    assert list(check_verdicts(output).items()) == [(step, "ok") for step in [
        "configuration", "spool", "agent", "clock", "DNS", "TCP", "TLS", "login", "certificates",
        "topology", "command queue", "round trip", "routing keys"]]
    [probe] = consumer.wait(1)
    assert probe.properties.type == "tarry-probe" and "tarry-seq" not in probe.headers


def test_check_names_the_first_failure_and_its_cure(device, backend, tmp_path):
    for keys, step, cure in [
        ({"heartbeat": "soon"}, "configuration", "tarry.conf(5)"),
        ({"url": backend.url(host="a..b")}, "DNS", "correct the host"),
        ({"url": backend.url(port=1)}, "TCP", "start the broker"),
        ({"url": backend.url(port=backend.broker.port)}, "TLS", "5671"),
        ({"ca_file": issue(tmp_path, "other", is_ca=True).cert_file}, "TLS", "ca_file"),
        ({"url": backend.url(login="admin:wrong@")}, "login", "password"),
    ]:
        device.configure("broker", **keys)
        assert failure(device)[0] == step and cure in failure(device)[1]
        backend.adopt(device).configure("broker", heartbeat=None)

    device.configure("spool", max_size="32K")
    device.configure("broker", url=backend.url(port=1))
    device.start()
    device.run("send", "--lines", stdin=b"reading\n" * 5000)
    assert failure(device)[0] == "spool" and "drop-oldest" in failure(device)[1]


def test_check_warns_of_a_missing_handler_and_a_failing_schedule(device):
    device.configure("command valve", exec="/no/valve")
    device.configure("schedule flow", every="1h", file="gone")
    device.start()
    device.wait_for_log("schedule flow")
    output = device.succeed("check")
    assert "cannot start /no/valve" in output and "a schedule is failing" in output


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_runs_no_agent_on_the_services_state_folder(device):
    device.state.mkdir()
    os.chown(device.state, 65534, 65534)
    assert "run the agent as that user" in device.fail(77, "run") and not device.stored()
    assert check_verdicts(device.succeed("check"))["spool"] == "warning"


def test_check_blames_a_clock_in_1970(device, set_clock):
    set_clock(-50 * 365 * 86400)
    assert failure(device)[0] == "clock"


def test_check_skips_what_a_device_may_not_do_and_finds_a_missing_queue(pioneer, bare_backend):
    pioneer.succeed("setup")
    bare_backend.add_user(pioneer.id, configure="^$", read="^$",
                          write=r"^telemetry\.delay\.(in|wait-[0-9]+)$")
    bare_backend.adopt(pioneer, login=f"{pioneer.id}:secret@").configure("broker", declare="no")
    found = check_verdicts(pioneer.succeed("check"))
    assert (found["agent"], found["topology"], found["round trip"]) == ("warning", "ok", "skipped")
    bare_backend.permit(pioneer.id, configure="^$", write="^$", read="^$")
    assert failure(pioneer) == (
        "round trip", "cure: give the login the permissions that tarry setup --print lists")
    bare_backend.permit(pioneer.id, configure="^$", write=r"^telemetry\.delay\.", read="^$")
    bare_backend.broker.api("DELETE", "queues", bare_backend.vhost, "telemetry.delay.wait-7000000")
    assert failure(pioneer) == ("topology", "cure: have an administrator run tarry setup")


def test_check_finds_a_ladder_that_leads_nowhere(pioneer, bare_backend):
    pioneer.succeed("setup")
    pioneer.configure("broker", declare="no")
    with bare_backend.channel() as channel:
        channel.exchange_unbind("telemetry", "telemetry.delay.out", "")
    assert failure(pioneer)[0] == "round trip"


def wait_for_parked(backend, count):
    wait_until(lambda: backend.depth("telemetry.delay.parked") == count, f"{count} parked")


def test_unpark_delivers_what_has_a_consumer_and_keeps_the_rest(pioneer, bare_backend):
    pioneer.connect()
    assert pioneer.succeed("unpark") == "0 published again to telemetry\n"
    large = bytes(range(256)) * 4096
    sent = [*pioneer.send_lines(range(300), "-k", "wanted"), pioneer.send("-k", "wanted", ""),
            pioneer.send("-k", "wanted", "-d", "120ms", "-H", "unit=bar",
                         "--content-encoding", "zstd", stdin=large)]
    pioneer.send_lines(range(100), "-k", "unwanted")
    bare_backend.publish("telemetry", "probe", type="tarry-probe")
    bare_backend.publish("telemetry", "batch", headers={"tarry-batch": "17,1x3"})
    wait_for_parked(bare_backend, 404)

    consumer = bare_backend.subscribe("wanted")
    batches = bare_backend.subscribe("batch")
    assert pioneer.succeed("unpark").startswith("403 published again to telemetry\n100 are parked")
    assert [each.id for each in consumer.wait(302)] == sent
    last = consumer.arrivals[-1]
    assert (last.body, last.key, last.headers["unit"]) == (large, "wanted", "bar")
    assert last.properties.content_encoding == "zstd"
    assert batches.wait(1)[0].headers["tarry-batch"] == "17,1x3"
    assert not [name for name in last.headers if "death" in name or name.startswith("delay-")]
    wait_for_parked(bare_backend, 100)


def test_unpark_loses_nothing_that_it_cannot_move(pioneer, bare_backend):
    pioneer.succeed("setup")
    bare_backend.publish("telemetry", "huge", headers={"blob": "x" * 20000})
    bare_backend.publish("telemetry", "plain")
    consumer = bare_backend.subscribe("#")
    assert "1 have properties too large" in pioneer.fail(65, "unpark")
    assert [each.key for each in consumer.wait(1)] == ["plain"]
    wait_for_parked(bare_backend, 1)

    bare_backend.add_user("office")
    bare_backend.publish("commands", "nobody", login="office:secret@", user_id="office")
    assert "user_id" in pioneer.fail(69, "unpark", "--command")
    wait_until(lambda: bare_backend.depth("commands.delay.parked") == 1, "it to stay parked")


def test_prometheus_reads_the_same_figures(offline):
    offline.configure('schedule a"b\\c', every="1h", exec="echo 1")
    offline.start()
    offline.succeed("cancel", offline.send("x"))
    offline.wait_for(pending=1)
    samples = {(sample.name, *sample.labels.values()): sample.value for family in
               parser.text_string_to_metric_families(offline.succeed("status", "--prometheus"))
               for sample in family.samples}
    assert samples.items() >= {
        ("tarry_running",): 1, ("tarry_connected",): 0, ("tarry_pending_messages",): 1,
        ("tarry_dropped_total", "cancelled"): 1, ("tarry_schedule_sent_total", 'a"b\\c'): 1,
        ("tarry_spool_bytes",): offline.status()["spool"]["bytes"]}.items()
    offline.stop()
    assert "\ntarry_running 0\n" in offline.run("status", "--prometheus").stdout


@pytest.mark.feature("LIST")
def test_list_pages_through_a_backlog_for_a_slow_reader(offline):
    offline.start()
    sent = offline.send_lines(range(30_000))
    pager = offline.spawn("list", "--json", stdout=subprocess.PIPE)
    first = pager.stdout.readline()
    late = offline.assert_answers()
    assert [json.loads(line)["id"] for line in [first, *pager.stdout]] == [*sent, late]


@pytest.mark.feature("SETUP", "OFFICE")
def test_each_command_has_help_with_an_example_and_completes(offline, root):
    def complete(*words):
        script = (f'. {root}/packaging/tarry.bash; COMP_WORDS=("$0" "$@"); COMP_CWORD=$#; '
                  '_tarry "$0"; echo "${COMPREPLY[@]}"')
        return subprocess.check_output(["bash", "-c", script, *offline.tarry, *words]).split()

    commands = [word.decode() for word in complete("") if not word.startswith(b"-")]
    assert commands == ["cancel", "check", "csr", "fleet", "list", "listen", "push", "reload",
                        "results", "run", "send", "setup", "status", "unpark"]
    for command in commands:
        assert f"tarry {command}" in offline.succeed(command, "--help").partition("Example: ")[2]
    assert complete("-c", "x", "status", "--p") == [b"--prometheus"]
    assert complete("send", "--priority", "h") == [b"high"]
    assert complete("send", "--ba") == [b"--batch"] and complete("send", "--batch", "") == []
    assert complete("listen", "--t") == [b"--timeout"]


@pytest.mark.parametrize("section, keys, named", [
    ("commands", {"results": "results"}, "[commands] results"),
    ("publish", {"key": "readings"}, "[publish] key"),
    ("schedule flow", {"every": "1h", "status": "yes", "key": "flow"}, "the schedule flow"),
])
def test_check_names_a_forbidden_key_and_publishes_nothing(backend, device, section, keys, named):
    backend.add_user(device.id)
    backend.broker.api("PUT", "topic-permissions", backend.vhost, device.id,
                       exchange="telemetry.delay.in", write=f"^{device.id}", read=".*")
    backend.adopt(device, login=f"{device.id}:secret@").add_handler("default", "true")
    everything = backend.subscribe(f"{device.id}.#")
    assert check_verdicts(device.succeed("check"))["routing keys"] == "ok"
    device.configure(section, **keys)
    result = device.run("check")
    assert result.returncode == 77 and f"FAILED   routing keys   {named}: " in result.stdout
    assert [arrival.key for arrival in everything.wait(2)] == 2 * [f"{device.id}.probe"]


def test_check_tries_the_command_queue_and_takes_no_command(backend, device, office):
    device.add_handler("default", "true")
    device.succeed("setup")
    office.send()
    queue = f"commands.{device.id}"
    wait_until(lambda: backend.depth(queue) == 1, "the command")
    backend.add_user(device.id, read="^$")
    backend.adopt(device, login=f"{device.id}:secret@").configure("broker", declare="no")
    result = device.run("check")
    assert result.returncode == 77
    assert f"FAILED   command queue  cannot take commands from {queue}" in result.stdout

    backend.permit(device.id)
    assert check_verdicts(device.succeed("check"))["command queue"] == "ok"
    with backend.channel() as channel:
        assert not channel.basic_get(queue)[0].redelivered
