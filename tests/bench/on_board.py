"""Memory, stack and flash on the emulated ARMv7 board."""

import re
import tempfile
from pathlib import Path

from builds import output_of
from lab import BODY, KEY
from virt import BROKER_HOST, DRAIN, Board, System
from wear import card_bytes, wear


def provision(lab, backend, config):
    """Returns a function that boots a board from a fresh copy of the card."""
    folder = Path(tempfile.mkdtemp(dir=lab.folder))
    (folder / "fleet.conf").write_text(
        f"[agent]\nclock = trusted\n[publish]\nkey = {KEY}\n{config}")
    system = System(lab.root / "build/downloads/virt", folder)
    system.add_raw_flash()
    system.make_card(folder / "plain.img")
    output_of(lab.root / "scripts/provision", "qemu-virt", "--image", "plain.img", "--output",
              "card.img", "--config", "fleet.conf", "--id", KEY, "--ca", lab.broker.ca.cert_file,
              "--url", backend.url(host=BROKER_HOST), cwd=folder)

    def boot():
        card = Path(tempfile.mkdtemp(dir=folder), "card.img")
        output_of("cp", folder / "card.img", card)
        emulated = Board(system, card)
        lab.cleanup.callback(emulated.cut_power)
        emulated.wait_until_up()
        return emulated
    return boot


def board(lab):
    backend = lab.backend()
    emulated = provision(lab, backend, "[command default]\nexec = /bin/sh\n")()

    def blocks(count, line):
        before = card_bytes(emulated)
        emulated.run(f"{line} >/dev/null; {DRAIN}; sleep 2")
        return (card_bytes(emulated) - before) / 4096 / count

    body = BODY.decode()
    emulated.run(f"tarry send --command -d 1s true; tarry send -d 1s x; {DRAIN}; sleep 3")
    lab.show("blocks of 4 KiB written on the board", "for 100 messages", **{
        "--lines": 100 * blocks(10_000, f"yes {body} | head -n 10000 | tarry send --lines"),
        "singly": 100 * blocks(200, f"for n in $(seq 200); do tarry send {body}; done")})
    facts = emulated.run("(cd /proc/$(cat /run/tarry.pid); cat status smaps)")
    lab.show("memory on the board", "KiB", **{
        "resident": sum(map(int, re.findall(r"(?m)^Rss: +(\d+)", facts))),
        "of that, stack pages ever used": int(re.search(r"(?s)\[stack\].*?Rss: +(\d+)", facts)[1])})
    emulated.cut_power()
    wear(lab, lambda config: provision(lab, backend, config))
