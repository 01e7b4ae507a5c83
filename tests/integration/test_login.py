import time
from urllib.parse import quote

import pytest

from backend import Backend
from certificates import issue


def test_external_login_takes_the_id_from_the_certificate(backend, device, telemetry):
    client = issue(device.folder, device.id, backend.broker.ca)
    backend.add_user(device.id)
    backend.adopt(device, login="")
    device.configure("agent", id=None)
    device.configure("broker", cert_file=client.cert_file.name, key_file=client.key_file.name)
    device.connect()
    device.send("hello")
    assert telemetry.wait(1)[0].properties.app_id == device.status()["id"] == device.id


def test_a_percent_encoded_url(broker, make_device):
    backend = Backend(broker, "plant/é 1%")
    user, password = "ü@ser:1", "p@ss/wörd:%?#; " + "x" * 600
    backend.add_user(user, password)
    device = backend.adopt(make_device(), login=f"{quote(user)}:{quote(password, safe='')}@")
    device.configure("publish", scheme="queues")
    device.connect()
    subscription = backend.subscribe("#")
    assert device.send("hello") == subscription.wait(1)[0].id
    backend.close()


@pytest.mark.parametrize("password", ["a;b", "a#b", ";a", "#a", "a@b", "a:b", "a=b'\""])
def test_a_password_arrives_whole_with_no_encoding(backend, device, password):
    backend.add_user(device.id, password)
    backend.adopt(device, login=f"{device.id}:{password}@").connect()
    assert device.status()["last_error"] is None


def test_a_password_file_as_an_editor_saves_it(backend, device):
    backend.add_user(device.id, " two ; words #")
    (device.folder / "password").write_bytes(b"\xef\xbb\xbf two ; words #\r\n")
    backend.adopt(device, login=f"{device.id}@").configure("broker", password_file="password")
    device.connect()
    assert device.status()["last_error"] is None


def test_a_refused_login_is_named_and_no_password_shows(backend, device):
    backend.adopt(device, login="admin:hunter2@").start()
    device.wait_for_log("ACCESS_REFUSED")
    shown = [device.log, device.succeed("status"), device.succeed("status", "--json"),
             device.fail(77, "setup"), device.fail(77, "listen")]
    assert all("ACCESS_REFUSED" in text and "hunter2" not in text for text in shown)


def test_plain_text_works_when_asked_for(backend, device, telemetry):
    backend.adopt(device, scheme="amqp").configure("broker", ca_file="missing")
    device.connect()
    assert device.send("plain") == telemetry.wait(1)[0].id


def test_heartbeats_keep_an_idle_connection(device, link):
    device.configure("broker", heartbeat="2s")
    device.connect()
    time.sleep(9)
    assert (len(link.accepted_at), device.status()["last_error"]) == (1, None)
