"""Publishes as an agent does, by docs/wire-format.md, so that a test can choose each detail."""

import gzip
import secrets

import pika


def publish_as(channel, device, body, content_type=None, encoding=None, kind=None, message_id=None,
               **headers):
    """A header such as `seq` is sent as tarry-seq."""
    channel.basic_publish("telemetry.delay.in", f"{device}.pump", body, pika.BasicProperties(
        app_id=device, message_id=message_id or secrets.token_hex(4), type=kind, delivery_mode=2,
        content_type=content_type, content_encoding=encoding,
        headers={f"tarry-{name}": value for name, value in headers.items()}))


def false_batches():
    """Each is a body, its encoding and its header tarry-batch, and a word of the complaint."""
    whole = gzip.compress(b"a\nb\n", mtime=0)
    return [
        (b"a\n", None, "1x3", "1 lines for 3 numbers"),
        (b"a\nb\nc\n", None, "1", "3 lines for 1 numbers"),
        (b"\x1b[2J\n", None, "one", "not a list"),
        (b"a\nb\n", None, "1,0", "not a list"),
        (b"a\nb\n", None, "9223372036854775807x2", "not a list"),
        (b"a\n", None, "1x9000000000000000000", "not a list"),
        (whole[:-3], "gzip", "1x2", "gzip is broken"),
        (gzip.compress(bytes(5 << 20) + b"\n", mtime=0), "gzip", "1", "holds more than 4M"),
        (whole, "zstd", "1x2", "encoding 'zstd'"),
    ]
