import contextlib
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from waiting import wait_until

pytestmark = pytest.mark.once


def processes_that_mention(folder):
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if str(folder).encode() in environment.read_bytes():
                found.append(environment.parent.name)
    return found


@pytest.fixture
def start_demo(root):
    """Afterwards, checks that the demo has left no file and no process."""
    with tempfile.TemporaryDirectory() as folder:
        yield lambda board: subprocess.Popen(
            [root / "scripts/demo", board], env={**os.environ, "TMPDIR": folder}, text=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        wait_until(lambda: not processes_that_mention(folder), "the demo's processes to end")
        assert os.listdir(folder) == []


@pytest.mark.parametrize("board, count, proof", [
    pytest.param("beaglebone-black", 3, "the handler read 40%",
                 marks=pytest.mark.needs("beaglebone-black")),
    pytest.param("qemu-virt", 2, "is at 40%, opened by tarry",
                 marks=pytest.mark.needs("qemu-virt", "virt")),
])
def test_the_demo_shows_measured_delays(start_demo, board, count, proof):
    demo = start_demo(board)
    output = demo.communicate(timeout=600)[0]
    assert demo.returncode == 0 and proof in output, output
    office = r"(?s)boiler: done.*\nboiler +ok.*\npump +SILENT"
    assert board == "qemu-virt" or re.search(office, output)
    delays = re.findall(r"asked +(\d+) ms +measured +(\d+) ms", output)
    assert len(delays) == count and all(int(measured) >= int(asked) for asked, measured in delays)


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["starting a throwaway", "listening to"])
def test_ctrl_c_cleans_up(start_demo, moment):
    demo = start_demo("host")
    assert any(moment in line for line in demo.stdout)
    os.killpg(demo.pid, signal.SIGINT)
    assert "Traceback" not in demo.communicate(timeout=60)[0]
    assert demo.returncode == 130
