"""A broker's name that has many addresses, of which only one works."""

import socket

import pytest

from broker import has_ipv6
from certificates import issue
from proxy import server_context
from waiting import PROMPT_S, wait_until


@pytest.fixture
def listen(request):
    def start(address, port, is_silent=False):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        listener = socket.create_server((address, port), family=family, backlog=0)
        request.addfinalizer(listener.close)
        # With its queue full, Linux drops each SYN, as a firewall does.
        if is_silent:
            request.addfinalizer(socket.create_connection((address, port)).close)
        return listener
    return start


@pytest.fixture
def resolve_to(backend, device, mounts):
    def configure(addresses, port):
        (device.folder / "hosts").write_text("".join(f"{each} broker.test\n" for each in addresses))
        (device.folder / "host.conf").write_text("multi on\n")
        for name in ["hosts", "host.conf"]:
            mounts.run("mount", "--bind", device.folder / name, f"/etc/{name}")
        device.tarry = [*mounts.wrapper, *device.tarry]
        backend.adopt(device, host="broker.test", port=port)
    return configure


@pytest.fixture
def behind(backend, device, make_proxy):
    """The broker on an address that sorts after those of the tests' other listeners."""
    leaf = issue(device.folder, "leaf", backend.broker.ca, hosts=["broker.test"])
    return make_proxy(backend.broker.port, server_context(leaf), address="127.1.0.250")


@pytest.mark.parametrize("count", [3, 30])
def test_silent_addresses_come_first(device, telemetry, listen, resolve_to, behind, count):
    silent = [f"127.1.0.{200 + number}" for number in range(count)]
    for address in silent:
        listen(address, behind.port, is_silent=True)
    resolve_to([*silent, "127.1.0.250"], behind.port)
    device.start()
    sent = device.assert_answers()
    assert telemetry.wait(1)[0].id == sent and device.status()["last_error"] is None


@pytest.mark.parametrize("works", ["IPv4", "IPv6"])
def test_one_family_is_silent(device, listen, resolve_to, behind, works, make_proxy):
    if not has_ipv6():
        pytest.skip("this machine has no IPv6 loopback")
    if works == "IPv4":
        good, silent = behind, ["::1"]
    else:
        good = make_proxy(behind.target_port, behind.tls, address="::1")
        silent = [f"127.1.0.{number}" for number in range(1, 13)]
    for address in silent:
        listen(address, good.port, is_silent=True)
    resolve_to([*silent, good.address], good.port)
    device.connect()
    assert device.status()["last_error"] is None


def test_an_address_that_accepts_and_then_says_nothing(device, listen, resolve_to, behind):
    mute = listen("127.1.0.200", behind.port)
    resolve_to(["127.1.0.200", "127.1.0.250"], behind.port)
    device.start()
    mute.settimeout(PROMPT_S)
    with mute.accept()[0]:
        device.wait_for(connected=True)


def test_the_most_telling_failure_is_the_one_that_shows(device, resolve_to, behind, tmp_path):
    behind.tls = server_context(issue(tmp_path, "stranger", hosts=["broker.test"]))
    resolve_to(["127.1.0.200", "127.1.0.250", "127.1.0.251"], behind.port)
    assert "not trusted" in device.fail(69, "setup")


@pytest.mark.slow
def test_with_every_address_silent_the_agent_stays_prompt(device, listen, resolve_to, behind):
    silent = [f"127.1.0.{number}" for number in range(1, 3)]
    for address in silent:
        listen(address, behind.port, is_silent=True)
    resolve_to(silent, behind.port)
    device.start()
    wait_until(lambda: device.assert_answers() and "timed out" in device.log, "the timeout")
    device.stop(PROMPT_S)
