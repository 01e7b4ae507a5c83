import socket
import ssl
from pathlib import Path

import pytest

from backend import Backend
from broker import has_ipv6
from certificates import LOOPBACK, issue
from features import needing
from needs import with_system_libraries_too
from proxy import server_context
from waiting import PATIENCE_S, PROMPT_S

pytestmark = with_system_libraries_too
VERSIONS = [needing("TLS_1_2", ssl.TLSVersion.TLSv1_2), ssl.TLSVersion.TLSv1_3]


def assert_round_trip(device, telemetry):
    device.connect()
    sent = device.send("-d", "20ms", "over TLS")
    assert telemetry.wait(1)[0].id == sent


@pytest.fixture
def ca(backend):
    return backend.broker.ca


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST", "127.0.0.1", "[::1]"])
def test_the_broker_is_reached_by_name_and_by_address(backend, device, telemetry, host):
    if host == "[::1]" and not has_ipv6():
        pytest.skip("this machine has no IPv6 loopback")
    assert_round_trip(backend.adopt(device, host=host), telemetry)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["tlsv1.2", "tlsv1.3"])
@pytest.mark.feature("RSA")
def test_a_strict_broker_with_an_rsa_chain(make_broker, make_device, tmp_path, version):
    ca = issue(tmp_path, "root", is_ca=True, key_kind="rsa2048")
    server = issue(tmp_path, "server", ca, hosts=LOOPBACK, key_kind="rsa2048")
    client = issue(tmp_path, "pump-7", ca, key_kind="rsa2048")
    broker = make_broker(f"""
ssl_options.versions.1 = {version}
ssl_options.cacertfile = {ca.cert_file}
ssl_options.certfile = {server.cert_file}
ssl_options.keyfile = {server.key_file}
ssl_options.fail_if_no_peer_cert = true""")
    broker.start()
    backend = Backend(broker)
    backend.add_user("pump-7")
    device = make_device()
    device.configure("publish", scheme="queues")
    device.configure("broker", url=backend.url(), ca_file=ca.cert_file)
    assert "client certificate" in device.fail(69, "listen")

    device.configure("broker", url=backend.url(login=""), cert_file=client.cert_file,
                     key_file=client.key_file)
    device.connect()
    subscription = backend.subscribe("#")
    assert device.send("-d", "20ms", "mutual") == subscription.wait(1)[0].id


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("kinds", [
    ("rsa4096", "rsa2048", "rsa2048"), ("p384", "p384", "p256"), ("rsa2048", "p521", "p384"),
])
@pytest.mark.feature("RSA", "MORE_CURVES")
def test_chains_with_an_intermediate(device, telemetry, serve, tmp_path, version, kinds):
    root = issue(tmp_path, "root", is_ca=True, key_kind=kinds[0])
    middle = issue(tmp_path, "middle", root, is_ca=True, key_kind=kinds[1])
    proxy = serve(issue(tmp_path, "leaf", middle, hosts=LOOPBACK, key_kind=kinds[2]), version)
    device.configure("broker", ca_file=root.cert_file)
    assert_round_trip(device, telemetry)
    assert proxy.handshakes == [version.name.replace("_", ".")]


@pytest.mark.parametrize("server_chooses", [False, True])
@pytest.mark.feature("RSA", "TLS_1_2")
def test_a_tls_1_2_server_that_likes_rsa_pss(device, serve, ca, tmp_path, server_chooses):
    proxy = serve(issue(tmp_path, "leaf", ca, hosts=LOOPBACK, key_kind="rsa2048"),
                  ssl.TLSVersion.TLSv1_2)
    if not server_chooses:
        proxy.tls.options &= ~ssl.OP_CIPHER_SERVER_PREFERENCE
    device.connect()
    # The first connection may offer only TLS 1.3.
    assert len(proxy.accepted_at) <= 2 and device.status()["last_error"] is None


def record(kind, payload):
    return bytes([kind, 3, 3]) + len(payload).to_bytes(2, "big") + payload


