"""Compares tarry with OpenSSL. Where that connects, tarry does too, or names the cause and a cure.
Where it refuses, so does tarry."""

import re
import socket
import ssl

import pytest

import chains
from chains import NAMES, PSS, SERVER, direct, in_a_bundle, with_intermediate, write_chain
from needs import with_system_libraries_too

pytestmark = [with_system_libraries_too, pytest.mark.feature("CHECK")]
CONSTRAINT = "nameConstraints=critical,permitted;DNS:localhost"
NAME_CONSTRAINTS = r"critical extension 2\.5\.29\.30 \(name constraints\).*not marked critical"
KEY_KINDS = "RSA with 2048 bits or more, or ECDSA on P-256"

BOTH_CONNECT = {
    "public, RSA": chains.public("rsa4096", "rsa2048", "rsa2048"),
    "public, ECDSA": chains.public("P-384", "P-384", "P-256"),
    "public, cross-signed by a root that has expired": chains.cross_signed("both"),
    "public, cross-signed by a SHA-1 root": chains.cross_signed("old"),
    "Windows": chains.windows(),
    "Windows, RSASSA-PSS": chains.windows(sign=PSS),
    "Windows, BMPString": chains.windows(strings="pkix"),
    "step-ca": chains.step_ca,
    "Vault": chains.vault,
    "version 1, with only a CN": chains.version_1,
    "Netscape extensions": direct(extensions=["nsCertType=server", "nsComment=Easy-RSA"]),
    "an authority key id with issuer and serial":
        direct(extensions=[NAMES, "authorityKeyIdentifier=keyid,issuer:always"]),
    "serial 0": direct({"sign": ["-set_serial", "0"]}),
    "a negative serial": direct(sign=["-set_serial", "-5"]),
    "valid for a thousand years": direct({"days": 365000}, days=365000),
    "SHA-512 and P-521": direct({"key": "P-521"}, key="P-521", sign=["-sha512"]),
    "a name in capitals": direct(extensions=["subjectAltName=DNS:LOCALHOST"]),
    "a leaf that is marked as a CA": direct(extensions=[NAMES, "basicConstraints=CA:TRUE"]),
    "a root made again with another type of string": chains.root_made_again("Root", "nombstr"),
    "a root made again in other letter case": chains.root_made_again("ROOT", "utf8only"),
    "roots with one name": chains.two_roots_with_one_name,
    "a stranger in the chain": chains.with_a_stranger,
    "a certificate sent twice": chains.deep(1, [0, 0, 1, 1]),
    "eight intermediates": chains.deep(8),
    "a name constraint that is not critical":
        with_intermediate(more=[CONSTRAINT.replace("critical,", "")]),
    "ca_file with text": chains.saved("-text"),
    "TRUSTED CERTIFICATE": chains.saved("-trustout"),
    "TRUSTED CERTIFICATE for servers":
        chains.saved("-addtrust", "serverAuth", "-addreject", "emailProtection", "-setalias", "a"),
    "X509 CERTIFICATE": chains.saved(rewrite=lambda text: text.replace(" CERT", " X509 CERT")),
}

ONLY_OPENSSL_CONNECTS = {
    "out of order": (chains.deep(2, [0, 2, 1]), "out of order: 'Level 0'.*send each certificate"),
    "nine intermediates": (chains.deep(9), "more than 8 intermediate.*in ca_file"),
    "a name constraint on an intermediate":
        (with_intermediate(more=[CONSTRAINT]), f"broker's chain has the {NAME_CONSTRAINTS}"),
    "a name constraint on the only root": (direct({"more": [CONSTRAINT]}), NAME_CONSTRAINTS),
    "a name constraint on a root in a bundle":
        (in_a_bundle(direct({"more": [CONSTRAINT]})), f"in ca_file has the {NAME_CONSTRAINTS}"),
    "critical policies": (with_intermediate(more=["certificatePolicies=critical,1.2.3.4"]),
                          r"\(certificate policies\).*not marked critical"),
    "policy constraints":
        (with_intermediate(more=["policyConstraints=critical,inhibitPolicyMapping:0"]),
         r"\(policy constraints\).*not marked critical"),
    "an Ed25519 key": (direct(key="ed25519"), f"Ed25519.*{KEY_KINDS}"),
    "an RSA-PSS key": (direct(key="rsa-pss"), f"RSA-PSS.*{KEY_KINDS}"),
    "an Ed25519 intermediate": (with_intermediate(key="ed25519"), f"Ed25519.*{KEY_KINDS}"),
    "an Ed25519 root": (in_a_bundle(direct({"key": "ed25519"})), f"Ed25519.*{KEY_KINDS}"),
    "a Brainpool root": (in_a_bundle(direct({"key": "brainpoolP256r1"})), f"curve.*{KEY_KINDS}"),
    "SHA-224": (direct(sign=["-sha224"]), "SHA-224.*SHA-256 or stronger"),
    "an MD5 root": (in_a_bundle(direct({"key": "rsa2048", "sign": ["-md5"]})), "MD5.*SHA-256"),
    "keyEncipherment alone": (direct(key="rsa2048", extensions=[NAMES, "keyUsage=keyEncipherment"]),
                              "key usage.*with digitalSignature"),
    "a CN beside other alternative names":
        (direct(extensions=["subjectAltName=IP:192.0.2.7"]), "not as a subject alternative name"),
    "a root that is not marked as a CA": (chains.root_not_marked, "not marked as a CA.*CA:TRUE"),
    "a root made again with T61 strings":
        (chains.root_made_again("Root", "MASK:0x4"), "encoded in two ways"),
    "a chain of over 16 KiB":
        (direct(extensions=[NAMES + "".join(f",DNS:{n:030}.example" for n in range(500))]),
         "larger than 16 KiB"),
}

