"""What a message, a connection and an idle hour cost: flash, airtime and wake-ups."""

import os
import sqlite3
import time

from lab import BODY, proc_number, wait_until_drained
from slow_link import SlowLink

IDLE_S = 180


def sqlite_bytes(lab, batch):
    database = sqlite3.connect(lab.folder / f"queue-{batch}.db")
    database.executescript("pragma journal_mode = wal; pragma synchronous = full;"
                           "create table spool (id integer primary key, body blob)")
    before = proc_number(os.getpid(), "io", "wchar")
    for statement in ["insert into spool values (:id, :body)", "delete from spool where id = :id"]:
        for first in range(0, 1000, batch):
            with database:
                database.executemany(statement, [{"id": number, "body": BODY}
                                                 for number in range(first, first + batch)])
    return (proc_number(os.getpid(), "io", "wchar") - before) / 1000


def send_singly(device, count, gap_s=0):
    with device.open_socket() as client:
        for _ in range(count):
            client.sendall(b"tarry/1 send size=200\n" + BODY)
            assert client.recv(100).startswith(b"ok")
            time.sleep(gap_s)


def flash(lab):
    device = lab.device(lab.backend())
    device.connect()

    def written(count, send):
        before = proc_number(device.agent.pid, "io", "wchar")
        send(device, count)
        wait_until_drained(device)
        time.sleep(1.5)
        return (proc_number(device.agent.pid, "io", "wchar") - before) / count
    lab.show("written for each message, with its confirm", "bytes", **{
        "tarry, singly": written(5000, send_singly), "tarry, --lines": written(20_000, lab.send),
        "SQLite, singly": sqlite_bytes(lab, 1), "SQLite, 100 at once": sqlite_bytes(lab, 100)})


def wire(lab):
    backend, link = lab.backend(), SlowLink(lab.broker.tls_port, 0.05)
    device = backend.adopt(lab.device(), port=link.port)

    def cost(action, *arguments):
        before = link.wire_bytes()
        action(*arguments)
        wait_until_drained(device)
        time.sleep(0.5)
        return link.wire_bytes() - before

    lab.show("on the wire for a connection", "bytes", **{"declare = no": cost(device.connect)})
    lab.show("on the wire for each message", "bytes", **{
        "singly": cost(send_singly, device, 50, 0.3) / 50,
        "in a backlog": cost(lab.send, device, 5000) / 5000,
        "in a backlog, delayed": cost(lab.send, device, 5000, "-d", "1h") / 5000})

    def switches():
        return proc_number(device.agent.pid, "status", "voluntary_ctxt_switches")
    time.sleep(2)
    before = switches(), link.wire_bytes()
    time.sleep(IDLE_S)
    lab.show("wake-ups while idle, heartbeat = 60s", "a minute",
             tarry=(switches() - before[0]) * 60 / IDLE_S)
    lab.show("on the wire for an idle day, heartbeat = 60s", "bytes",
             tarry=(link.wire_bytes() - before[1]) * 86400 / IDLE_S)
    device.stop()
    device.configure("broker", declare="yes")
    lab.show("on the wire for the first connection after a start", "bytes",
             **{"declare = yes": cost(device.connect)})
