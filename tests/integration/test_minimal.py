"""What only the minimal build does. TEST_BUILD=host-minimal runs the other tests on it."""

import re
import ssl

import pytest

from builds import assert_does_the_main_job, output_of, setting
from certificates import LOOPBACK, issue
from chains import write_chain
from test_chains import BOTH_CONNECT, NEITHER_CONNECTS, ONLY_OPENSSL_CONNECTS
from waiting import wait_until

pytestmark = [pytest.mark.needs("host-minimal"), pytest.mark.once]


@pytest.fixture
def device_build():
    return "host-minimal"


@pytest.fixture(params=["host", pytest.param("beaglebone-black", marks=pytest.mark.needs(
    "beaglebone-black", "beaglebone-black-minimal"))])
def command(request, root):
    return [*setting(request.param, "emulator"), root / "build" / request.param / "tarry-minimal"]


def test_it_does_the_main_job_with_a_certificate_as_its_login(backend, make_device, command):
    device = make_device(command)
    assert_does_the_main_job(backend, device)
    device.stop()
    client = issue(device.folder, device.id, backend.broker.ca)
    backend.add_user(device.id)
    backend.adopt(device, login="").configure("broker", cert_file=client.cert_file,
                                              key_file=client.key_file)
    device.connect()


def test_the_linker_has_dropped_what_is_left_out(root):
    texts = [b"CONNECT ", b"another agent has the id", b"out of order", b"unused queues",
             b"incorrect header check", b"CERTIFICATE REQUEST", b"is on trial", b"last-good",
             b"certificate ends in", b"x-stream-offset", b"tarry-groups", b"every later run",
             b"RSA PRIVATE KEY", b"extended master secret", b"AES-128", b"secp384r1", b"# TYPE",
             b"needs either every or at", b"-waiting-queue-", b"closed until the next upload"]
    full, minimal = ((root / "build" / name / "tarry").read_bytes()
                     for name in ["host", "host-minimal"])
    assert [text for text in texts if text in minimal or text not in full] == []


def test_commands_and_flags_that_are_left_out_are_refused_by_name(offline):
    for name in ["setup", "unpark", "check", "listen", "list", "cancel", "push", "csr", "reload",
                 "fleet", "results"]:
        assert f"this build of tarry leaves the command {name} out" in offline.fail(64, name)
    assert re.findall(r"(?m)^tarry (\w+)", offline.succeed("--help")) == ["run", "send", "status"]
    assert re.findall("--batch|--wait|--prometheus", offline.succeed("--help")) == []
    assert "leaves batches out" in offline.fail(64, "send", "--batch", "1s", "x")
    assert "--wait: this build of tarry leaves" in offline.fail(64, "send", "--wait", "1s", "x")
    assert "--prometheus: this build of tarry leaves" in offline.fail(64, "status", "--prometheus")
    offline.start()
    for request in [b"list", b"cancel id=a"]:
        with offline.open_socket() as client:
            client.sendall(b"tarry/1 %s\n" % request)
            assert client.recv(200).startswith(b"error 64 %s: this build" % request.split()[0])


@pytest.mark.parametrize("section, key, value, name", [
    ("broker", "proxy", "http://127.0.0.1:1", "proxy"), ("office", "history", "1d", "history"),
    ("agent", "managed_by", "office", "managed_by"), ("schedule load", "every", "1s", "[schedule]"),
    ("command default", "retry_jitter", "50%", "retry_jitter"),
    ("publish", "compress", "gzip", "compress: gzip"), ("publish", "zone", "UTC0", "zone"),
    ("publish", "scheme", "queues", "scheme: queues"), ("publish", "max_delay", "1d", "max_delay"),
    ("publish", "monthly_bytes", "1M", "monthly_bytes"),
    ("publish", "upload_interval", "1h", "upload_interval"),
    ("publish", "upload_window", "02:00-03:00", "upload_window"),
    ("publish", "skip_ladder", "yes", "skip_ladder"),
    ("commands", "cancel_queue", "yes", "cancel_queue"),
    ("commands", "resolution", "1s", "resolution"),
])
def test_a_key_that_is_left_out_is_refused_by_name(offline, section, key, value, name):
    offline.configure(section, **{key: value})
    assert f"{name}: this build of tarry leaves" in offline.fail(78, "run")


def test_a_key_may_turn_off_what_is_left_out(offline):
    offline.configure("publish", scheme="ladder", compress="none", skip_ladder="no")
    offline.configure("commands", cancel_queue="no")
    offline.start()


def test_each_build_sends_what_the_other_has_stored(tarry, device, link, telemetry):
    """Their checksums take different ways, so the bodies have every size up to 40."""
    minimal, bodies, sent = device.tarry, ["x" * size for size in range(40)], []
    for writer, reader in [(minimal, tarry), (tarry, minimal)]:
        link.refuse()
        device.tarry = writer
        device.start()
        sent += device.send_lines(bodies)
        device.stop()
        sent += device.send_lines(bodies)
        link.listen()
        device.tarry = reader
        device.start()
        device.wait_for(pending=0)
        device.stop()
    assert [(each.id, each.body.decode()) for each in telemetry.wait(160)] == list(
        zip(sent, bodies * 4))


