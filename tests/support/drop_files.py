"""Files of the drop folder as the first release writes them, made from docs/storage-format.md."""

import struct
import zlib


def plant_old_files(folder, count):
    """One send in each. Returns the ids."""
    for turn in range(1, count + 1):
        name = f"{turn:012}-000001-{turn:020}.msg"
        message_id = b"%d" % turn
        payload = bytes([1, len(message_id)]) + message_id + b"\0old"
        rest = struct.pack("<IIQ", len(payload), 0, 2) + payload
        crc = zlib.crc32(rest, zlib.crc32(name.encode()))
        (folder / name).write_bytes(struct.pack("<I", crc) + rest)
    return [str(turn) for turn in range(1, count + 1)]


def used_bytes(folder):
    """In blocks, as `du` counts."""
    return sum(path.lstat().st_blocks * 512 for path in [folder, *folder.rglob("*")])
