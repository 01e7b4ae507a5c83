"""What the boards' folders say, and what every build has to be able to do."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
RELEASES = (ROOT / "tests/releases/commits.txt").read_text().split()
BOARDS = sorted(path.name for path in (ROOT / "boards").iterdir())


def output_of(*command, code=0, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == code, result.stdout + result.stderr
    return result.stdout


def setting(board, name):
    return output_of("bash", "-c", f'. "$0"; echo "${{{name}[@]}}"',
                     ROOT / "boards" / board / "board.sh").split()


def assert_does_the_main_job(backend, device):
    backend.adopt(device).add_handler("default", "cat >body")
    telemetry = backend.subscribe(f"{device.id}.reading")
    device.connect()
    sent = device.send("-d", "500ms", "a reading")
    device.send("--command", "-d", "500ms", "an order")
    [arrival] = telemetry.wait(1)
    assert arrival.id == sent and arrival.at_ms >= arrival.headers["tarry-due"]
    device.wait_for_commands(done=1)
    assert device.read("body") == "an order"