def test_a_hello_that_confuses_the_two_versions_is_refused(backend, device):
    """CVE-2026-115490: the version 3.4 in the old field, and no supported_versions."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE_S)
        backend.adopt(device, host="127.0.0.1", port=listener.getsockname()[1]).start()
        with listener.accept()[0] as client:
            hello = client.recv(4096)
            session = hello[43:44 + hello[43]]
            body = b"\3\4" + bytes(range(32)) + session + b"\x13\x03\0"
            client.sendall(record(22, b"\2" + len(body).to_bytes(3, "big") + body))
            # A client that has accepted it waits for the certificate, and says nothing.
            client.settimeout(PROMPT_S)
            assert client.recv(1) == bytes([21])


@pytest.mark.parametrize("host, server_name, sent", [
    ("127.0.0.1", "mq.example", "mq.example"), ("localhost", "MQ.Example", "mq.example"),
    ("localhost", "192.0.2.7", None),
])
def test_server_name_is_verified_and_sent_in_place_of_the_host(device, telemetry, serve, ca,
                                                               tmp_path, host, server_name, sent):
    proxy = serve(issue(tmp_path, "leaf", ca, hosts=["mq.example", "192.0.2.7"]), host=host)
    names = []
    proxy.tls.sni_callback = lambda _socket, name, _context: names.append(name)
    assert "set [broker] server_name" in device.fail(69, "setup")
    device.configure("broker", server_name=server_name)
    assert_round_trip(device, telemetry)
    assert names[-1] == sent


def test_with_server_name_the_host_no_longer_counts(device):
    device.configure("broker", server_name="mq.example")
    assert "for another host name than mq.example" in device.fail(69, "setup")
    device.configure("broker", server_name="mq.example:5671")
    assert "server_name: it is a host name alone" in device.fail(78, "setup")


@pytest.mark.parametrize("host, name", [("localhost", "localhost"), ("127.0.0.1", None)])
def test_sni_carries_a_name_and_never_an_address(device, serve, ca, tmp_path, host, name):
    proxy = serve(issue(tmp_path, "leaf", ca, hosts=LOOPBACK), host=host)
    names = []
    proxy.tls.sni_callback = lambda _socket, server_name, _context: names.append(server_name)
    device.connect()
    assert names == [name]


def test_session_tickets_do_not_stop_reading(device, telemetry, serve, ca, tmp_path):
    proxy = serve(issue(tmp_path, "leaf", ca, hosts=LOOPBACK), ssl.TLSVersion.TLSv1_3)
    proxy.tls.num_tickets = 8
    assert_round_trip(device, telemetry)
    assert len(proxy.accepted_at) == 1


def test_a_whole_system_bundle(device, telemetry, ca, tmp_path):
    bundle = Path("/etc/ssl/certs/ca-certificates.crt").read_bytes()
    assert bundle.count(b"BEGIN CERTIFICATE") > 100
    own = ca.cert_file.read_bytes().replace(b"\n", b"\r\n")
    (tmp_path / "bundle").write_bytes(bundle + b"# our own\r\n" + own)
    device.configure("broker", ca_file=tmp_path / "bundle")
    assert_round_trip(device, telemetry)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_pinned_self_signed_certificate(device, telemetry, serve, tmp_path, version):
    leaf = issue(tmp_path, "leaf", hosts=LOOPBACK)
    serve(leaf, version)
    device.configure("broker", ca_file=leaf.cert_file)
    assert_round_trip(device, telemetry)


def signed_by_a_stranger(folder, _ca):
    return issue(folder, "leaf", issue(folder, "stranger", is_ca=True), hosts=LOOPBACK)


def signed_by_a_namesake_of_the_ca(folder, _ca):
    return issue(folder, "leaf", issue(folder, "ca", is_ca=True), hosts=LOOPBACK)


def signed_by_a_leaf(folder, ca):
    return issue(folder, "leaf", issue(folder, "device", ca), hosts=LOOPBACK)


def leaf(**options):
    return lambda folder, ca: issue(folder, "leaf", ca, **{"hosts": LOOPBACK, **options})


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("make, host, complaint", [
    (signed_by_a_stranger, "localhost", "not trusted: no CA in .*ca.crt signed it"),
    (signed_by_a_namesake_of_the_ca, "localhost", "not trusted"),
    (signed_by_a_leaf, "localhost", "not trusted"),
    (lambda folder, _ca: issue(folder, "ca", hosts=LOOPBACK), "localhost", "not trusted"),
    (leaf(hosts=["broker.example"]), "localhost", "for another host name than localhost"),
    (leaf(hosts=["localhost", "127.0.0.2"]), "127.0.0.1", "for another host name than 127.0.0.1"),
    (leaf(valid_days=(-9, -2)), "localhost", r"expired on \d{4}-"),
    (leaf(valid_days=(2, 9)), "localhost", "not yet valid.*this device's clock says"),
    needing("RSA", leaf(key_kind="rsa1024"), "localhost", "weak key"),
])
def test_a_bad_certificate_is_named_and_the_backlog_is_kept(device, telemetry, serve, ca, tmp_path,
                                                            version, make, host, complaint):
    proxy = serve(make(tmp_path, ca), version, host)
    device.start()
    sent = device.send("kept")
    device.wait_for_log(complaint)
    status = device.status()
    assert (status["connected"], status["pending"], proxy.bytes_up) == (False, 1, 0)
    assert "certificate" in status["last_error"]

    proxy.tls = server_context(issue(tmp_path, "good", ca, hosts=LOOPBACK))
    assert telemetry.wait(1)[0].id == sent


def test_tls_below_1_2_is_refused(device, serve, ca, tmp_path):
    with pytest.warns(DeprecationWarning):
        serve(issue(tmp_path, "leaf", ca, hosts=LOOPBACK), ssl.TLSVersion.TLSv1_1)
    assert "neither TLS 1.2 nor TLS 1.3" in device.fail(69, "setup")


def test_the_wrong_kind_of_port_is_named(backend, device):
    backend.adopt(device, port=backend.broker.port)
    assert "port for amqp://" in device.fail(76, "setup")
    backend.adopt(device, scheme="amqp", port=backend.broker.tls_port)
    assert "port for amqps://" in device.fail(76, "setup")


def test_a_client_certificate_from_an_unknown_ca_is_named(device, serve, ca, tmp_path):
    serve(issue(tmp_path, "leaf", ca, hosts=LOOPBACK), client_ca=ca)
    client = signed_by_a_stranger(tmp_path, ca)
    device.configure("broker", cert_file=client.cert_file, key_file=client.key_file)
    assert "does not trust the CA of the client certificate" in device.fail(69, "setup")
