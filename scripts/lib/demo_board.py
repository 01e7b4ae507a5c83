"""The story that scripts/demo qemu-virt tells. Arguments: RabbitMQ's sbin, and the checkout."""

from __future__ import annotations

import contextlib
import shlex
import subprocess
import sys
from pathlib import Path

import demo
from broker import ADMIN, Broker
from demo import say
from virt import BROKER_HOST, Board, System

CONFIGURATION = """\
[agent]
clock = trusted

[broker]
url = amqps://{user}@{host}:{port}

[command open-valve]
exec = /bin/sh -c 'echo "the valve is at $(cat), opened by $(id -un)" >/run/tarry/valve'
"""


def provision(root: Path, folder: Path, broker: Broker) -> None:
    text = CONFIGURATION.format(user=ADMIN, host=BROKER_HOST, port=broker.tls_port)
    (folder / "tarry.conf").write_text(text)
    (folder / "password").write_text(broker.password)
    arguments = ["qemu-virt", "--image", "plain.img", "--output", "boiler.img", "--config",
                 "tarry.conf", "--id", "boiler", "--password-file", "password", "--ca",
                 str(broker.ca.cert_file.relative_to(folder))]
    print(f"{text}\n$ scripts/provision {shlex.join(arguments)}", flush=True)
    subprocess.run([root / "scripts/provision", *arguments], cwd=folder, check=True)


def show(board: Board, line: str) -> None:
    print(f"board# {line}\n{board.run(line)}", end="", flush=True)


def tell_story(cleanup: contextlib.ExitStack) -> None:
    sbin, root = map(Path, sys.argv[1:])
    folder, broker = demo.start_broker(sbin, cleanup)
    say("provisioning a copy of a plain BusyBox image")
    system = System(root / "build/downloads/virt", folder)
    system.make_card(folder / "plain.img")
    provision(root, folder, broker)

    say("booting it; init starts tarry")
    board = Board(system, folder / "boiler.img")
    cleanup.callback(board.cut_power)
    board.wait_until_up()
    board.run("until grep -q 'connected to' /run/messages; do sleep 1; done")
    show(board, "uname -srm; grep vda /proc/mounts")

    say("RabbitMQ delivers each reading after its delay, so the second overtakes the first")
    board.run("{ tarry listen -k 'boiler.#' --count 2 >/tmp/heard 2>&1 & }")
    board.run("until grep -q listening /tmp/heard; do sleep 1; done")
    for delay, key, value in demo.READINGS:
        show(board, f"tarry send --delay {delay} --key {key} {value}")
    show(board, "wait; cat /tmp/heard")

    say("a delayed command goes through the broker, and runs its handler")
    show(board, "tarry send --command --type open-valve -d 2s 40%")
    board.run("until grep -q ': done' /run/messages; do sleep 1; done")
    show(board, "cat /run/tarry/valve; grep tarry /run/messages; tarry status")
    say("cleaning up")


if __name__ == "__main__":
    demo.run(tell_story)
