"""Turns a message from tarry into readings. docs/consuming.md explains it.

It needs no AMQP library. A message that it cannot read raises an exception.
"""

from __future__ import annotations

import csv
import gzip
import io
import json
import re
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

MOST_BYTES = 4 << 20
MOST_READINGS = 100_000
NUMBER = r"-?(0|[1-9][0-9]*)(\.\d+)?([eE][-+]?\d{1,9})?"
JSON_DATE = r'{"time":"[-\d]{10}T[:\d]{8}\.\d{3}Z"'
INFLUX_FIELD = r'([^ ,=]+)=("(?:\\.|[^"\\])*"|[^ ,"]+)'
INFLUX_LINE = (r"(?:\\.|[^ ,\\])+,device=(?:\\.|[^ ,\\])+(?:,boot=\w+,uptime_ms=(?P<uptime>\d+))?"
               rf" (?P<fields>{INFLUX_FIELD}(?:,{INFLUX_FIELD})*)(?: (?P<time>\d+)000000)?")


@dataclass
class Reading:
    seq: int
    body: bytes
    fields: str | None = None  # a JSON object, unless the body is in no known format
    time_ms: int | None = None  # since 1970
    uptime_ms: int | None = None
    has_own_time: bool = True  # False: these are the times of its batch's last reading


def whole_number(value: Any) -> int:
    if not 0 <= int(value) < 1 << 62:
        raise ValueError(f"{value} is out of range")
    return int(value)


def header_number(headers: dict[str, Any], name: str) -> int | None:
    return whole_number(headers[name]) if name in headers else None


def sequence_numbers(steps: str) -> list[int]:
    """Reads the header tarry-batch, in which 17,1x3,5 means 17, 18, 19, 20 and 25."""
    numbers = [0]
    for item in steps.split(","):
        step, _, times = item.partition("x")
        if int(step) < 1 or not 0 < int(times or 1) <= MOST_READINGS + 1 - len(numbers):
            raise ValueError(f"tarry-batch has the item {item!r}")
        for _ in range(int(times or 1)):
            numbers.append(whole_number(numbers[-1] + int(step)))
    return numbers[1:]


def expand(body: bytes) -> bytes:
    expanded = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MOST_BYTES + 1)
    if len(expanded) > MOST_BYTES:
        raise ValueError("the gzip holds too much")
    return expanded


def date_ms(text: str) -> int:
    return round(datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f%z").timestamp() * 1000)


def cell_value(text: str) -> Any:
    """A text such as 28e4512 looks like a number, but no float can hold it."""
    if re.fullmatch(NUMBER, text) and abs(Decimal(text).adjusted()) < 308:
        return json.loads(text)
    return text or None


def parse(text: str, content_type: str | None) -> tuple[dict[str, Any], Any, Any]:
    """Returns the fields, and the date or the uptime that tarry has put among them."""
    if content_type in ("application/x-ndjson", "application/json"):
        fields = {**json.loads(text)}
        if text.startswith('{"time":null,"uptime_ms":'):
            del fields["time"]
            return fields, None, fields.pop("uptime_ms")
        return fields, date_ms(fields.pop("time")) if re.match(JSON_DATE, text) else None, None
    if content_type == "text/csv":
        names, cells = csv.reader(io.StringIO(text))
        has_time = names[0] in ("time", "uptime_ms")
        fields = dict(zip(names[has_time:], map(cell_value, cells[has_time:]), strict=True))
        return (fields, date_ms(cells[0]) if names[0] == "time" else None,
                cells[0] if names[0] == "uptime_ms" else None)
    if content_type == "text/plain" and (line := re.fullmatch(INFLUX_LINE, text.rstrip("\n"))):
        fields = {name: re.sub(r"\\(.)", r"\1", value[1:-1]) if value[0] == '"' else float(value)
                  for name, value in re.findall(INFLUX_FIELD, line["fields"])}
        return fields, line["time"], line["uptime"]
    raise ValueError("it is raw")


def add_fields(reading: Reading, header_row: bytes, content_type: str | None) -> None:
    """A reading that is in none of the formats keeps only its body."""
    try:
        fields, *times = parse((header_row + reading.body).decode(), content_type)
        time_ms, uptime_ms = (None if each is None else whole_number(each) for each in times)
        reading.fields = json.dumps(fields, allow_nan=False)
    except (ValueError, TypeError, LookupError, csv.Error):
        return
    if not reading.has_own_time and (time_ms, uptime_ms) != (None, None):
        reading.time_ms, reading.uptime_ms, reading.has_own_time = time_ms, uptime_ms, True


def unpack(headers: dict[str, Any], content_type: str | None, encoding: str | None,
           body: bytes) -> list[Reading]:
    if encoding == "gzip":
        body = expand(body)
    elif encoding and "tarry-batch" in headers:
        raise ValueError(f"the encoding {encoding!r} is unknown")
    numbers, lines, header_row = [whole_number(headers["tarry-seq"])], [body], b""
    if "tarry-batch" in headers:
        numbers = sequence_numbers(headers["tarry-batch"])
        lines = body.removesuffix(b"\n").split(b"\n")
        if len(lines) == len(numbers) + 1:
            header_row = lines.pop(0) + b"\n"
    readings = [Reading(seq, line, time_ms=header_number(headers, "tarry-accepted"),
                        uptime_ms=header_number(headers, "tarry-uptime"),
                        has_own_time=seq == numbers[-1])
                for seq, line in zip(numbers, lines, strict=True)]
    for reading in readings:
        add_fields(reading, header_row, content_type)
    return readings


def boot_moment(headers: dict[str, Any], kind: str | None, last: Reading) -> tuple[str, int] | None:
    """Returns the boot and the uptime at which the message was accepted, if it tells them."""
    if "tarry-boot" in headers:
        return str(headers["tarry-boot"]), whole_number(headers["tarry-uptime"])
    status = json.loads(last.fields or "{}") if kind == "tarry-health" else {}
    return (str(status["boot"]), whole_number(status["uptime_ms"])) if status.get("boot") else None
