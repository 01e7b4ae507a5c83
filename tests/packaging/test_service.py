import os
import socket
import subprocess

import pytest

from builds import output_of
from waiting import PATIENCE_S


@pytest.mark.parametrize("is_abstract", [False, True])
def test_systemd_hears_from_an_agent_that_has_no_broker(offline, is_abstract):
    name = str(offline.folder / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" * is_abstract + name)
        systemd.settimeout(PATIENCE_S)
        offline.environment.update(NOTIFY_SOCKET="@" * is_abstract + name, WATCHDOG_USEC="200000")
        offline.spawn("run", stderr=subprocess.DEVNULL)
        assert systemd.recv(100) == b"READY=1"
        offline.assert_answers()
        assert [systemd.recv(100) for _ in range(3)] == [b"WATCHDOG=1"] * 3


@pytest.mark.once
@pytest.mark.needs("packaging")
def test_the_unit_is_valid_and_hardened(root, tmp_path):
    unit = tmp_path / "tarry.service"
    unit.write_text((root / "build/host/tarry.service").read_text().replace(
        "/usr/bin/tarry", str(root / "build/host/tarry")))
    verdict = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], text=True,
                             capture_output=True, env={**os.environ, "SYSTEMD_LOG_LEVEL": "notice"})
    assert verdict.returncode == 0 and "tarry" not in verdict.stderr
    assert "OK" in output_of("systemd-analyze", "security", "--offline=yes", "--threshold=30", unit)
