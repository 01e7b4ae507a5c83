"""The ext4 root in an SD card image, read and written with e2fsprogs, so with no mounting."""

from __future__ import annotations

import json
import posixpath
import re
import subprocess
from pathlib import Path

COMPRESSED = (b"\xfd7zXZ", b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"BZh")


class Refusal(Exception):
    """Says what is wrong with the input."""


class Volume:
    """One partition. `scratch` is an empty folder, where the tools run on plain names."""

    def __init__(self, image: Path, offset: int, scratch: Path) -> None:
        self.scratch = scratch
        self.device = f"image?offset={offset}"
        (scratch / "image").unlink(missing_ok=True)
        (scratch / "image").symlink_to(image.resolve())

    def ask(self, request: str) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(["debugfs", "-R", request, self.device], cwd=self.scratch,
                              capture_output=True)

    def change(self, *requests: str) -> None:
        """debugfs exits 0 whatever happens, so anything after its banner is a failure."""
        result = subprocess.run(["debugfs", "-w", "-f", "-", self.device], cwd=self.scratch,
                                input="\n".join(requests), capture_output=True, text=True)
        if complaint := result.stderr.strip().partition("\n")[2]:
            raise Refusal(f"cannot write to the image: {complaint.splitlines()[0].strip()}")

    def describe(self, path: str) -> str:
        return self.ask(f'stat "{path}"').stdout.decode(errors="replace")

    def resolve(self, path: str, depth: int = 0) -> str:
        """Follows symbolic links as the device would. The end of the path need not exist."""
        if depth > 20:
            raise Refusal(f"the image has a loop of symbolic links at {path}")
        if path == "/":
            return path
        folder = self.resolve(posixpath.dirname(path), depth)
        path = posixpath.join(folder, posixpath.basename(path))
        description = self.describe(path)
        if "Type: symlink" not in description:
            return path
        short = re.search(r'Fast link dest: "(.*)"', description)
        target = short[1] if short else self.ask(f'cat "{path}"').stdout.decode()
        return self.resolve(posixpath.normpath(posixpath.join(folder, target)), depth + 1)

    def exists(self, path: str) -> bool:
        return bool(self.describe(self.resolve(path)))

    def read(self, path: str) -> bytes:
        return self.ask(f'cat "{self.resolve(path)}"').stdout

    def set_access(self, path: str, mode: int, owner: tuple[int, int]) -> None:
        self.change(*(f'set_inode_field "{path}" {field}'
                      for field in [f"mode 0{mode:o}", f"uid {owner[0]}", f"gid {owner[1]}"]))

    def make_folder(self, path: str, mode: int | None = None,
                    owner: tuple[int, int] = (0, 0)) -> str:
        """With no `mode`, one that exists stays as it is. Returns its real path."""
        path = self.resolve(path)
        if not self.describe(path):
            self.make_folder(posixpath.dirname(path))
            self.change(f'mkdir "{path}"')
        if mode is not None:
            self.set_access(path, 0o40000 | mode, owner)
        return path

    def make_way(self, path: str) -> str:
        path = posixpath.join(self.make_folder(posixpath.dirname(path)), posixpath.basename(path))
        if self.describe(path):
            # Its blocks may hold another device's key.
            blocks = self.ask(f'blocks "{path}"').stdout.decode().split()
            is_secret = "/identity/" in path
            self.change(*(f"zap_block {block}" for block in blocks if is_secret), f'rm "{path}"')
        return path

    def write(self, path: str, contents: bytes, mode: int, owner: tuple[int, int] = (0, 0)) -> None:
        path = self.make_way(path)
        (self.scratch / "contents").write_bytes(contents)
        self.change(f'cd "{posixpath.dirname(path)}"',
                    f'write contents "{posixpath.basename(path)}"')
        self.set_access(path, 0o100000 | mode, owner)
        if self.ask(f'cat "{path}"').stdout != contents:
            raise Refusal(f"{path} does not read back from the image; is its root full?")

    def append(self, path: str, line: str) -> None:
        """Keeps the file's mode and owner."""
        path = self.resolve(path)
        access = re.search(r"Mode: +(\d+).*User: +(\d+) +Group: +(\d+)", self.describe(path), re.S)
        assert access
        lines = [*self.read(path).splitlines(), line.encode(), b""]
        self.write(path, b"\n".join(lines), int(access[1], 8), (int(access[2]), int(access[3])))

    def link(self, path: str, target: str) -> None:
        self.change(f'symlink "{self.make_way(path)}" "{target}"')

    def remove_files(self, folder: str) -> None:
        for entry in self.ask(f'ls -p "{self.resolve(folder)}"').stdout.decode().split():
            if entry.split("/")[2].startswith("10"):
                self.make_way(posixpath.join(folder, entry.split("/")[5]))

    def check(self, *options: str) -> None:
        result = subprocess.run(["e2fsck", "-f", *options, self.device], cwd=self.scratch,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if result.returncode > 1:
            raise Refusal(f"the image's root is damaged: {result.stdout.strip()}")


def find_root(image: Path, number: int | None, scratch: Path) -> int:
    """Returns its offset in bytes."""
    with open(image, "rb") as start:
        if start.read(8).startswith(COMPRESSED):
            raise Refusal(f"{image} is compressed; unpack it first")
    listing = subprocess.run(["sfdisk", "--json", image.resolve()], capture_output=True)
    if listing.returncode:
        raise Refusal(f"{image} has no partition table")
    table = json.loads(listing.stdout)["partitiontable"]
    roots = {}
    for partition in table.get("partitions", []):
        offset = partition["start"] * table["sectorsize"]
        if Volume(image, offset, scratch).exists("/bin/sh"):
            roots[int(partition["node"].removeprefix(table["device"]).lstrip("p"))] = offset
    if number is None and len(roots) > 1:
        raise Refusal(f"{image} has roots in the partitions {sorted(roots)}; give --partition")
    chosen = number or next(iter(roots), 0)
    if chosen not in roots:
        raise Refusal(f"{image} has no ext4 root" + (f" in partition {number}" if number else ""))
    return int(roots[chosen])
