"""Schedules read awkward values, and Python's json and csv and a real InfluxDB read them back."""

import csv
import gzip
import io
import json
import secrets
import subprocess
import time
from datetime import datetime
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from broker import free_port
from waiting import HOUR_S, PATIENCE_S, now_ms, wait_until

# What each sensor says, and what a consumer should get. The file of the first is missing.
SENSORS = {
    "failed": (None, None),
    "signed": (b" +12.50\r\n", 12.5),
    "padded": (b"007\n", 7),
    "half": (b"-.5", -0.5),
    "whole": (b"5.", 5),
    "power": (b"1.25E+01\n", 12.5),
    "largest": (b"9.99e307", 9.99e307),
    "huge": (b"1e309", "1e309"),
    "iccid": (b"8944500102198304826\n", "8944500102198304826"),
    "nan": (b"nan\n", "nan"),
    "hex": (b"0x1f", "0x1f"),
    "flag": (b"true", "true"),
    "integer": (b"12i", "12i"),
    "comma": (b"1,5", "1,5"),
    "blank": (b" \n", ""),
    "model": (b"Pi 4 \xc2\xb0\0", "Pi 4 °"),
    "quote": (b'"a",x=1 5\\"', '"a",x=1 5\\"'),
    "path.of-it": (b"C:\\new\\\\", "C:\\new\\\\"),
    "formula": (b"=SUM(1,2)", "=SUM(1,2)"),
    "lines": (b"a\r\nm v=1\x1b\n", "a\r\nm v=1\x1b"),
    "broken": (b"20\xb0", "20\ufffd"),
}
VALUES = {name: value for name, (_, value) in SENSORS.items()}
ESCAPED = {"lines": r"a\x0d\x0am v=1\x1b", "broken": r"20\xb0"}
CONTENT_TYPES = {"json": "application/x-ndjson", "csv": "text/csv", "influx": "text/plain"}


class InfluxDB:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def post(self, path, body=b"", **parameters):
        url = f"{self.url}/{path}?{urlencode(parameters)}"
        with build_opener(ProxyHandler({})).open(url, body, PATIENCE_S) as response:
            return response.read()

    def query(self, text, **parameters):
        return json.loads(self.post("query", q=text, epoch="ms", **parameters))["results"][0]

    def answers(self):
        try:
            return self.query("SHOW DATABASES")
        except OSError:
            return False

    def store_and_select(self, *bodies):
        """Returns the points of a new database, each with its measurement and its tags."""
        database = "test_" + secrets.token_hex(4)
        self.query(f"CREATE DATABASE {database}")
        for body in bodies:
            self.post("write", body, db=database)
        return [{"measurement": series["name"], **series["tags"],
                 **{name: value for name, value in zip(series["columns"], row)
                    if value is not None}}
                for series in self.query("SELECT * FROM /.*/ GROUP BY *", db=database)["series"]
                for row in series["values"]]


