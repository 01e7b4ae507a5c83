"""Writes telemetry to SQLite, each reading once. docs/consuming.md explains it.

    to_sqlite.py DATABASE [KEY]    consumes the messages with that key, or all of them
    to_sqlite.py DATABASE --gaps   prints the numbers that are missing, and exits 1 if there are any

AMQP_URL names the broker, like amqps://office:secret@broker.example/plant.
AMQP_CA_FILE names the certificate of a private CA, if the broker has one.
"""

from __future__ import annotations

import hashlib
import os
import sqlite3
import ssl
import sys
import time
from pathlib import Path
from typing import Any

import pika
from pika.adapters.utils.connection_workflow import AMQPConnectorException

from unpack import Reading, boot_moment, header_number, unpack


def fingerprint(origin: str | None, reading: Reading) -> bytes:
    """What stays the same when a reading comes again. The time in its line may not."""
    return hashlib.sha256(repr((origin, reading.fields or reading.body)).encode()).digest()[:8]


def is_same_time(reading: Reading, time_ms: int | None, has_own_time: bool) -> bool:
    """Steady values can come again under the same numbers, if a device has lost its state."""
    if not (has_own_time and reading.has_own_time and time_ms and reading.time_ms):
        return True
    return abs(reading.time_ms - time_ms) < 1000


def choose_series(db: sqlite3.Connection, device: str, taken: set[int], last: Reading) -> int:
    """A device that is flashed anew counts from 1 again. That shows when new readings have numbers
    that are `taken` in its series, or have the lowest number so far and yet the latest date."""
    series, lowest_seq, latest_ms = db.execute(
        "SELECT series, lowest_seq, latest_ms FROM series WHERE device = ? ORDER BY series DESC",
        [device]).fetchone() or (1, 0, 0)
    if series in taken or (last.seq < lowest_seq and (last.time_ms or 0) > latest_ms):
        print(f"{device}: the numbers have started again", file=sys.stderr)
        series, lowest_seq, latest_ms = series + 1, 0, 0
    if last.time_ms:
        lowest_seq = min(last.seq, lowest_seq or last.seq)
        latest_ms = max(last.time_ms, latest_ms)
    db.execute("REPLACE INTO series VALUES (?, ?, ?, ?)", [device, series, lowest_seq, latest_ms])
    return int(series)


def store(db: sqlite3.Connection, key: str, properties: Any, body: bytes) -> None:
    now_ms = time.time_ns() // 1_000_000
    device, headers = properties.app_id, properties.headers
    try:
        if not device:
            raise ValueError("it has no app_id")
        readings = unpack(headers, properties.content_type, properties.content_encoding, body)
        accepted_ms = header_number(headers, "tarry-accepted")
        boot, uptime_ms = boot_moment(headers, properties.type, readings[-1]) or (None, 0)
    except Exception as error:  # Left in the queue, it would come back for ever.
        print(f"cannot read a message with the key {key!r}: {error!r}", file=sys.stderr)
        db.execute("INSERT INTO unreadable VALUES (?, ?, ?, ?, ?)",
                   [now_ms, key, repr(error), repr(vars(properties)), body])
        return

    if boot:
        db.execute("""INSERT INTO boots VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET
                      began_ms = coalesce(began_ms, excluded.began_ms),
                      began_by_ms = min(began_by_ms, excluded.began_by_ms)""",
                   [device, boot, accepted_ms and accepted_ms - uptime_ms, now_ms - uptime_ms])

    # A batch's id changes with its contents, so its boot has to stand in for that.
    is_batch = "tarry-batch" in headers
    origin = boot if is_batch else properties.message_id
    new = []
    taken: set[int] = set()
    for reading in readings:
        earlier = db.execute("SELECT series, fingerprint, time_ms, has_own_time FROM stored "
                             "WHERE device = ? AND seq = ?", [device, reading.seq]).fetchall()
        if not any(mark == fingerprint(origin, reading)
                   and (not is_batch or is_same_time(reading, *when))
                   for _, mark, *when in earlier):
            new.append(reading)
            taken.update(row[0] for row in earlier)
    if new:
        series = choose_series(db, device, taken, readings[-1])
        db.executemany("INSERT INTO stored VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", [
            (device, each.seq, series, fingerprint(origin, each), key, properties.type, each.body,
             each.fields, each.time_ms, boot, each.uptime_ms, each.has_own_time, now_ms)
            for each in new])


def consume(db: sqlite3.Connection, parameters: Any, key: str) -> None:
    with pika.BlockingConnection(parameters) as connection:
        channel = connection.channel()
        # Durable, so that readings wait while this program or its link is down.
        queue = f"{parameters.credentials.username}.readings"
        channel.queue_declare(queue, durable=True)
        channel.queue_bind(queue, "telemetry", key)
        channel.basic_qos(prefetch_count=32)
        print(f"consuming {queue}", file=sys.stderr)
        for method, properties, body in channel.consume(queue):
            if properties.type != "tarry-probe":
                with db:  # One transaction. If it fails, the program ends and the message stays.
                    store(db, method.routing_key, properties, body)
            channel.basic_ack(method.delivery_tag)


def consume_for_ever(db: sqlite3.Connection, key: str) -> None:
    parameters = pika.URLParameters(os.environ["AMQP_URL"])
    if parameters.ssl_options and "AMQP_CA_FILE" in os.environ:
        # This checks the chain and the name. From Python 3.13, create_default_context() would also
        # refuse a CA that has no keyUsage, as `openssl req -x509` makes it.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(os.environ["AMQP_CA_FILE"])
        parameters.ssl_options = pika.SSLOptions(context, parameters.host)
    while True:
        try:
            consume(db, parameters, key)
        except (pika.exceptions.AMQPError, AMQPConnectorException, OSError) as error:
            print(f"{error!r}; trying again", file=sys.stderr)
        time.sleep(2)


def print_gaps(db: sqlite3.Connection) -> bool:
    gaps = db.execute("SELECT device, series, first_seq, last_seq, "
                      "datetime(since_ms / 1000, 'unixepoch') FROM gaps").fetchall()
    for gap in gaps:
        print("{}, series {}: {} to {} are missing, since {} UTC".format(*gap))
    return bool(gaps)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    if sys.argv[2:] == ["--gaps"] and not Path(sys.argv[1]).exists():
        sys.exit(f"{sys.argv[1]} does not exist")
    database = sqlite3.connect(sys.argv[1])
    database.executescript(Path(__file__).with_name("readings.sql").read_text())
    if sys.argv[2:] == ["--gaps"]:
        sys.exit(print_gaps(database))
    consume_for_ever(database, sys.argv[2] if sys.argv[2:] else "#")
