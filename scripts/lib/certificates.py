"""Throwaway certificate authorities, and the certificates that they sign."""

from __future__ import annotations

import datetime
import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import NameOID

PrivateKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass
class Identity:
    """A key, and a file with its certificate followed by those of any intermediate CAs."""

    key: PrivateKey
    certificate: x509.Certificate
    cert_file: Path
    key_file: Path


def make_key(kind: str) -> PrivateKey:
    """`kind` is like rsa2048 or p256."""
    if kind.startswith("rsa"):
        return rsa.generate_private_key(65537, int(kind.removeprefix("rsa")))
    curves = {"p256": ec.SECP256R1(), "p384": ec.SECP384R1(), "p521": ec.SECP521R1()}
    return ec.generate_private_key(curves[kind])


def alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def issue(
    folder: Path,
    name: str,
    issuer: Identity | None = None,
    *,
    is_ca: bool = False,
    hosts: Sequence[str] = (),
    key_kind: str = "p256",
    valid_days: tuple[int, int] = (-1, 365),
) -> Identity:
    """Writes NAME.crt and NAME.key. With no issuer it is self-signed. Days count from today."""
    key = make_key(key_kind)
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    now = datetime.datetime.now(datetime.timezone.utc)
    builder = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer.certificate.subject if issuer else subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now + datetime.timedelta(days=valid_days[0]))
        .not_valid_after(now + datetime.timedelta(days=valid_days[1]))
        .add_extension(x509.BasicConstraints(ca=is_ca, path_length=None), critical=True)
    )
    if hosts:
        names = x509.SubjectAlternativeName([alternative_name(host) for host in hosts])
        builder = builder.add_extension(names, critical=False)
    certificate = builder.sign(issuer.key if issuer else key, hashes.SHA256())

    identity = Identity(key, certificate, folder / f"{name}.crt", folder / f"{name}.key")
    chain = certificate.public_bytes(serialization.Encoding.PEM)
    if issuer and issuer.certificate.issuer != issuer.certificate.subject:
        chain += issuer.cert_file.read_bytes()
    identity.cert_file.write_bytes(chain)
    identity.key_file.write_bytes(
        key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
    )
    return identity
