"""What the logins of an office may do, and what they are told when they may not."""

import pika
import pytest

from waiting import wait_until


def test_an_operator_can_run_the_office_s_commands(backend, device, operator):
    device.configure("agent", managed_by=operator.user)
    device.connect()
    shell = operator.shell
    # The default is to declare, which this login may not.
    shell.configure("broker", declare=None)
    assert shell.succeed("push", "-k", device.id, "--reset", "--wait", "50s").endswith("applied\n")
    assert "CERTIFICATE REQUEST" in shell.succeed("csr", "-k", device.id)
    assert device.id in shell.succeed("fleet") and device.id in shell.succeed("results")
    listener = shell.listen("-k", f"{device.id}.reading", "--count", "1")
    device.send("12.5")
    assert listener.stdout.read().endswith("12.5\n")
    assert "ok       history" in shell.succeed("check")


def test_an_operator_can_change_no_topology_and_take_no_commands(backend, device, operator):
    device.add_handler("default", "true")
    device.succeed("setup")
    queue, history = f"commands.{device.id}", "telemetry.delay.history"

    def watch(channel, exchange):
        channel.queue_declare("commands.delay.listen-x", exclusive=True)
        channel.queue_bind("commands.delay.listen-x", exchange, "#")
    attempts = [
        lambda channel: channel.basic_get(queue),
        lambda channel: channel.basic_get(f"{queue}:cancels"),
        lambda channel: channel.basic_get("commands.delay.parked"),
        lambda channel: channel.basic_get("commands.delay.wait-1000"),
        lambda channel: channel.queue_purge(queue),
        lambda channel: channel.queue_delete(history),
        lambda channel: channel.queue_declare("mine", durable=True),
        lambda channel: channel.queue_bind(queue, "commands", "#"),
        lambda channel: channel.queue_unbind(queue, "commands", device.id),
        lambda channel: channel.exchange_delete("commands.delay.in"),
        lambda channel: channel.exchange_unbind("telemetry", "telemetry.delay.out"),
        lambda channel: channel.exchange_unbind(f"{history}.in", "telemetry.delay.out"),
        lambda channel: channel.basic_publish("", queue, b""),
        lambda channel: channel.basic_publish("telemetry.delay.in", f"{device.id}.result", b""),
        lambda channel: watch(channel, "commands"),
        lambda channel: watch(channel, "commands.delay.out"),
    ]
    for attempt in attempts:
        with backend.channel(operator.login) as channel:
            with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="ACCESS_REFUSED"):
                attempt(channel)
    complaint = operator.shell.fail(77, "listen", "--command")
    assert "and read on commands.delay.out" in complaint


def test_a_back_end_s_login_is_told_which_permission_it_lacks(backend, device):
    backend.add_user(device.id, configure=r"^office\.", write=r"^commands\.delay\.in$|^office\.",
                     read=r"^telemetry$|^office\.")
    backend.adopt(device, login=f"{device.id}:secret@")
    assert "permissions on telemetry.delay.listen-*" in device.fail(77, "listen")
    assert "needs read permission on it" in device.fail(77, "fleet")
    output = device.succeed("check")
    assert "ok       commands" in output and "needs read permission on it" in output


def test_unparking_another_user_s_commands_names_the_tag_that_it_takes(bare_backend, pioneer):
    pioneer.use_small_ladders().succeed("setup")
    bare_backend.add_user(pioneer.id)
    bare_backend.publish("commands.delay.in", "pump-9", login=f"{pioneer.id}:secret@",
                         user_id=pioneer.id)
    assert "needs the tag impersonator" in pioneer.fail(69, "unpark", "--command")
    wait_until(lambda: bare_backend.depth("commands.delay.parked") == 1, "it to stay parked")
