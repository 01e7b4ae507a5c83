"""docs/office.md as it is written, with 50 real agents."""

import json
import time

import pytest

from guides import blocks, run_block
from waiting import wait_until

pytestmark = pytest.mark.feature("OFFICE")
NORTH = [f"pump-{number}" for number in range(1, 26)]
SOUTH = [f"pump-{number}" for number in range(26, 51)]
SWITCHED_OFF = ["pump-2", "pump-40"]


def make_station(backend, device, name, clock):
    backend.broker.api("PUT", "users", name, password="secret", tags="")
    backend.adopt(device.use_small_ladders(), login=f"{name}:secret@")
    device.tarry = [f"{device.tarry[0]}-fake-clock"]
    device.environment["FAKE_CLOCK"] = str(clock)
    [sections, _] = blocks("office.md", "ini", "Prepare", {
        "/usr/bin/valve --open": f"tee -a {device.folder}/valve", "every = 1h": "every = 3s",
        "allow = office": f"allow = office-{backend.vhost}"})
    (device.folder / "guide.conf").write_text(sections)
    device.configure("agent", id=name, include="guide.conf")
    device.configure("broker", declare="no")
    return device


def set_clock(clock, offset_s):
    clock.with_suffix(".new").write_text(f"{offset_s} 0 1000 1000 0")
    clock.with_suffix(".new").replace(clock)


@pytest.fixture
def shell(bare_backend, make_device):
    shell, administrator = make_device(), bare_backend.adopt(make_device().use_small_ladders())
    (shell.folder / "admin.conf").write_text(administrator.config.read_text())
    (shell.folder / "office.password").write_text("sesame\n")
    (shell.folder / "devices.csv").write_text("id,groups,site\n" + "".join(
        f"{name},{'north' if name in NORTH else 'south'},Mill Lane\n" for name in NORTH + SOUTH))
    broker = bare_backend.broker
    [_, login] = blocks("office.md", "ini", "Prepare", {
        "office@broker.example/plant":
            f"office-{bare_backend.vhost}@localhost:{broker.tls_port}/{bare_backend.vhost}",
        "ca.crt": broker.ca.cert_file})
    ladders = "resolution = 1s\nmax_delay = 9s\n"
    shell.config.write_text(
        f"{login}[agent]\nstate_dir = state\n[publish]\n{ladders}[commands]\n{ladders}")
    return shell


def test_the_guide(bare_backend, shell, make_device):
    def run(heading, code=0):
        user = f"office-{bare_backend.vhost}"
        [block] = blocks("office.md", "sh", heading, {
            "add_user office": f"add_user {user}", "--operator office": f"--operator {user}"})
        return run_block(block, shell, bare_backend.broker, code).splitlines()

    clock = shell.folder / "clock"
    set_clock(clock, 0)
    stations = {name: make_station(bare_backend, make_device(), name, clock)
                for name in NORTH + SOUTH}
    assert {"group north has 25 devices", "group south has 25 devices"} <= set(run("Prepare"))
    wait_until(lambda: shell.run("check").returncode == 0, "the import")
    for station in stations.values():
        station.start()
    for name, station in stations.items():
        wait_until(lambda station=station: station.status()["confirmed"], "its health")
        station.wait_for(groups=["north" if name in NORTH else "south"])
    for name in SWITCHED_OFF:
        stations[name].kill()

    lines = run("Schedule a command for a group", code=75)
    assert (lines[0], lines[-1]) == ("flush-1", "pump-2: unanswered")
    assert sorted(lines[1:-1]) == sorted(f"{name}: held" for name in NORTH if name != "pump-2")
    assert run("Cancel it for one member") == ["pump-1: cancelled"]

    table = run("Find the silent devices")
    assert [row.split()[0] for row in table if "SILENT" in row] == SWITCHED_OFF
    assert table[-1] == "silent: 2 of 50"
    run("Alerts")
    assert 'tarry_fleet_silent{device="pump-40"} 1' in shell.read("fleet.prom")

    [hold] = stations["pump-3"].list()
    set_clock(clock, hold["due_ms"] // 1000 - int(time.time()) + 1)
    opened = NORTH[2:]
    wait_until(lambda: sum(json.loads(line)["status"] == "done" for line in
                           shell.succeed("results", "--json").splitlines()) == 23, "the morning")
    rows = [line.split() for line in run("Read the results") if not line.startswith("  |")]
    assert {row[1]: row[4] for row in rows} == (
        {"pump-1": "cancelled"} | dict.fromkeys(opened, "done"))
    assert len(rows) == 24
    assert {name: each.read("valve") for name, each in stations.items() if each.read("valve")} == (
        dict.fromkeys(opened, "40%"))
