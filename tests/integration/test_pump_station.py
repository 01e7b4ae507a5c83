"""Follows docs/pump-station.md with the ARM binary, taking its files from the page itself."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from builds import setting
from waiting import wait_until

BOARD = "beaglebone-black"


@pytest.mark.needs(BOARD)
def test_it_ends_with_the_readings_in_sqlite(request, root, backend, make_device):
    page = (root / "docs/pump-station.md").read_text()
    [configuration], [query] = (re.findall(rf"(?s)```{kind}\n(.*?)```", page)
                                for kind in ["ini", "sql"])
    board = make_device([*setting(BOARD, "emulator"), root / "build" / BOARD / "tarry"])
    for number, path in enumerate(re.findall(r"= /(.*)", configuration)):
        sensor = board.folder / path.replace("*", "3")
        sensor.parent.mkdir(parents=True, exist_ok=True)
        sensor.write_text(f"{123450 + number}\n")
    board.config.write_text(configuration.replace("= /", f"= {board.folder}/").replace(
        "group = tarry", "id = pump-7\nstate_dir = state\nsocket = tarry.sock\nclock = trusted")
        + f"[broker]\nurl = {backend.url()}\nca_file = {backend.broker.ca.cert_file}\n")

    configure, write, read = re.search(r"office '(.*)' '(.*)' '(.*)'", page).groups()
    backend.add_user("office", configure=configure, write=write, read=read)
    database = board.folder / "readings.db"
    consumer = subprocess.Popen(
        [sys.executable, "-B", root / "examples/python/to_sqlite.py", database, "pump-7.#"],
        env={"AMQP_URL": backend.url("office:secret@"),
             "AMQP_CA_FILE": backend.broker.ca.cert_file})
    request.addfinalizer(consumer.kill)
    wait_until(lambda: "office.readings" in backend.bound_queues("telemetry"), "the consumer")

    def select(statement):
        with closing(sqlite3.connect(database)) as connection:
            return connection.execute(statement).fetchall()

    board.connect()
    wait_until(lambda: board.status()["schedules"]["pump"]["sent"] >= 2, "two readings")
    (board.folder / "sys/class/gpio/gpio60/value").write_text("1\n")
    wait_until(lambda: len(select("SELECT 1 FROM readings WHERE key = 'pump-7.alarm'")) == 2,
               "the alarm")
    assert select(query) == [] and board.status()["month"]["bytes"] > 4000

    board.stop()
    board.start()
    rows = wait_until(lambda: select(query), "the batch")
    assert len(rows) >= 2 and {pressure for _, pressure in rows} == {123450}
    wait_until(lambda: not select("SELECT * FROM gaps"), "all numbers")
    assert select("SELECT 1 FROM readings WHERE type = 'tarry-health'")
