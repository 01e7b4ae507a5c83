"""What lone messages write to the flash of the emulated board, by file system and by rate.

The journal's timer counts, so the messages go at their real rate. Each case therefore has a board
of its own, and all of them run at once."""

import time
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

from lab import BODY
from virt import DRAIN, SERVICE, STATE_DIR

# At one message in 10 s, a segment grows by one step of zeros in this time.
DURATION_S = 1200
TRACING = "/sys/kernel/tracing"

Case = namedtuple("Case", "storage gap_s flags max_size", defaults=["", "64M"])
CASES = [
    *(Case(storage, *rate) for storage in ["ext4", "ext4 lazytime", "UBIFS"]
      for rate in [(3,), (10,), (60,), (10, "--batch 10m")]),
    Case("ext4 commit=60", 10),
    # A segment of this spool takes 120 messages, so several are started and removed.
    Case("ext4 lazytime", 3, max_size="4M")]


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
    for option in storage.split()[1:]:
        board.run(f"mount -o remount,{option} {STATE_DIR} && grep {option} /proc/mounts")
    return card_bytes


def blocks_for_a_message(board, case):
    written_bytes = mount(board, case.storage)
    send = f"tarry send {case.flags} {BODY.decode()}"
    board.run(f"{SERVICE} restart; tarry send first; {DRAIN}; {send}; sleep 3")
    before, start = written_bytes(board), time.monotonic()
    count = DURATION_S // case.gap_s
    for number in range(1, count + 1):
        board.run(send)
        time.sleep(max(0, start + number * case.gap_s - time.monotonic()))
    if not case.flags:
        board.run(DRAIN)
    return (written_bytes(board) - before) / 4096 / count


def wear(lab, boot):
    """`boot` is given a configuration, and returns a board that is up."""
    boards = [boot(f"[spool]\nmax_size = {case.max_size}\n") for case in CASES]
    with ThreadPoolExecutor(len(CASES)) as pool:
        blocks = dict(zip(CASES, pool.map(blocks_for_a_message, boards, CASES)))

    def name(case):
        return f"{case.storage}, max_size = {case.max_size}, one in {case.gap_s} s {case.flags}"
    lab.show("blocks of 4 KiB written on the board, lone messages", "for 100 messages",
             **{name(case): 100 * count for case, count in blocks.items()})
    lab.show("written on the board in a day", "MB",
             **{name(case): count * 4096 * 86400 / case.gap_s / 1e6
                for case, count in blocks.items()})
