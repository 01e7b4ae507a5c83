"""tarry fleet reads no more of a long history than it needs, and its answer is the same."""

import json
import shutil

import pika
import pytest

from waiting import now_ms, wait_until

pytestmark = pytest.mark.feature("OFFICE")
BODY_BYTES = 1000


@pytest.fixture
def shell(bare_backend, pioneer):
    pioneer.use_small_ladders().succeed("setup")
    bare_backend.bind("#", **{"x-max-length": 1})
    return pioneer


def fill(backend, numbers, pending):
    body = json.dumps({"version": "9.9", "pending": pending}).ljust(BODY_BYTES)
    properties = pika.BasicProperties(type="tarry-health", headers={"tarry-accepted": now_ms()})
    with backend.open() as connection:
        channel = connection.channel()
        for number in numbers:
            if number == numbers[-1]:
                channel.confirm_delivery()
            channel.basic_publish("telemetry.delay.in", f"{number}.health", body, properties)


def backlogs(shell, *flags):
    rows = map(json.loads, shell.succeed("fleet", "--json", *flags).splitlines())
    return {int(row["device"]): row["pending"] for row in rows}


def test_it_is_read_to_its_very_end_and_then_only_from_there(bare_backend, shell, make_proxy):
    assert shell.succeed("fleet").endswith("silent: 0 of 0\n")
    link = make_proxy(bare_backend.broker.tls_port)
    bare_backend.adopt(shell, port=link.port)
    fill(bare_backend, range(9000), pending=1)
    assert backlogs(shell) == dict.fromkeys(range(9000), 1)
    fill(bare_backend, range(8990, 9010), pending=2)
    link.bytes_down = 0
    answer = backlogs(shell)
    assert answer == dict.fromkeys(range(8990), 1) | dict.fromkeys(range(8990, 9010), 2)
    # The broker sends some messages only to say where the stream ends, and how old they are.
    assert link.bytes_down < 2000 * BODY_BYTES
    assert backlogs(shell, "--since", "1h") == answer


def test_a_list_needs_only_the_part_that_has_all_of_its_devices(bare_backend, shell, make_proxy):
    fill(bare_backend, [1000], pending=7)
    for hour in range(24):
        fill(bare_backend, range(300), pending=hour)
    link = make_proxy(bare_backend.broker.tls_port)
    bare_backend.adopt(shell, port=link.port)
    devices = shell.folder / "devices"
    devices.write_text("".join(f"{number}\n" for number in range(300)))
    assert backlogs(shell, "--devices", devices) == dict.fromkeys(range(300), 23)
    assert link.bytes_down < 12 * 300 * BODY_BYTES
    devices.write_text("5\n1000\n1001\n")
    assert backlogs(shell, "--devices", devices) == {5: 23, 1000: 7, 1001: None}


def test_the_cache_changes_no_answer(bare_backend, shell):
    fill(bare_backend, range(3), pending=1)
    assert backlogs(shell) == {0: 1, 1: 1, 2: 1}
    [cache] = (shell.folder / "cache/tarry").iterdir()
    cache.write_bytes(cache.read_bytes().replace(b"9.9", b"6.6"))
    assert "6.6" not in shell.succeed("fleet")

    with bare_backend.channel() as channel:
        channel.queue_delete("telemetry.delay.history")
    shell.configure("office", history_size="1M")
    shell.succeed("setup")
    fill(bare_backend, range(2, 6), pending=2)
    assert backlogs(shell) == {2: 2, 3: 2, 4: 2, 5: 2}

    def has_lost_the_oldest():
        fill(bare_backend, range(10, 210), pending=3)
        return list(backlogs(shell).values()) == [3] * 200
    wait_until(has_lost_the_oldest, "the broker to drop them")

    shutil.rmtree(cache.parent)
    cache.parent.touch()
    result = shell.run("fleet")
    assert result.stdout.endswith("silent: 0 of 200\n") and result.returncode == 0
    assert "warning: cannot write the cache" in result.stderr
