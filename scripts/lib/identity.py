"""What belongs to one device alone, and the configuration that includes it."""

from __future__ import annotations

import argparse
import re
import subprocess
from pathlib import Path

from card import Refusal

ON_DATA_PARTITION = "/var/lib/tarry/identity"
# For each flag, its key in [broker] and the file's name on the device.
FILES = {
    "ca": ("ca_file", "ca.pem"),
    "cert": ("cert_file", "cert.pem"),
    "key": ("key_file", "key.pem"),
    "password_file": ("password_file", "password"),
}


def setting(key: str) -> re.Pattern[bytes]:
    """A line that gives the key a value."""
    return re.compile(rb"^[ \t]*%s[ \t]*[=:][ \t]*[^\s;#].*" % key.encode(), re.I | re.M)


def quoted(flag: str, value: str) -> str:
    if not value.isprintable() or '"' in value or not value.strip():
        raise Refusal(f"--{flag} is empty, or has a double quote or a control character")
    return f'"{value}"'


def read_config(path: Path | None) -> bytes:
    text = path.read_bytes() if path else b""
    if b"\0" in text:
        raise Refusal(f"{path} is not UTF-8 text")
    text = b"\n".join(text.removeprefix(b"\xef\xbb\xbf").splitlines())
    if setting("include").search(text):
        raise Refusal(f"{path} has an include, which provisioning needs for the identity")
    return text


def including(config: bytes, folder: str) -> bytes:
    """Its lines keep their numbers, so that an error names the right one."""
    config = re.sub(rb"(?im)^[ \t]*include[ \t]*[=:].*", b"", config)
    return config + f"\n\n[agent]\ninclude = {folder}/device.conf\n".encode()


def make_identity(options: argparse.Namespace, config: bytes) -> tuple[dict[str, bytes], bytes]:
    """Returns its files, and what is left of the configuration for all users to read."""
    lines = [b"[agent]", f"id = {quoted('id', options.id)}".encode(), b"", b"[broker]"]
    if options.url:
        lines.append(f"url = {quoted('url', options.url)}".encode())
    else:
        lines += setting("url").findall(config)
    lines += setting("proxy").findall(config)
    files = {}
    for flag, (key, name) in FILES.items():
        if path := getattr(options, flag):
            files[name] = path.read_bytes()
            lines.append(f"{key} = {name}".encode())
        elif flag != "ca" and setting(key).search(config):
            raise Refusal(f"{options.config} sets {key}; give --{flag.replace('_', '-')}, "
                          "so that the file is copied")
    files["device.conf"] = b"\n".join([*lines, b""])
    # Either can hold a password.
    for key in ["url", "proxy"]:
        config = setting(key).sub(f"; The {key} is in the included file.".encode(), config)
    return files, config


def check(checker: Path, config: bytes, files: dict[str, bytes], folder: Path, name: str) -> None:
    """Has tarry itself read it all, so that no bad file is found only in the field."""
    (folder / "identity").mkdir()
    for file, contents in files.items():
        (folder / "identity" / file).write_bytes(contents)
    if "ca.pem" not in files:
        # That one is on the device, and this machine's own stands in for it.
        config = setting("ca_file").sub(b"", config)
    (folder / "tarry.conf").write_bytes(including(config, "identity"))
    result = subprocess.run([checker, "-c", folder / "tarry.conf", "setup", "--print"],
                            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if result.returncode:
        complaint = result.stderr.strip().removeprefix("tarry: ")
        raise Refusal(complaint.replace(f"{folder}/tarry.conf", name).replace(f"{folder}/", ""))
