"""What lone messages write to the flash of the emulated board, by file system and by rate.

The journal's timer counts, so the messages go at their real rate. Each case therefore has a board
of its own, and all of them run at once."""

import base64
import random
import threading
import time
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

from lab import BODY
from virt import DRAIN, STATE_DIR

# At one message in 10 s, a segment grows by one step of zeros in this time.
DURATION_S = 1200
TRACING = "/sys/kernel/tracing"
# Only starting a board takes much CPU time.
STARTING = threading.Semaphore(5)

Case = namedtuple("Case", "storage gap_s flags max_size", defaults=["", "64M"])
CASES = [
    *(Case(storage, *rate) for storage in ["ext4", "ext4 nolazytime", "UBIFS"]
      for rate in [(3,), (10,), (60,), (10, "--batch 10m")]),
    # A segment of this spool takes 120 messages, so several are started and removed.
    Case("ext4", 3, max_size="4M")]


def card_bytes(board):
    return int(board.run("sync; cat /sys/block/vda/vda2/stat").split()[6]) * 512


def nand_bytes(board):
    sizes = board.run(f"sync; sed -n 's/.* size=//p' {TRACING}/trace")
    return sum(map(int, sizes.split()))


def mount(board, storage):
    """Returns the function that counts the bytes written."""
    if storage == "UBIFS":
        board.move_to_ubifs()
        # The size is the first argument of mtd_write() that does not fit in ARM's registers.
        board.run(f"mount -t tracefs none {TRACING} && cd {TRACING} && "
                  "echo 'p:written mtd_write size=$stack0:u32' >kprobe_events && "
                  "echo 1 >events/kprobes/written/enable && cd /")
        return nand_bytes
    # The service has set lazytime.
    if "nolazytime" in storage:
        board.run(f"mount -o remount,nolazytime {STATE_DIR} && ! grep lazytime /proc/mounts")
    return card_bytes


def send(board, case):
    """UBIFS compresses what it writes, so the bodies are random."""
    body = base64.b64encode(random.randbytes(len(BODY) * 3 // 4)).decode()
    board.run(f"tarry send {case.flags} {body}")


def blocks_for_a_message(boot, case):
    with STARTING:
        board = boot()
        written_bytes = mount(board, case.storage)
        board.run(f"tarry send first; {DRAIN}")
    send(board, case)
    time.sleep(3)
    before, start = written_bytes(board), time.monotonic()
    count = DURATION_S // case.gap_s
    for number in range(1, count + 1):
        send(board, case)
        time.sleep(max(0, start + number * case.gap_s - time.monotonic()))
    if not case.flags:
        board.run(DRAIN)
    return (written_bytes(board) - before) / 4096 / count


def wear(lab, provision):
    """`provision` is given a configuration, and returns a function that boots a board with it."""
    boots = {size: provision(f"[spool]\nmax_size = {size}\n")
             for size in {case.max_size for case in CASES}}
    with ThreadPoolExecutor(len(CASES)) as pool:
        counts = pool.map(lambda case: blocks_for_a_message(boots[case.max_size], case), CASES)
        blocks = dict(zip(CASES, counts))

    def name(case):
        return f"{case.storage}, max_size = {case.max_size}, one in {case.gap_s} s {case.flags}"
    lab.show("blocks of 4 KiB written on the board, lone messages", "for 100 messages",
             **{name(case): 100 * count for case, count in blocks.items()})
    lab.show("written on the board in a day", "MB",
             **{name(case): count * 4096 * 86400 / case.gap_s / 1e6
                for case, count in blocks.items()})
