"""[broker] proxy, through Debian's tinyproxy."""

import contextlib
import socket
import subprocess
import threading

import pytest

from broker import free_port
from builds import assert_does_the_main_job
from device import check_verdicts
from waiting import PROMPT_S, wait_until

PASSWORD = "s3cret.pass"


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def start_tinyproxy(request, root, tmp_path):
    def start(*settings, wrapper=(), port=None):
        port = port or free_port()
        (tmp_path / "proxy.conf").write_text("\n".join(
            [f"Port {port}", "Listen 127.0.0.1", "LogLevel Connect", *settings, ""]))
        with open(tmp_path / "proxy.log", "ab") as log:
            process = subprocess.Popen(
                [*wrapper, root / "build/downloads/tinyproxy-bin/usr/bin/tinyproxy", "-d", "-c",
                 tmp_path / "proxy.conf"], stdout=log, stderr=log)
        request.addfinalizer(lambda: (process.kill(), process.wait()))
        wait_until(lambda: accepts(port), "tinyproxy")
        return port
    return start


@pytest.mark.parametrize("login", ["", f"plant:{PASSWORD}@", "pl%61nt:s3cret%2Epass@"])
def test_messages_and_commands_pass(backend, device, start_tinyproxy, tmp_path, login):
    port = start_tinyproxy(f"BasicAuth plant {PASSWORD}" if login else "")
    device.configure("broker", proxy=f"http://{login}127.0.0.1:{port}/")
    assert_does_the_main_job(backend, device)
    report = device.succeed("check")
    assert list(check_verdicts(report))[4:8] == ["DNS", "TCP", "proxy", "TLS"]
    assert f"CONNECT localhost:{backend.broker.tls_port}" in (tmp_path / "proxy.log").read_text()
    assert "s3cret" not in report + device.log + device.succeed("status")


@pytest.mark.parametrize("scheme", ["amqps", "amqp"])
def test_only_the_proxy_has_to_know_the_brokers_name(backend, device, telemetry, start_tinyproxy,
                                                     mounts, scheme):
    (device.folder / "hosts").write_text("127.0.0.1 broker.test\n")
    mounts.run("mount", "--bind", device.folder / "hosts", "/etc/hosts")
    port = start_tinyproxy(wrapper=mounts.wrapper)
    backend.adopt(device, host="broker.test", scheme=scheme)
    device.configure("broker", proxy=f"http://127.0.0.1:{port}")
    device.connect()
    sent = device.send(stdin=bytes(1 << 20))
    assert telemetry.wait(1)[0].id == sent


def test_a_slow_link_and_a_proxy_that_comes_late(device, telemetry, start_tinyproxy,
                                                 make_slow_link):
    port = free_port()
    device.configure("broker", proxy=f"http://127.0.0.1:{port}", declare="no")
    device.start()
    sent = device.send("-d", "1s", "x")
    device.wait_for_log(f"the proxy 127.0.0.1:{port}: Connection refused")
    start_tinyproxy(port=port)
    device.configure("broker", proxy=f"http://127.0.0.1:{make_slow_link(port).port}")
    device.reload()
    assert telemetry.wait(1)[0].id == sent


@pytest.mark.parametrize("setting, login, code, cause, cure", [
    (f"BasicAuth plant {PASSWORD}", "", 77, "answers 407", "add a login"),
    (f"BasicAuth plant {PASSWORD}", "plant:s3cret@", 77, "answers 40[17]", "correct the user"),
    ("ConnectPort 443", "", 77, "answers 403", "allow CONNECT"),
])
def test_a_refusal_is_named_with_its_cure(device, start_tinyproxy, setting, login, code, cause,
                                          cure):
    device.configure("broker", proxy=f"http://{login}127.0.0.1:{start_tinyproxy(setting)}")
    result = device.run("check")
    assert (result.returncode, check_verdicts(result.stdout)["proxy"]) == (code, "FAILED")
    assert cure in result.stdout.splitlines()[-1]
    device.start()
    device.wait_for_log(f"the proxy 127.0.0.1:.*{cause}.*{cure}")
    assert "s3cret" not in result.stdout + device.log


def test_a_broker_that_the_proxy_cannot_reach(backend, device, start_tinyproxy):
    backend.adopt(device, port=1).configure("broker", proxy=f"http://127.0.0.1:{start_tinyproxy()}")
    assert "let the proxy reach them" in device.fail(69, "setup")


@pytest.mark.parametrize("answer, code, cause", [
    (b"SSH-2.0-OpenSSH\r\n", 76, "not HTTP"), (b"", 69, "hung up with no answer"),
    (b"HTTP/1.1 200 OK\r\n" + b"X: y\r\n" * 5000, 76, "longer than 16384"),
    (b"HTTP/1.0 502 \x1b[2J\n\n", 69, "502 \\x1b[2J"),
], ids=["other protocol", "no answer", "endless", "control bytes"])
def test_what_no_proxy_should_answer(device, answer, code, cause):
    def serve():
        with listener.accept()[0] as client, contextlib.suppress(OSError):
            client.recv(4096)
            client.sendall(answer)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        device.configure("broker", proxy=f"http://127.0.0.1:{listener.getsockname()[1]}")
        assert cause in device.fail(code, "setup")


def test_a_silent_proxy_holds_up_neither_intake_nor_a_stop(device):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        device.configure("broker", proxy=f"http://127.0.0.1:{mute.getsockname()[1]}")
        device.start()
        with mute.accept()[0]:
            device.assert_answers()
            device.stop(PROMPT_S)


@pytest.mark.parametrize("value, cause", [
    ("127.0.0.1:3128", "must start with http://"), ("socks5://u:s3cret@127.0.0.1", "no other kind"),
    ("http://u:s3cret@127.0.0.1/proxy.pac", "has a path"), ("http://u:s3cret", "the port is not"),
])
def test_a_bad_value_is_named_and_not_shown(offline, value, cause):
    offline.configure("broker", proxy=value)
    complaint = offline.fail(78, "status")
    assert cause in complaint and "s3cret" not in complaint