@pytest.fixture(scope="module")
def influxdb(root, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("influxdb"), free_port()
    (folder / "influxdb.conf").write_text(f"""
        reporting-enabled = false
        bind-address = "127.0.0.1:0"
        [meta]
        dir = "{folder}/meta"
        [data]
        dir = "{folder}/data"
        wal-dir = "{folder}/wal"
        [monitor]
        store-enabled = false
        [http]
        bind-address = "127.0.0.1:{port}"
        """)
    process = subprocess.Popen([root / "build/downloads/influxdb/usr/bin/influxd", "-config",
                                folder / "influxdb.conf"])
    try:
        server = InfluxDB(port)
        wait_until(server.answers, "InfluxDB")
        yield server
    finally:
        process.kill()
        process.wait()


def uptime_ms():
    return int(time.clock_gettime(time.CLOCK_BOOTTIME) * 1000)


def take_readings(device):
    """For each format, one reading that goes alone and two that share a batch."""
    for name, (said, _) in SENSORS.items():
        if said is not None:
            (device.folder / name).write_bytes(said)
    fields = {f"field.{name}": device.folder / name for name in SENSORS}
    for form in CONTENT_TYPES:
        for name, batch in [(f"#{form}", None), (f"{form} a,b=c", "1h"), (f"{form}\\d\\", "1h")]:
            device.configure(f"schedule '{name}'", every="1h", format=form, batch=batch,
                             key=f"{device.id}.{form}", **fields)
    device.start()
    device.wait_for(pending=9)
    device.stop()
    device.sections = {name: keys for name, keys in device.sections.items()
                       if not name.startswith("schedule ")}


def bodies_of(arrivals, form):
    alone, batch = sorted((each for each in arrivals if each.key.endswith(form)),
                          key=lambda each: "tarry-batch" in each.headers)
    assert {alone.properties.content_type, batch.properties.content_type} == {CONTENT_TYPES[form]}
    bodies = [alone.body, gzip.decompress(batch.body)]
    assert [len(body.splitlines()) - (form == "csv") for body in bodies] == [1, 2]
    return bodies


def read_json(bodies):
    rows = [json.loads(line) for body in bodies for line in body.splitlines()]
    assert [{name: row.pop(name) for name in SENSORS} for row in rows] == [VALUES] * 3
    return rows


def read_csv(bodies):
    rows = [row for body in bodies
            for row in csv.DictReader(io.StringIO(body.decode(), newline=""), strict=True)]
    expected = {**VALUES, **ESCAPED, "failed": "", "formula": "'=SUM(1,2)"}
    for row in rows:
        assert {name: type(value)(row.pop(name)) for name, value in expected.items()} == expected
    return rows


def read_influx(bodies, influxdb):
    """A line with a date is written twice, since its duplicate must not become a second point."""
    is_dated = b",uptime_ms=" not in bodies[0]
    rows = influxdb.store_and_select(*bodies * (2 if is_dated else 1))
    expected = {name + "_text" * isinstance(value, str): value
                for name, value in {**VALUES, **ESCAPED}.items() if value is not None}
    assert [{name: row.pop(name) for name in expected} for row in rows] == [expected] * 3
    assert [row.pop("measurement") for row in rows] == ["_influx", "influx a,b=c", "influx\\d_"]
    assert [row.pop("device") for row in rows] == ["site\\7 a,b=c_"] * 3
    return rows


@pytest.mark.parametrize("date", ["known", "learnt before publishing", "unknown"])
def test_consumers_read_what_the_sensors_said(backend, device, telemetry, set_clock, influxdb,
                                              date):
    if date != "known":
        set_clock(-HOUR_S, synchronised=False)
    device.configure("agent", id="site\\7 a,b=c\\")
    device.configure("publish", compress="gzip", key=None)
    device.configure("broker", url="amqp://127.0.0.1:1", ca_file=None)
    before_ms, uptime_before_ms = now_ms(), uptime_ms()
    take_readings(device)
    dates = range(before_ms - 2, now_ms() + 3)
    uptimes = range(uptime_before_ms, uptime_ms() + 1)

    set_clock(synchronised=date != "unknown")
    backend.adopt(device).start()
    arrivals = telemetry.wait(6)
    json_rows = read_json(bodies_of(arrivals, "json"))
    csv_rows = read_csv(bodies_of(arrivals, "csv"))
    influx_rows = read_influx(bodies_of(arrivals, "influx"), influxdb)

    if date == "unknown":
        for row in json_rows + csv_rows + influx_rows:
            assert int(row.pop("uptime_ms")) in uptimes
        assert (json_rows, csv_rows) == ([{"time": None}] * 3, [{}] * 3)
        assert {row["boot"] for row in influx_rows} == {arrivals[0].headers["tarry-boot"]}
    else:
        for row in json_rows + csv_rows:
            row["time"] = round(datetime.fromisoformat(row["time"]).timestamp() * 1000)
        for row in json_rows + csv_rows + influx_rows:
            assert row.pop("time") in dates
            assert row == {}


def test_influxdb_keeps_a_field_that_changes_its_kind(device, telemetry, influxdb):
    device.add_handler("sensor", "head -n 1 values; sed -i 1d values")
    del device.sections["command sensor"]
    (device.folder / "values").write_text("12\n12.5\nERR\n13\n")
    device.configure("schedule flow", every="100ms", exec=device.folder / "sensor.sh",
                     format="influx")
    device.start()
    points = influxdb.store_and_select(*(arrival.body for arrival in telemetry.wait(4)))
    assert [(point.get("value"), point.get("value_text")) for point in points] == [
        (12, None), (12.5, None), (None, "ERR"), (13, None)]
