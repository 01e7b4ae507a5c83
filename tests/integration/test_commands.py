import time

from waiting import now_ms, wait_until


def wait_for_commands(device, **counts):
    def matches():
        commands = device.status()["commands"]
        return all(commands[name] == count for name, count in counts.items())
    wait_until(matches, f"commands {counts}")


def test_a_delayed_command_runs_its_handler(backend, device, make_device):
    device.add_handler("open", "date +%s%3N >at; cat >body; env >environment; ls /proc/$$/fd >fds")
    device.environment["SECRET"] = "the agent's own"
    device.connect()
    office = backend.adopt(make_device())
    office.start()
    before_ms = now_ms()
    body = b"$(reboot) \x00\xff"
    office.send("--command", "-k", device.id, "--type", "open", "-d", "1.2s", "--id", "; rm -r *",
                stdin=body)
    wait_for_commands(device, done=1)
    assert int(device.read("at")) >= before_ms + 1200
    assert (device.folder / "body").read_bytes() == body
    environment = dict(line.split("=", 1) for line in device.read("environment").splitlines())
    assert "SECRET" not in environment
    assert [environment[f"TARRY_{name}"] for name in ("ID", "KEY", "TYPE", "ATTEMPT")] == [
        "; rm -r *", device.id, "open", "1"]


def test_a_command_that_was_never_acknowledged_comes_again(device):
    device.add_handler("default", "echo ran >>runs; [ -e go ] || sleep 5")
    device.connect()
    device.send("--command", "body")
    wait_until(lambda: device.read("runs"), "the handler")
    device.kill()
    (device.folder / "go").touch()
    device.start()
    wait_for_commands(device, done=1)
    assert device.read("runs") == "ran\nran\n"


def test_a_command_waits_on_the_broker_while_the_agent_is_down(backend, device):
    device.add_handler("default", "cat >>bodies")
    device.succeed("setup")
    backend.publish("commands.delay.in", device.id, b"from pika", headers={"delay-2": 1})
    device.start()
    wait_for_commands(device, done=1)
    device.stop()
    assert (device.read("bodies"), backend.depth(f"commands.{device.id}")) == ("from pika", 0)


def test_a_failing_handler_is_tried_again(device):
    device.add_handler("flaky", 'echo $TARRY_ATTEMPT >>attempts; [ "$TARRY_ATTEMPT" = 3 ]',
                       retry_delay="50ms")
    device.add_handler("broken", "echo no such valve; exit 7", retries=1, retry_delay=0)
    device.connect()
    device.send("--command", "--type", "flaky", "")
    device.send("--command", "--type", "broken", "")
    wait_for_commands(device, done=1, failed=1)
    assert device.read("attempts") == "1\n2\n3\n"
    assert "exit status 7: no such valve" in device.log


def test_a_timeout_ends_the_whole_group(device):
    device.add_handler("default", "(trap '' TERM; sleep 3; touch survivor) & wait", timeout="200ms",
                       retries=0)
    device.connect()
    device.send("--command", "")
    wait_for_commands(device, failed=1)
    time.sleep(3.5)
    assert "timed out" in device.log and not (device.folder / "survivor").exists()


def test_only_what_the_configuration_names_can_run(backend, device):
    device.add_handler("open", "echo $TARRY_ID >>runs", allow="admin")
    device.connect()
    backend.add_user("intruder")
    publish = backend.publish
    publish("commands", device.id, type="../open.sh", user_id="admin")
    publish("commands", device.id, user_id="admin")
    publish("commands", device.id, type="open")
    publish("commands", device.id, type="open", login="intruder:secret@", user_id="intruder")
    publish("commands", "other", type="open", user_id="admin", headers={"BCC": [device.id]})
    publish("commands", device.id, type="open", user_id="admin", headers={"tarry-deadline": "1"})
    publish("commands", device.id, type="open", user_id="admin", message_id="good")
    wait_for_commands(device, done=1, refused=6)
    assert device.read("runs") == "good\n"


def test_an_id_that_comes_again_runs_once(device):
    device.add_handler("default", "echo $TARRY_ID >>runs")
    device.connect()
    for command_id in "aab":
        device.send("--command", "--id", command_id, "")
    wait_for_commands(device, done=2)
    assert device.read("runs") == "a\nb\n"
