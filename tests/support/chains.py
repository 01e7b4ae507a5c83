"""Chains of certificates in the shapes that real CAs and old scripts give them.

The openssl command makes them, since it writes what stricter libraries refuse to. Each shape
follows its maker's usual profile; none comes from the maker's own software."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

KEYS = {
    "ed25519": ["-algorithm", "ed25519"],
    "rsa-pss": ["-algorithm", "RSA-PSS"],
}
CA = ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign,cRLSign"]
NAMES = "subjectAltName=DNS:localhost"
SERVER = [NAMES, "keyUsage=critical,digitalSignature", "extendedKeyUsage=serverAuth,clientAuth"]
PSS = ["-sigopt", "rsa_padding_mode:pss", "-sigopt", "rsa_pss_saltlen:digest"]


def openssl(*arguments):
    result = subprocess.run(["openssl", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@dataclass
class Certificate:
    cert_file: Path
    key_file: Path

    @property
    def pem(self):
        return self.cert_file.read_text()


class Maker:
    def __init__(self, folder):
        self.folder, self.count = folder, 0

    def key(self, kind):
        path = self.folder / f"{self.count}.key"
        if kind.startswith("rsa") and kind not in KEYS:
            options = ["-algorithm", "RSA", "-pkeyopt", f"rsa_keygen_bits:{kind[3:]}"]
        else:
            options = KEYS.get(kind, ["-algorithm", "EC", "-pkeyopt", f"group:{kind}"])
        openssl("genpkey", *options, "-out", path)
        return path

    def make(self, subject, issuer, extensions, key="P-256", sign=(), strings="utf8only", days=30):
        """`key` is a kind, or a certificate whose key to use. With no extensions it is X.509 v1."""
        self.count += 1
        base = self.folder / str(self.count)
        key_file = key.key_file if isinstance(key, Certificate) else self.key(key)
        base.with_suffix(".cnf").write_text(
            f"[req]\ndistinguished_name=name\nstring_mask={strings}\n[name]\n[extensions]\n"
            + "\n".join(extensions) + "\n")
        openssl("req", "-new", "-utf8", "-config", base.with_suffix(".cnf"), "-key", key_file,
                "-subj", subject, "-out", base.with_suffix(".csr"))
        signer = (["-CA", issuer.cert_file, "-CAkey", issuer.key_file] if issuer
                  else ["-key", key_file])
        profile = ["-extfile", base.with_suffix(".cnf"), "-extensions", "extensions"]
        openssl("x509", "-req", "-in", base.with_suffix(".csr"), *signer, *sign, "-days", str(days),
                *(profile if extensions else []), "-out", base.with_suffix(".crt"))
        return Certificate(base.with_suffix(".crt"), key_file)

    def ca(self, name="Root", issuer=None, more=(), **options):
        return self.make(f"/O=Plant/CN={name}", issuer, [*CA, *more], **options)

    def leaf(self, issuer, extensions=SERVER, subject="/CN=localhost", **options):
        return self.make(subject, issuer, extensions, **options)


# Each shape returns the chain that the server sends, and the text of the client's CA file.

def direct(root_options=(), **leaf_options):
    def shape(maker):
        root = maker.ca(**dict(root_options))
        return [maker.leaf(root, **leaf_options)], root.pem
    return shape


def with_intermediate(**options):
    def shape(maker):
        root = maker.ca()
        middle = maker.ca("Issuing", root, **options)
        return [maker.leaf(middle), middle], root.pem
    return shape


def public(root_key, middle_key, leaf_key):
    def shape(maker):
        root = maker.make("/C=US/O=Public Trust/CN=Public Root X1", None, CA, root_key,
                          strings="nombstr")
        pointers = ["authorityInfoAccess=caIssuers;URI:http://ca.example/",
                    "crlDistributionPoints=URI:http://ca.example/1.crl",
                    "certificatePolicies=2.23.140.1.2.1"]
        middle = maker.make("/C=US/O=Public Trust/CN=R11", root, [
            "basicConstraints=critical,CA:TRUE,pathlen:0", "extendedKeyUsage=serverAuth,clientAuth",
            "keyUsage=critical,digitalSignature,keyCertSign,cRLSign", *pointers], middle_key)
        timestamps = "1.3.6.1.4.1.11129.2.4.2=DER:0481F2" + "00" * 242
        names = ",".join(f"DNS:node-{number}.mq.example" for number in range(99))
        leaf = maker.leaf(middle, [f"{NAMES},{names}", *SERVER[1:], *pointers, timestamps],
                          key=leaf_key)
        return [leaf, middle], Path("/etc/ssl/certs/ca-certificates.crt").read_text() + root.pem
    return shape


def cross_signed(trusts):
    def shape(maker):
        old = maker.ca("Old Root", key="rsa2048", sign=["-sha1"],
                       days=-1 if trusts == "both" else 30)
        new = maker.ca("New Root")
        cross = maker.ca("New Root", old, key=new)
        middle = maker.ca("Issuing", new)
        return [maker.leaf(middle), middle, cross], old.pem + (new.pem if trusts == "both" else "")
    return shape


def windows(sign=(), more=(), strings="nombstr"):
    def shape(maker):
        version = "1.3.6.1.4.1.311.21.1=DER:020100"
        root = maker.make("/DC=example/DC=corp/CN=Corp Wurzel-CA Zürich", None, [
            CA[0], "keyUsage=digitalSignature,keyCertSign,cRLSign", version], "rsa2048", sign,
            strings)
        middle = maker.make("/DC=example/DC=corp/CN=Corp Issuing CA", root, [
            *CA, version, "1.3.6.1.4.1.311.20.2=DER:1E0A00530075006200430041"], "rsa2048", sign)
        leaf = maker.leaf(middle, [
            "subjectAltName=critical,otherName:1.3.6.1.4.1.311.20.2.3;UTF8:mq@corp.example,"
            "DNS:localhost", "keyUsage=critical,digitalSignature,keyEncipherment",
            "extendedKeyUsage=serverAuth", "crlDistributionPoints=URI:ldap:///CN=Corp",
            "1.3.6.1.4.1.311.21.7=DER:300B06032A0304020164020105", *more], "/", key="rsa2048",
            sign=sign)
        return [leaf, middle], root.pem.replace("\n", "\r\n")
    return shape


def step_ca(maker):
    root = maker.make("/O=Plant/CN=Plant Root CA", None,
                      ["basicConstraints=critical,CA:TRUE,pathlen:1", CA[1]], strings="nombstr")
    middle = maker.make("/O=Plant/CN=Plant Intermediate CA", root,
                        ["basicConstraints=critical,CA:TRUE,pathlen:0", CA[1]], strings="nombstr")
    provisioner = "1.3.6.1.4.1.37476.9000.64.1=DER:300C020101040561646D696E0400"
    return [maker.leaf(middle, [*SERVER, provisioner], days=1), middle], root.pem


def vault(maker):
    root = maker.ca("example.com", more=["subjectAltName=DNS:example.com"], key="rsa2048")
    middle = maker.ca("example.com Intermediate Authority", root, key="rsa2048")
    leaf = maker.leaf(middle, [f"{NAMES},IP:127.0.0.1,URI:spiffe://example.com/mq", SERVER[2],
                               "keyUsage=critical,digitalSignature,keyEncipherment,keyAgreement"],
                      key="rsa2048")
    return [leaf, middle, root], root.pem.rstrip()


def version_1(maker):
    root = maker.make("/C=AU/ST=Some-State/CN=Root/emailAddress=a@mq.example", None, [], "rsa2048")
    return [maker.leaf(root, [], key="rsa2048")], root.pem


def root_made_again(name, strings):
    def shape(maker):
        first = maker.ca("Root")
        return [maker.leaf(first)], maker.ca(name, key=first, strings=strings).pem
    return shape


def two_roots_with_one_name(maker):
    expired, other = maker.ca(days=-1), maker.ca()
    return [maker.leaf(expired)], expired.pem + other.pem + maker.ca(key=expired).pem


def root_not_marked(maker):
    root = maker.make("/CN=Root", None, ["keyUsage=keyCertSign"])
    return [maker.leaf(root)], root.pem


def deep(count, order=None):
    def shape(maker):
        chain = [maker.ca()]
        for level in range(count):
            chain.insert(0, maker.ca(f"Level {level}", chain[0]))
        chain.insert(0, maker.leaf(chain[0]))
        return [chain[place] for place in order or range(count + 1)], chain[-1].pem
    return shape


def with_a_stranger(maker):
    root = maker.ca()
    middle = maker.ca("Issuing", root)
    return [maker.leaf(middle), maker.ca("Stranger"), middle], root.pem


def too_long_a_path(maker):
    root = maker.make("/CN=Root", None, ["basicConstraints=critical,CA:TRUE,pathlen:0"])
    middle = maker.ca("Issuing", root)
    return [maker.leaf(middle), middle], root.pem


def saved(*options, rewrite=lambda text: text):
    def shape(maker):
        root = maker.ca()
        text = rewrite(openssl("x509", "-in", root.cert_file, *options))
        return [maker.leaf(root)], maker.ca("Other").pem + text
    return shape


def in_a_bundle(shape):
    def bundled(maker):
        chain, trusted = shape(maker)
        return chain, maker.ca("Other").pem + trusted
    return bundled


def write_chain(shape, folder):
    """Returns the server's certificate with its chain, and the file of what a client trusts."""
    chain, trusted = shape(Maker(folder))
    (folder / "chain").write_text("".join(each.pem for each in chain))
    (folder / "trusted").write_text(trusted)
    return Certificate(folder / "chain", chain[0].key_file), folder / "trusted"
