"""Batches against a real broker. Python's gzip and batch_reading.py share no code with tarry."""

import gzip
import random

import pytest

from batch_reading import readings_of
from needs import with_system_libraries_too
from waiting import now_ms, wait_until

pytestmark = pytest.mark.feature("BATCHES")


def wait_for_readings(telemetry, count, **options):
    def enough():
        arrivals = list(telemetry.arrivals)
        readings = dict(each for arrival in arrivals for each in readings_of(arrival))
        return len(readings) >= count and readings
    return wait_until(enough, f"{count} readings", **options)


@with_system_libraries_too
def test_lines_travel_as_one_compressed_message_for_each_key(device, telemetry):
    device.configure("publish", compress="gzip")
    device.connect()
    flags = ["--batch", "1h", "--type", "flow", "--content-type", "text/plain", "-H", "unit=l"]
    device.send_lines(range(100), *flags)
    device.send("--batch", "1h", "-k", f"{device.id}.level", stdin=b"7\n")
    alone = device.send("alone")
    last = device.send_lines(range(100, 200), *flags)[-1]
    assert telemetry.wait(1)[0].id == alone
    device.wait_for(pending=201)
    device.kill()

    device.start()
    _, flow, level = telemetry.wait(3)[-3:]
    assert gzip.decompress(flow.body) == "".join(f"{n}\n" for n in range(200)).encode()
    assert (flow.headers["tarry-batch"], flow.headers["tarry-seq"]) == ("1x100,3,1x99", 202)
    assert (flow.properties.content_encoding, flow.properties.content_type, flow.properties.type,
            flow.headers["unit"]) == ("gzip", "text/plain", "flow", "l")
    assert flow.id.startswith(last + "+")
    assert {"tarry-accepted", "tarry-boot", "tarry-uptime"} < flow.headers.keys()
    assert (level.body, level.properties.content_encoding, level.headers["tarry-batch"]) == (
        b"7\n", None, "101")
    device.wait_for(pending=0)


def test_a_batch_closes_by_itself_and_none_of_its_readings_is_early(device, telemetry):
    device.send("--batch", "1500ms", "--delay", "1s", "left while the agent was down")
    device.start()
    before_ms = now_ms()
    with device.open_socket() as client:
        client.sendall(b"tarry/1 send batch=1500 delay=1000 size=4\nlast")
        assert client.recv(100).startswith(b"ok ")
    assert wait_for_readings(telemetry, 2) == {1: b"left while the agent was down", 2: b"last"}
    assert telemetry.arrivals[-1].at_ms >= before_ms + 1000


@pytest.mark.parametrize("rest, answer", [(b"cdefgh", b"ok slow\n"), (b"cd\nfgh", b"error 65 ")])
def test_a_reading_that_comes_in_parts_is_judged_once_it_is_whole(offline, rest, answer):
    offline.start()
    with offline.open_socket() as client:
        # The first message leaves newlines in the agent's buffer, where the next body will be.
        client.sendall(b"tarry/1 send size=200\n" + b"\n" * 200 +
                       b"tarry/1 send id=slow batch=60000 size=8\na")
        assert client.recv(100).startswith(b"ok ")
        client.sendall(b"b")
        offline.assert_answers()
        client.sendall(rest)
        assert client.recv(100).startswith(answer)


def test_a_cancel_takes_one_reading_out_of_a_closed_batch(backend, offline):
    telemetry = backend.subscribe(f"{offline.id}.#")
    ids = offline.send_lines("abcd", "--batch", "1h")
    offline.start()
    offline.wait_for(pending=4)
    offline.stop()
    offline.start()
    offline.succeed("cancel", ids[1])
    offline.stop()
    offline.succeed("cancel", ids[3])
    assert [row["id"] for row in offline.list()] == [ids[0], ids[2]]
    backend.adopt(offline).start()
    assert readings_of(telemetry.wait(1)[0]) == [(1, b"a"), (3, b"c")]
    assert offline.wait_for(pending=0, confirmed=2)["dropped"]["cancelled"] == 2


def test_a_content_encoding_is_passed_on_with_the_body_as_it_is(device, telemetry):
    body = gzip.compress(b"12.5\n")
    device.send("--content-encoding", "gzip", stdin=body)
    device.start()
    [arrival] = telemetry.wait(1)
    assert (arrival.body, arrival.properties.content_encoding) == (body, "gzip")


@pytest.mark.parametrize("code, arguments, cause", [
    (65, ["a\nb"], "one line"),
    (65, ["x" * 16385], "at most 16384 bytes"),
    (64, ["--command", "x"], "a command cannot be batched"),
    (64, ["--content-encoding", "gzip", "x"], "content encoding cannot be batched"),
    (64, ["--expire", "1m", "x"], "would expire while it waits"),
    (64, ["--expire", "1m", "--at", "2020-01-01T00:00:00Z", "x"], "would expire while it waits"),
], ids=["lines", "size", "command", "encoding", "expiry", "expiry after a time"])
def test_what_cannot_be_batched_is_refused(offline, code, arguments, cause):
    offline.start()
    assert cause in offline.fail(code, "send", "--batch", "1h", *arguments)
    assert offline.status()["pending"] == 0


@pytest.mark.slow
def test_a_backlog_of_batches_crosses_a_slow_link_that_keeps_dropping(backend, device, telemetry,
                                                                      make_slow_link):
    link = make_slow_link(backend.broker.tls_port)
    link.drops_after_bytes = 30_000
    backend.adopt(device, port=link.port).configure("broker", declare="no")
    device.configure("publish", compress="gzip")
    noise = random.Random(1)
    rows = [",".join(str(noise.randrange(10**6)) for _ in range(6)) for _ in range(2000)]
    device.send_lines(rows, "--batch", "1s")
    device.start()
    assert wait_for_readings(telemetry, len(rows), timeout_s=180) == {
        seq: row.encode() for seq, row in enumerate(rows, 1)}
    assert len(link.clients) > 1
