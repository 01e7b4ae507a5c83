"""What `tarry listen` prints, when it ends, and how it gets over a lost connection."""

import base64
import datetime
import decimal
import gzip
import json
import re

import pytest

from batches import false_batches, publish_as
from waiting import PATIENCE_S, now_ms

pytestmark = pytest.mark.feature("LISTEN")
ROWS = b"time,flow\n2026-12-29T15:40:00.003Z,1\n2026-12-29T15:40:10.003Z,2\n\x1b,\xff\n"


def listen(device, *arguments):
    return device.listen("-k", f"{device.id}.#", *arguments)


def finish(listener, code=0):
    """Returns the lines that it has printed, and the rest of its log."""
    output, log = listener.communicate(timeout=PATIENCE_S)
    assert listener.returncode == code, log
    return output.split("\n")[:-1], log


def read_log_until(listener, words):
    log = ""
    while words not in log:
        line = listener.stderr.readline()
        assert line, log
        log += line
    return log


def test_json_describes_a_message_and_keeps_its_body_whole(device):
    device.configure("spool", max_message="2M")
    device.connect()
    listener = listen(device, "--json", "--count", "5")
    binary = bytes(range(256)) * 4200
    bodies = [binary, binary[128:130], binary[128:129], "\0é\x85€\n".encode() * 120_000]
    before_ms = now_ms()
    sent = device.send("-d", "200ms", "--expire", "1h", "--content-type", "a/b", "-H", 'u="bar"',
                       "--content-encoding", "gzip", "--priority", "high", stdin=b"not unpacked")
    for body in bodies:
        device.send(stdin=body)
    rows = sorted(map(json.loads, finish(listener)[0]), key=lambda row: row["seq"])

    first, accepted_ms = rows[0], rows[0]["accepted_ms"]
    assert first.items() >= {
        "id": sent, "app_id": device.id, "seq": 1, "type": "", "content_type": "a/b",
        "content_encoding": "gzip", "due_ms": accepted_ms + 200, "asked_ms": 200,
        "deadline_ms": accepted_ms + 200 + 3600_000, "boot": None, "uptime_ms": None,
        "measured_ms": first["received_ms"] - accepted_ms, "batch": None, "columns": None,
        "body": "not unpacked"}.items()
    assert before_ms <= accepted_ms <= first["received_ms"] - 200 <= now_ms()
    assert first["headers"].items() >= {"u": '"bar"', "tarry-seq": 1}.items()
    assert [row["size"] for row in rows[1:]] == [len(body) for body in bodies]
    assert [row["body_base64"].encode() for row in rows[1:4]] == [
        base64.b64encode(body) for body in bodies[:3]]
    assert rows[4]["body"].encode() == bodies[3] and "body_base64" not in rows[4]


def test_json_has_the_headers_of_any_publisher(device, backend):
    listener = listen(device, "--json", "--count", "3")
    plain = {"less": -7, "large": -1 << 40, "flag": True, "none": None, 'a"\n': "\x1b", "n": "12",
             "nested": [{"a": [1, "b"]}, {}, []]}
    special = {"price": decimal.Decimal("-1.25"), "day": datetime.datetime(1970, 1, 2)}
    for headers in [plain | special, None, {"too large": "x" * 20_000}]:
        backend.publish("telemetry.delay.in", f"{device.id}.x", headers=headers)
    rows = [json.loads(line) for line in finish(listener)[0]]
    assert [row["headers"] for row in rows] == [plain | {"price": -1.25, "day": 86400}, {}, None]
    assert {rows[1][name] for name in ["seq", "app_id", "accepted_ms", "content_type"]} == {None}


