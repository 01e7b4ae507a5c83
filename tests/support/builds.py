"""What the boards' folders say, and what every build has to be able to do."""

import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
TEST_BUILD = os.environ.get("TEST_BUILD", "host")
IS_MINIMAL = TEST_BUILD == "host-minimal"
RELEASES = (ROOT / "tests/releases/commits.txt").read_text().split()
BOARDS = sorted(path.name for path in (ROOT / "boards").iterdir())
FEATURES = re.findall(r"(?m)^tarry_feature\((\w+)", (ROOT / "CMakeLists.txt").read_text())


def output_of(*command, code=0, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == code, result.stdout + result.stderr
    return result.stdout


def setting(board, name):
    return output_of("bash", "-c", f'. "$0"; echo "${{{name}[@]}}"',
                     ROOT / "boards" / board / "board.sh").split()


def clone_by_url(root, folder):
    """It has what is not committed yet, too."""
    origin, clone = folder / "origin", folder / "elsewhere/clone"
    shutil.copytree(root, origin, ignore=lambda each, _: ["build", ".git"] * (each == str(root)))
    output_of("sh", "-c", "git init && git add . && "
              "git -c user.name=test -c user.email=test@localhost commit -m all", cwd=origin)
    output_of("git", "clone", origin.as_uri(), clone)
    shutil.rmtree(origin)
    return clone


def package(root, board):
    """Returns the packages by their suffix."""
    # It may compile, which must starve no test that runs beside it.
    result = subprocess.run(["nice", root / "scripts/package", board], capture_output=True,
                            text=True)
    assert result.returncode == 0, result.stderr
    paths = [root / name for name in re.findall(r"(?m)^== (build/\S+)$", result.stderr)]
    return {path.suffix: path for path in paths}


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
