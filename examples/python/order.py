"""Cancels an unpaid order after 30 minutes, unless it is paid first.

Usage: order.py DEVICE placed ORDER [SECONDS]
       order.py DEVICE paid ORDER
       order.py DEVICE    takes such events from standard input, one a line, over one connection
"""

import queue
import sys
import threading
from collections.abc import Iterator

from office import Office

UNPAID_S = 30 * 60
# A cancel for an order that is paid too late finds no command. Without a limit, such cancels would
# fill the device's memory, and push out those that are needed.
REMEMBER_MS = 2 * UNPAID_S * 1000


def take(office: Office, event: str, order: str, seconds: str = str(UNPAID_S)) -> None:
    # The id follows from the order, so there is nothing to store in between.
    command_id = f"unpaid-{order}"
    if event == "placed":
        office.send("cancel-order", order, round(float(seconds) * 1000), command_id)
    elif event == "paid":
        office.cancel(command_id, REMEMBER_MS)
    else:
        sys.exit(f"order.py: '{event}' is neither placed nor paid")


def read_lines(office: Office) -> Iterator[str]:
    """While no line comes, it answers the broker's heartbeats."""
    lines: queue.Queue[str] = queue.Queue()

    def read() -> None:
        for line in sys.stdin:
            lines.put(line)
        lines.put("")
    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            line = lines.get(timeout=1)
        except queue.Empty:
            office.connection.process_data_events()
            continue
        if not line:
            return
        yield line


shop = Office(sys.argv[1])
if sys.argv[2:]:
    take(shop, *sys.argv[2:])
else:
    for words in filter(None, map(str.split, read_lines(shop))):
        take(shop, *words)
shop.connection.close()
