"""examples/python/to_sqlite.py, with the login and the private CA that the manual describes."""

import contextlib
import gzip
import json
import os
import re
import secrets
import sqlite3
import subprocess
import sys
from types import SimpleNamespace

import pytest

from backend import Backend
from batches import false_batches, publish_as
from proxy import server_context
from waiting import PATIENCE_S, now_ms, wait_until

NOON_MS = 1798545600_000  # 2026-12-29T12:00:00Z


class Consumer:
    def __init__(self, root, backend, device, ca_file, port):
        self.backend, self.device = backend, device
        self.database = device.folder / "readings.db"
        self.command = [sys.executable, "-B", root / "examples/python/to_sqlite.py", self.database]
        user = "office" + secrets.token_hex(4)
        manual = (root / "docs/fleet.md").read_text().replace("^office", f"^{user}")
        patterns = re.search(r"set_permissions -p plant office \\\s+'(.*)' '(.*)' '(.*)'", manual)
        backend.add_user(user, **dict(zip(["configure", "write", "read"], patterns.groups())))
        self.environment = {**os.environ, "AMQP_CA_FILE": str(ca_file),
                            "AMQP_URL": backend.url(f"{user}:secret@", port=port)}
        self.queue = f"{user}.readings"

    def start(self, words="consuming"):
        with open(self.device.folder / "consumer.log", "w") as log:
            self.process = subprocess.Popen([*self.command, f"{self.device.id}.#"], stderr=log,
                                            env=self.environment)
        self.device.helpers.append(self.process)
        wait_until(lambda: words in self.log, f"'{words}'")
        return self

    @property
    def log(self):
        return self.device.read("consumer.log")

    def query(self, sql):
        with contextlib.closing(sqlite3.connect(self.database)) as db:
            return db.execute(sql).fetchall()

    def wait_for(self, count):
        wait_until(lambda: self.query("SELECT count(*) FROM readings")[0][0] >= count,
                   f"{count} readings")

    def gaps(self):
        result = subprocess.run([*self.command, "--gaps"], capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (bool(result.stdout), "")
        return [(int(series), int(first), int(last)) for series, first, last in
                re.findall(r"series (\d+): (\d+) to (\d+) are missing", result.stdout)]


@pytest.fixture
def consumer(root, backend, device):
    return Consumer(root, backend, device, backend.broker.ca.cert_file, None)


@pytest.fixture
def publish(backend, device):
    with backend.channel() as channel:
        yield lambda *arguments, **options: publish_as(channel, device.id, *arguments, **options)


@pytest.mark.once
def test_it_reads_each_format_and_dates_what_came_before_the_clock(consumer, publish):
    consumer.start()
    early = {"boot": "b1", "uptime": 9000}
    publish(b'{"time":null,"uptime_ms":1000,"a":1.5}\n{"time":null,"uptime_ms":9000,"a":null}\n',
            "application/x-ndjson", batch="1x2", seq=2, **early)
    publish(b'uptime_ms,a,b\n2000,-2,"x,""y"""\n9000,,on\n', "text/csv", batch="3,1", seq=4,
            **early)
    publish(b'p\\ q,device=d,boot=b1,uptime_ms=3000 a=3,b_text="x \\"y\\",z=1"\nnonsense\n',
            "text/plain", batch="5,1", seq=6, **early)
    publish(b"raw\n\xff\n", batch="7,1", seq=8, **early)
    publish(b"uptime_ms,a\n4000,4\n", "text/csv", seq=9, boot="b2", uptime=4000)
    consumer.wait_for(9)
    rows = consumer.query("SELECT time_ms, is_estimate, received_ms FROM readings ORDER BY seq")
    assert [row[:2] for row in rows[:3]] == [(rows[0][2] - ago_ms, 1) for ago_ms in [8000, 0, 7000]]

    dated = {"boot": "b1", "uptime": 70_000, "accepted": NOON_MS + 70_000}
    publish(gzip.compress(b"time,a\n2026-12-29T12:01:00.001Z,5\n2026-12-29T12:01:10.000Z,6\n"),
            "text/csv", "gzip", batch="10,1", seq=11, **dated)
    publish(b'{"time":"2026-12-29T12:01:00.002Z","a":7}\n{"a":8}\n', "application/x-ndjson",
            batch="12,1", seq=13, **dated)
    publish(b"p,device=d a=9 1798545660003000000\np,device=d a=1e3 1798545670000000000\n",
            "text/plain", batch="14,1", seq=15, **dated)
    publish(b'{"uptime_ms":5000,"boot":"b2"}\n', "application/json", kind="tarry-health", seq=16,
            accepted=NOON_MS + 905_000)
    consumer.wait_for(16)
    rows = consumer.query("SELECT time_ms, is_estimate, fields, body FROM readings ORDER BY seq")
    assert [(time_ms - NOON_MS, is_estimate, json.loads(fields) if fields else body)
            for time_ms, is_estimate, fields, body in rows] == [
        (1000, 0, {"a": 1.5}), (9000, 0, {"a": None}),
        (2000, 0, {"a": -2, "b": 'x,"y"'}), (9000, 0, {"a": None, "b": "on"}),
        (3000, 0, {"a": 3, "b_text": 'x "y",z=1'}), (9000, 0, b"nonsense"),
        (9000, 1, b"raw"), (9000, 0, b"\xff"), (904_000, 0, {"a": 4}),
        (60_001, 0, {"a": 5}), (70_000, 0, {"a": 6}), (60_002, 0, {"a": 7}), (70_000, 0, {"a": 8}),
        (60_003, 0, {"a": 9}), (70_000, 0, {"a": 1000}),
        (905_000, 0, {"uptime_ms": 5000, "boot": "b2"})]


@pytest.mark.once
def test_duplicates_gaps_a_new_series_and_unreadable_messages(consumer, publish):
    consumer.start()
    publish(b"uptime_ms,a\n1,11\n2,12\n", "text/csv", batch="11,1", seq=12, boot="b1", uptime=2)
    for _ in range(2):
        publish(b"16", message_id="m16", seq=16, accepted=NOON_MS + 6)
    publish(b"", kind="tarry-probe")
    publish(b"no number")
    publish(b"a number that SQLite cannot hold", seq="9" * 30)
    for body, encoding, steps, _ in false_batches():
        publish(body, encoding=encoding, batch=steps, seq=13)
    publish(b"17", encoding="zstd", seq=17, accepted=NOON_MS + 7)
    consumer.wait_for(4)
    assert consumer.gaps() == [(1, 13, 15)]
    assert consumer.query("SELECT body FROM unreadable")[2:] == [
        case[:1] for case in false_batches()]

    # After a crash, 12 comes again in a larger batch, and by now it has a date.
    rows = "".join(f"2026-12-29T12:00:00.00{n}Z,1{n}\n" for n in [2, 3, 4, 5])
    publish(f"time,a\n{rows}".encode(), "text/csv", batch="12,1x3", seq=15, boot="b1", uptime=5,
            accepted=NOON_MS + 5)
    # Flashed anew, it sends a number that was never seen. Flashed again, it repeats that reading.
    publish(b"1", seq=1, accepted=NOON_MS + 1000)
    publish(b"1", seq=1, boot="b3", uptime=1)
    publish(b"16", message_id="m16", seq=16, accepted=NOON_MS + 6)
    publish(b"2", seq=2, boot="b3", uptime=2)
    # The readings of a batch can lie on both sides of a message that came before it.
    publish(b"4", seq=4, accepted=NOON_MS + 2000)
    publish(b"3\n5\n", batch="3,2", seq=5, boot="b3", uptime=5, accepted=NOON_MS + 3000)
    consumer.wait_for(13)
    assert consumer.query("SELECT series, seq FROM readings ORDER BY 1, 2") == [
        *((1, seq) for seq in range(11, 18)), (2, 1), *((3, seq) for seq in range(1, 6))]
    assert consumer.gaps() == []


@pytest.mark.once
def test_steady_values_after_a_lost_state_folder_are_no_duplicates(consumer, publish):
    consumer.start()
    for minute in [0, 0, 5]:
        publish(b"time,valve\n2026-12-29T12:0%d:00.000Z,open\n" % minute, "text/csv", batch="1",
                seq=1, boot="b1", uptime=minute * 60_000, accepted=NOON_MS + minute * 60_000)
    consumer.wait_for(2)
    assert consumer.query("SELECT series, time_ms FROM readings ORDER BY 1") == [
        (1, NOON_MS), (2, NOON_MS + 300_000)]


@pytest.mark.once
def test_text_that_looks_like_a_number_or_a_time_stays_as_it_is(consumer, publish):
    consumer.start()
    own = {"time": "2026-12-29T12:00:00Z", "flow": 1}
    publish(b"time,a,b,c,d\n2026-12-29T12:00:00.000Z,28e4512,1e-400,0e5,2\n", "text/csv", seq=1)
    publish(json.dumps(own, separators=",:").encode(), "application/json", seq=2)
    consumer.wait_for(2)
    assert [json.loads(row[0]) for row in consumer.query("SELECT fields FROM readings")] == [
        {"a": "28e4512", "b": "1e-400", "c": 0, "d": 2}, own]


@pytest.mark.once
def test_a_mistyped_database_is_not_free_of_gaps(consumer):
    result = subprocess.run([*consumer.command, "--gaps"], capture_output=True, text=True)
    assert result.returncode == 1 and "does not exist" in result.stderr
    assert not consumer.database.exists()


@pytest.mark.once
def test_it_acknowledges_nothing_that_it_could_not_commit(consumer, publish):
    consumer.start()
    consumer.query("CREATE TRIGGER full BEFORE INSERT ON stored WHEN new.seq = 2 "
                   "BEGIN SELECT raise(FAIL, 'the disk is full'); END")
    publish(b"a\nb\n", batch="1x2", seq=2, boot="b", uptime=1)
    assert consumer.process.wait(PATIENCE_S) == 1 and not consumer.query("SELECT * FROM stored")
    consumer.query("DROP TRIGGER full")
    consumer.start().wait_for(2)


def test_an_agents_batches_through_the_manuals_ca_and_a_lost_link(root, backend, device,
                                                                  make_proxy):
    commands = re.search(r"(?s)```sh\n(.*?)```", (root / "docs/broker.md").read_text())[1]
    subprocess.run(["sh", "-ec", commands.replace("broker.example", "localhost")], check=True,
                   cwd=device.folder, capture_output=True)
    link = make_proxy(backend.broker.port, server_context(SimpleNamespace(
        cert_file=device.folder / "broker.crt", key_file=device.folder / "broker.key")))
    stranger = Consumer(root, backend, device, backend.broker.ca.cert_file, link.port)
    stranger.start("CERTIFICATE_VERIFY_FAILED").process.kill()
    consumer = Consumer(root, backend, device, device.folder / "ca.crt", link.port).start()

    device.configure("agent", clock="file:set")
    device.configure("publish", compress="gzip")
    device.connect()
    listener = device.listen("-k", f"{device.id}.#", "--json", "--count", "102")
    before_ms = now_ms()
    device.send("early")
    after_ms = now_ms()
    consumer.wait_for(1)
    assert consumer.query("SELECT is_estimate FROM readings") == [(1,)]
    link.cut()
    (device.folder / "set").touch()
    wait_until(lambda: device.status()["clock"]["trusted"], "the clock")
    lines = [f"reading {n}" for n in range(100)]
    device.send_lines(lines, "--batch", "1s")
    device.send("single")
    consumer.wait_for(102)

    expected = list(enumerate(["early", *lines, "single"], 1))
    assert consumer.query("SELECT seq, CAST(body AS TEXT) FROM readings ORDER BY seq") == expected
    [(time_ms, is_estimate)] = consumer.query("SELECT time_ms, is_estimate FROM readings "
                                              "WHERE seq = 1")
    assert before_ms - 20 <= time_ms <= after_ms + 20 and not is_estimate
    rows = [json.loads(line) for line in listener.communicate(timeout=PATIENCE_S)[0].splitlines()]
    assert sorted((row["seq"], row["body"]) for row in rows) == expected
    assert any(row["batch"] and row["batch"]["content_encoding"] == "gzip" for row in rows)


@pytest.mark.once
def test_it_reads_what_schedules_write_and_a_health_message_dates_it(consumer, device):
    values = {"flow": 12.5, "valve": 'a "b", c=d'}
    for name, value in values.items():
        (device.folder / name).write_text(f"{value}\n")
    fields = {f"field.{name}": device.folder / name for name in values}
    for form in ["json", "csv", "influx"]:
        device.configure(f"schedule {form}", every="1h", format=form, batch="1s", **fields)
    device.configure("agent", clock="file:never")
    consumer.start()
    before_ms = now_ms()
    device.start()
    consumer.wait_for(3)
    after_ms = now_ms()
    rows = consumer.query("SELECT fields FROM readings WHERE is_estimate ORDER BY fields")
    assert [json.loads(row[0]) for row in rows] == [
        values, values, {"flow": 12.5, "valve_text": values["valve"]}]

    device.stop()
    for form in ["json", "csv", "influx"]:
        del device.sections[f"schedule {form}"]
    device.configure("schedule health", every="1h", status="yes")
    device.configure("agent", clock="trusted")
    device.start()
    wait_until(lambda: consumer.query("SELECT * FROM readings WHERE type = 'tarry-health'"), "it")
    rows = consumer.query("SELECT time_ms, is_estimate FROM readings WHERE seq <= 3")
    assert [(before_ms <= time_ms <= after_ms, is_estimate) for time_ms, is_estimate in rows] == [
        (True, 0)] * 3


@pytest.mark.slow
@pytest.mark.once
def test_it_and_listen_outlive_a_restart_of_the_broker(root, make_broker, make_device):
    broker = make_broker()
    broker.start()
    backend = Backend(broker)
    device = backend.adopt(make_device())
    device.succeed("setup")
    device.connect()
    consumer = Consumer(root, backend, device, broker.ca.cert_file, None).start()
    listener = device.listen("-k", f"{device.id}.after", "--count", "1", "--timeout", "3m")
    device.send("before")
    consumer.wait_for(1)
    broker.control("stop_app")
    device.send("during")
    broker.control("start_app")
    assert any("listening again" in line for line in listener.stderr)
    device.send("-k", f"{device.id}.after", "after")
    assert listener.communicate(timeout=PATIENCE_S)[0].endswith("after\n")
    consumer.wait_for(3)
    assert consumer.query("SELECT seq FROM readings ORDER BY seq") == [(1,), (2,), (3,)]