NEITHER_CONNECTS = {
    "a missing intermediate": (chains.deep(1, [0]), "ends at the CA 'Level 0'.*broker send it"),
    "an expired intermediate": (with_intermediate(days=-1), "CA certificate.* expired on"),
    "an expired root": (direct({"days": -1}), "CA certificate.* expired on"),
    "too long a path": (chains.too_long_a_path, "allows fewer CAs below it"),
    "SHA-1": (direct(sign=["-sha1"]), "weak signature.*SHA-256"),
    "a weak root": (direct({"key": "rsa1024"}), "weak key"),
    "for clients only": (direct(extensions=[NAMES, "extendedKeyUsage=clientAuth"]), "serverAuth"),
    "a critical extension of Windows":
        (chains.windows(more=["1.3.6.1.4.1.311.21.10=critical,DER:3000"]),
         r"critical extension 1\.3\.6\.1\.4\.1\.311\.21\.10"),
    "a name outside a constraint":
        (with_intermediate(more=[CONSTRAINT.replace("localhost", "mq.example")]), NAME_CONSTRAINTS),
    "a root that is rejected for servers":
        (chains.saved("-addreject", "serverAuth"), "not trusted for servers"),
    "a root that is trusted for mail only":
        (chains.saved("-addtrust", "emailProtection"), "not trusted for servers"),
    "a wildcard for one label": (direct(extensions=["subjectAltName=DNS:*"]), "another host name"),
}

# What Debian's Mbed TLS does otherwise, since it has more algorithms and no callback for CAs.
SYSTEM_CONNECTS = ["a Brainpool root", "an MD5 root"]
SYSTEM_WORDS = {"SHA-224": "weak signature.*SHA-256 or stronger",
                "nine intermediates": "more than 8 intermediate certificates; give the broker a"}


def openssl_connects(port, ca_file, name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_ciphers("DEFAULT:@SECLEVEL=2")
    context.load_verify_locations(ca_file)
    with socket.create_connection(("127.0.0.1", port)) as plain:
        try:
            context.wrap_socket(plain, server_hostname=name).close()
        except ssl.SSLError:
            return False
    return True


@pytest.fixture
def verdicts(device, serve, tmp_path):
    """For each version of TLS: whether OpenSSL connects, and tarry's complaint or None."""
    def judge(shape, name="localhost"):
        identity, ca_file = write_chain(shape, tmp_path)
        device.configure("broker", ca_file=ca_file,
                         server_name=None if name == "localhost" else name)
        for version in [ssl.TLSVersion.TLSv1_3, ssl.TLSVersion.TLSv1_2]:
            server = serve(identity, version)
            result = device.run("check")
            assert (result.returncode != 0) == ("FAILED" in result.stdout), result.stderr
            yield (openssl_connects(server.port, ca_file, name),
                   result.stdout.partition("FAILED")[2].replace("\ncure: ", "; ") or None)
    return judge


@pytest.mark.slow
@pytest.mark.parametrize("case", BOTH_CONNECT)
def test_both_connect(verdicts, case):
    assert list(verdicts(BOTH_CONNECT[case])) == [(True, None)] * 2


@pytest.mark.parametrize("case", [*ONLY_OPENSSL_CONNECTS, *NEITHER_CONNECTS])
def test_tarry_names_the_cause_and_the_cure(verdicts, device_build, case):
    shape, words = {**ONLY_OPENSSL_CONNECTS, **NEITHER_CONNECTS}[case]
    if device_build == "system":
        if case in SYSTEM_CONNECTS:
            assert list(verdicts(shape)) == [(True, None)] * 2
            return
        words = SYSTEM_WORDS.get(case, words)
    for connects, complaint in verdicts(shape):
        assert re.search(words, complaint) and "; " in complaint
        assert connects == (case in ONLY_OPENSSL_CONNECTS)


@pytest.mark.parametrize("names, host, is_valid", [
    ("DNS:*.mq.example", "a.mq.example", True), ("DNS:*.mq.example", "a.b.mq.example", False),
    ("DNS:*.mq.example", "mq.example", False), ("IP:::1", "::1", True),
    ("DNS:127.0.0.1", "127.0.0.1", False), ("DNS:*.0.0.1", "127.0.0.1", False),
])
def test_names_match_as_in_openssl(verdicts, names, host, is_valid):
    shape = direct(extensions=[f"subjectAltName={names}", *SERVER[1:]], subject=f"/CN={host}")
    for connects, complaint in verdicts(shape, host):
        assert (connects, complaint is None) == (is_valid, is_valid)


@pytest.mark.parametrize("convert", [
    ssl.PEM_cert_to_DER_cert, lambda pem: pem.encode("utf-16"),
], ids=["DER", "UTF-16"])
def test_a_ca_file_as_windows_saves_it_is_refused_with_the_cure(device, backend, convert):
    (device.folder / "ca.cer").write_bytes(convert(backend.broker.ca.cert_file.read_text()))
    device.configure("broker", ca_file="ca.cer")
    assert "save it as ASCII text" in device.fail(78, "setup")