def test_each_reading_of_a_batch_is_a_line_with_no_time_but_its_own(device, backend):
    as_json, as_text = listen(device, "--json", "--count", "5"), listen(device, "--count", "4")
    packed = gzip.compress(ROWS)
    with backend.channel() as channel:
        publish_as(channel, device.id, packed, "text/csv", "gzip", message_id="b", batch="17,4x2",
                   seq=25, accepted=1000, due=1500, boot="00ab", uptime=60)
        publish_as(channel, device.id, b"\nb\nc\n", message_id="r", batch="26,1x2", seq=28)
    rows = [json.loads(line) for line in finish(as_json)[0]]
    assert [(row["seq"], row["columns"], row["body"], row["size"]) for row in rows] == [
        (17, "time,flow", "2026-12-29T15:40:00.003Z,1", 26),
        (21, "time,flow", "2026-12-29T15:40:10.003Z,2", 26), (25, "time,flow", "\x1b,\ufffd", 3),
        (26, None, "", 0), (27, None, "b", 1)]
    times = {"accepted_ms": 1000, "due_ms": 1500, "deadline_ms": None, "uptime_ms": 60}
    assert rows[2].items() >= {**times, "body_base64": "Gyz/"}.items() and rows[2]["measured_ms"]
    assert rows[1].items() >= {
        **dict.fromkeys(times), "measured_ms": None, "asked_ms": 500, "boot": "00ab",
        "content_encoding": None,
        "batch": {"number": 2, "count": 3, "size": len(packed), "content_encoding": "gzip",
                  "last": {"seq": 25, **times}}}.items()

    lines = [re.sub(r" +", " ", line) for line in finish(as_text)[0]]
    assert lines[0] == (f"asked 500 ms measured ? ms key={device.id}.pump id=b seq=17 "
                        "columns=time,flow 2026-12-29T15:40:00.003Z,1")
    assert re.fullmatch(r".* measured \d+ ms .* seq=25 columns=time,flow \\x1b,\\xff", lines[2])
    assert len(lines) == 4 and lines[3].endswith("id=r seq=26 ")


def test_a_false_batch_is_shown_as_it_is(device, backend):
    cases = false_batches()
    listener = listen(device, "--json", "--count", str(len(cases)))
    with backend.channel() as channel:
        for body, encoding, steps, _ in cases:
            publish_as(channel, device.id, body, encoding=encoding, batch=steps, seq=7)
    lines, log = finish(listener)
    for (body, encoding, _, words), line, complaint in zip(cases, lines, log.splitlines(),
                                                           strict=True):
        row = json.loads(line)
        shown = base64.b64decode(row["body_base64"]) if encoding else row["body"].encode()
        assert (shown, row["content_encoding"], row["batch"]) == (body, encoding, None)
        assert words in complaint


def test_the_timeout_tells_a_script_what_has_happened(device, backend, make_proxy):
    for timeout in ["0", "soon"]:
        assert "--timeout" in device.fail(64, "listen", "--timeout", timeout)
    plain = listen(device, "--timeout", "4s")
    counting = listen(device, "--timeout", "4s", "--count", "2")
    backend.publish("telemetry.delay.in", f"{device.id}.x")
    link = make_proxy(backend.broker.tls_port)
    cut_off = listen(backend.adopt(device, port=link.port), "--timeout", "4s")
    link.refuse()
    assert len(finish(plain)[0]) == 1
    lines, log = finish(counting, 75)
    assert len(lines) == 1 and "only 1 of 2" in log
    assert "not listening when the time was up" in finish(cut_off, 69)[1]

    assert "refused" in device.fail(69, "listen", "--timeout", "1h")
    link.listen()
    link.silence()
    # Without the flag, it would end later with "the TLS handshake has timed out".
    assert "has not answered in time" in device.fail(69, "listen", "--timeout", "300ms")


def test_it_outlives_a_lost_link_but_not_a_refused_login(device, backend, link):
    backend.add_user(device.id)
    backend.adopt(device, port=link.port, login=f"{device.id}:secret@")
    listener = listen(device, "--json", "--timeout", f"{PATIENCE_S}s")

    def cut_within_the_body(data):
        if len(data) > 4000:
            link.refuse()
        return data
    link.rewrite_down = cut_within_the_body
    backend.publish("telemetry.delay.in", f"{device.id}.x", b"cut short" * 100_000)
    assert "lost the connection" in read_log_until(listener, "Connection refused; trying again")
    link.listen()
    assert "meanwhile is not shown" in read_log_until(listener, "listening again")
    backend.publish("telemetry.delay.in", f"{device.id}.x", b"whole")
    assert json.loads(listener.stdout.readline())["body"] == "whole"

    backend.add_user(device.id, password="another")
    link.cut()
    assert "ACCESS_REFUSED" in finish(listener, 77)[1]


def test_it_waits_for_a_place_under_a_limit_on_connections(device, backend, link):
    backend.add_user(device.id)
    backend.adopt(device, port=link.port, login=f"{device.id}:secret@")
    listener = listen(device, "--timeout", f"{PATIENCE_S}s")
    backend.broker.api("PUT", "user-limits", device.id, "max-connections", value=0)
    link.cut()
    assert "trying again" in read_log_until(listener, "connection limit")
    backend.broker.api("PUT", "user-limits", device.id, "max-connections", value=9)
    assert "meanwhile is not shown" in read_log_until(listener, "listening again")