def test_what_it_cannot_send_whole_waits_for_a_full_build(tarry, device, link, telemetry):
    minimal, device.tarry = device.tarry, tarry
    (device.folder / "level").write_text("7")
    device.configure("schedule level", every="1h", file="level", format="csv")
    link.refuse()
    device.start()
    device.send_lines("ab", "--batch", "1s")
    device.wait_for(pending=3)
    wait_until(lambda: any(b"a\nb\n" in each for each in device.stored().values()), "the batch")
    device.stop()
    del device.sections["schedule level"]
    device.configure("agent")

    link.listen()
    device.tarry = minimal
    device.start()
    sent = device.send("plain")
    device.wait_for(confirmed=1, pending=3)
    assert [arrival.id for arrival in telemetry.wait(1)] == [sent]
    assert "wait for a build that can" in device.log
    # On ext4, the full build has left zeros behind its last record.
    assert "damaged" not in device.log
    device.stop()
    device.tarry = tarry
    device.start()
    batch, row = sorted((each.body for each in telemetry.wait(3)[1:]))
    assert batch == b"a\nb\n" and re.fullmatch(rb"time,\w+\n20\S+Z,7\n", row)


def complaint_of(device):
    """Returns None if the agent connects."""
    result = device.spawn("run", stderr=open(device.folder / "agent.log", "wb"))
    wait_until(lambda: "connect" in device.log or result.poll(), "a verdict")
    result.terminate()
    result.wait()
    return None if "connected to" in device.log else device.log


@pytest.mark.parametrize("root_kind, middle_kind, leaf_kind", [
    ("p256", "p256", "rsa2048"), ("p256", "p256", "p384"), ("p256", "rsa2048", "p256"),
    ("p256", "p384", "p256"), ("rsa2048", "p256", "p256"), ("p384", "p256", "p256"),
])
def test_a_key_that_is_left_out_is_named(device, serve, ca_bundle, tmp_path, root_kind, middle_kind,
                                         leaf_kind):
    root = issue(tmp_path, "root", is_ca=True, key_kind=root_kind)
    middle = issue(tmp_path, "middle", root, is_ca=True, key_kind=middle_kind)
    serve(issue(tmp_path, "leaf", middle, hosts=LOOPBACK, key_kind=leaf_kind))
    ca_bundle(root)
    assert "RSA or P-384, which this build leaves out" in complaint_of(device)


@pytest.fixture
def ca_bundle(backend, device):
    """Beside a CA that the build can read, as a system's bundle has some."""
    def write(root):
        (device.folder / "bundle").write_text(backend.broker.ca.cert_file.read_text()
                                              + root.cert_file.read_text())
        device.configure("broker", ca_file="bundle")
    return write


def test_tls_1_2_is_named(backend, device, serve, tmp_path):
    proxy = serve(issue(tmp_path, "leaf", backend.broker.ca, hosts=LOOPBACK),
                  ssl.TLSVersion.TLSv1_2)
    assert "this build leaves out TLS 1.2" in complaint_of(device)
    assert proxy.handshakes == []


def test_a_damaged_key_is_refused(backend, device):
    """Its public half is still that of the certificate."""
    client = issue(device.folder, "client", backend.broker.ca)
    der = device.folder / "key.der"
    output_of("openssl", "ec", "-in", client.key_file, "-outform", "DER", "-out", der)
    damaged = bytearray(der.read_bytes())
    damaged[20] ^= 1
    client.key_file.write_text(ssl.DER_cert_to_PEM_cert(damaged).replace("CERTIFICATE",
                                                                         "EC PRIVATE KEY"))
    device.configure("broker", cert_file=client.cert_file, key_file=client.key_file)
    assert "does not belong" in device.fail(78, "run")


@pytest.fixture
def judge(device, serve, tmp_path):
    def judge_chain(shape):
        identity, ca_file = write_chain(shape, tmp_path)
        device.configure("broker", ca_file=ca_file)
        serve(identity)
        return complaint_of(device)
    return judge_chain


@pytest.mark.parametrize("case", [*ONLY_OPENSSL_CONNECTS, *NEITHER_CONNECTS])
def test_it_refuses_each_chain_that_the_full_build_refuses(judge, case):
    complaint = judge({**ONLY_OPENSSL_CONNECTS, **NEITHER_CONNECTS}[case][0])
    assert "; " in complaint and "Mbed TLS error" not in complaint


@pytest.mark.parametrize("case", BOTH_CONNECT)
def test_it_takes_each_good_chain_or_says_what_it_lacks(judge, case):
    complaint = judge(BOTH_CONNECT[case])
    assert complaint is None or "P-256" in complaint
