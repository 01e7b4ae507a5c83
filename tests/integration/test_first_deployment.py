"""Follows docs/first-deployment.md with the ARM binary, taking its files from the page itself."""

import json
import re
import secrets
import shutil

import pytest

from builds import setting
from device import check_verdicts
from waiting import now_ms, wait_until

BOARD = "beaglebone-black"


@pytest.mark.needs(BOARD)
def test_it_ends_with_delayed_readings_and_a_delayed_command(root, bare_backend, make_device):
    backend, broker = bare_backend, bare_backend.broker
    page = (root / "docs/first-deployment.md").read_text()
    page = page.replace("admin:PASSWORD", f"admin:{broker.password}").replace(
        "broker.example/plant", f"localhost:{broker.tls_port}/{backend.vhost}")
    fleet_conf, admin_conf, identity = re.findall(r"(?s)```ini\n(.*?)```", page)
    office = make_device()
    board = make_device([*setting(BOARD, "emulator"), root / "build" / BOARD / "tarry"])
    for each in [office, board]:
        shutil.copy(broker.ca.cert_file, each.folder)

    office.config.write_text(admin_conf)
    (office.folder / "devices.txt").write_text("pump-7\n")
    (office.folder / "definitions.json").write_text(
        office.succeed("setup", "--devices", office.folder / "devices.txt", "--print"))
    password = secrets.token_hex(16)
    broker.api("PUT", "users", "pump-7", password=password, tags="")
    broker.control("import_definitions", str(office.folder / "definitions.json"))
    wait_until(lambda: broker.api("GET", "users", "pump-7", "topic-permissions")
               and len(broker.api("GET", "bindings", backend.vhost)) > 600
               and office.run("check").returncode == 0, "the import")

    # A package would give the board its folders and its group.
    (board.folder / "pump-7.password").write_text(password + "\n")
    board.config.write_text(fleet_conf.replace(
        "group = tarry", "state_dir = state\nsocket = tarry.sock\nclock = trusted") + identity)
    board.connect()
    verdicts = check_verdicts(board.succeed("check"))
    assert verdicts.pop("round trip") == "skipped" and set(verdicts.values()) == {"ok"}

    office.start()
    results = office.listen("-k", "pump-7.result", "--count", "1", "--json")
    before_ms = now_ms()
    office.send("--command", "-k", "pump-7", "--type", "uptime", "-d", "5s", "")
    result = json.loads(json.loads(results.communicate(timeout=60)[0])["body"])
    assert result["status"] == "done" and "load average" in result["output"]
    assert now_ms() >= before_ms + 5000

    readings = office.listen("-k", "pump-7.load", "--count", "1", "--json")
    reading = json.loads(readings.communicate(timeout=60)[0])
    assert reading["measured_ms"] >= reading["asked_ms"] == 5000

    consumer = backend.subscribe("#")
    office.succeed("unpark")
    consumer.wait_for_ids([reading["id"]])
    assert board.status()["last_error"] is None
