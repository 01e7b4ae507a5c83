"""The month's count of bytes against a real link, its limit, and the pauses after a refusal."""

import datetime
import json
import re
import shutil
import time

import pytest

from certificates import issue
from counted_link import RELAY_IPV4, RELAY_IPV6, SILENT_IPV4, CountedLink
from waiting import wait_until

pytestmark = pytest.mark.feature("BYTE_BUDGET")


@pytest.fixture
def counted_link(backend):
    link = CountedLink(backend.broker.tls_port)
    yield link
    link.close()


def used_bytes(device):
    return device.status()["month"]["bytes"]


def wait_for_a_long_pause(device, least_s=7):
    """Waits until the agent has that long or more to wait, and returns when that time will end."""
    def find_end_s():
        now_s = time.monotonic()
        left = re.search(r"the next try is in (\d\d?)s", device.run("status").stdout)
        return left and int(left[1]) >= least_s and now_s + int(left[1])
    return wait_until(find_end_s, "a long pause")


def stop_and_count(device, link):
    """Returns the device's count and the link's, once the last packets have passed."""
    device.stop()
    time.sleep(0.3)
    return used_bytes(device), link.ip_bytes


@pytest.mark.parametrize("host", [RELAY_IPV4, f"[{RELAY_IPV6}]"], ids=["IPv4", "IPv6"])
def test_the_count_is_within_a_tenth_of_the_packets_on_the_link(backend, device, counted_link,
                                                                host):
    def idle():
        device.wait_for(connected=True)
        time.sleep(2)

    def lone_messages():
        for _ in range(10):
            device.send("12.5")
            device.wait_for(pending=0)

    def backlog():
        device.send_lines([str(number) * 100 for number in range(300)])
        device.wait_for(pending=0)

    def wrong_password():
        tries = len(counted_link.accepted_at)
        wait_until(lambda: len(counted_link.accepted_at) > tries, "another try")
        device.wait_for_log("ACCESS_REFUSED")
        # If it stopped during a try, the broker's answer would come too late to be counted.
        wait_for_a_long_pause(device, 2)

    def closed_port():
        device.wait_for_log("Connection refused")

    device.configure("broker", server_name="localhost", heartbeat="2s", declare="no")
    before = (0, 0)
    for traffic, url_parts in [(idle, {}), (lone_messages, {}), (backlog, {}),
                               (wrong_password, {"login": "nobody:wrong@"}),
                               (closed_port, {"port": 1})]:
        backend.adopt(device, **{"host": host, "port": counted_link.port, **url_parts})
        device.start(wrapper=counted_link.near.wrapper)
        traffic()
        after = stop_and_count(device, counted_link)
        counted, carried = (now - then for now, then in zip(after, before))
        assert carried and counted == pytest.approx(carried, rel=0.1), traffic.__name__
        before = after


@pytest.mark.once
def test_a_broker_that_never_answers_costs_its_repeated_packets(device, counted_link):
    device.configure("broker", url=f"amqp://{SILENT_IPV4}")
    device.start(wrapper=counted_link.near.wrapper)
    wait_until(lambda: counted_link.ip_bytes > 100, "a second packet")
    counted, carried = stop_and_count(device, counted_link)
    assert counted == pytest.approx(carried, rel=0.1)


def test_a_spent_budget_outlives_a_crash_and_ends_with_a_reload_or_the_month(backend, device,
                                                                             telemetry, set_clock):
    def set_date(text):
        set_clock(int(datetime.datetime.fromisoformat(text).timestamp() - time.time()))

    backend.adopt(device, scheme="amqp").configure("broker", declare="no")
    device.configure("publish", monthly_bytes="50K", zone="JST-9")
    set_date("2031-03-31T14:00:00+00:00")
    readings = device.send_lines(["x" * 1000] * 100)
    device.start()
    device.wait_for_log("50K are spent, so only high-priority messages and commands")
    assert 50 * 1024 <= used_bytes(device) <= 60 * 1024
    wait_until(lambda: saved_bytes(device) >= 50 * 1024, "the ledger")
    # What is confirmed in the last second before a crash is sent again, and counts again.
    wait_until(lambda: 0 < len(telemetry.ids) == 100 - device.status()["pending"]
               == 100 - saved_pending(device), "the cursor")
    device.kill()
    assert device.status()["month"]["spent"]
    assert "spent, so only high-priority" in device.run("status").stdout
    assert "tarry_month_spent 1" in device.run("status", "--prometheus").stdout

    device.configure("schedule health", every="1h", status="yes", priority="high",
                     key="<id>.health")
    device.start()
    health = wait_until(lambda: [each for each in telemetry.arrivals if each.id not in readings],
                        "the health message")
    month = json.loads(health[0].body)["month"]
    assert (month["spent"], month["max_bytes"]) == (True, 50 * 1024)
    assert len(set(telemetry.ids)) < 50

    device.configure("publish", monthly_bytes="100K")
    device.reload()
    device.wait_for_log("no longer spent")
    device.wait_for_log("100K are spent")
    telemetry.wait(60)
    assert device.status()["pending"]
    set_date("2031-03-31T15:00:00+00:00")
    device.status()
    telemetry.wait_for_ids(readings)
    assert used_bytes(device) < 50 * 1024


def saved_value(device, checkpoint, place):
    """Reads a value that only grows from a checkpoint, as docs/storage-format.md describes it."""
    files = [path.read_bytes() for path in device.state.glob(f"spool/{checkpoint}-?")]
    return max((int.from_bytes(file[16 + 8 * place:][:8], "little") for file in files), default=0)


def saved_bytes(device):
    return saved_value(device, "ledger", 35)


def saved_pending(device):
    cursor = "telemetry-normal-now/cursor"
    return saved_value(device, cursor, 3) - saved_value(device, cursor, 0)


@pytest.mark.slow
def test_a_refused_device_tries_again_as_soon_as_a_secret_changes(backend, make_device, tmp_path):
    """Each of them is refused in another way, and all wait at the same time."""
    ca = backend.broker.ca
    stranger = issue(tmp_path, "stranger", is_ca=True)
    password, authority, certificate = devices = [make_device() for _ in range(3)]

    backend.add_user(password.id, "right")
    for word in ["wrong", "right"]:
        (password.folder / word).mkdir()
        (password.folder / word / "password").write_text(word)
    (password.folder / "current").symlink_to("wrong")
    (password.folder / "next").symlink_to("right")
    backend.adopt(password, login=f"{password.id}@")
    password.configure("broker", password_file="current/password")

    shutil.copy(stranger.cert_file, authority.folder / "ca.crt")
    backend.adopt(authority).configure("broker", ca_file="ca.crt")

    backend.add_user(certificate.id)
    client = issue(certificate.folder, certificate.id, ca, valid_days=(-9, -1))
    backend.adopt(certificate, login="").configure("broker", cert_file=client.cert_file,
                                                   key_file=client.key_file)
    cures = [lambda: (password.folder / "next").replace(password.folder / "current"),
             lambda: shutil.copy(ca.cert_file, authority.folder / "ca.crt"),
             lambda: issue(certificate.folder, certificate.id, ca)]

    for device in devices:
        device.configure("publish", upload_interval="6h")
        device.start()
    for device, cure in zip(devices, cures):
        pause_ends_s = wait_for_a_long_pause(device)
        cure()
        device.wait_for_log("connected to")
        assert time.monotonic() < pause_ends_s
