"""Cancels an unpaid order after 30 minutes, unless it is paid first.

Usage: order.py DEVICE placed ORDER [SECONDS]
       order.py DEVICE paid ORDER
"""

import sys

from office import Office

device, event, order = sys.argv[1:4]
office = Office(device)
# The id follows from the order, so there is nothing to store in between.
command_id = f"unpaid-{order}"
if event == "placed":
    delay_ms = round(float(sys.argv[4]) * 1000) if len(sys.argv) > 4 else 30 * 60_000
    office.send("cancel-order", order, delay_ms, command_id)
else:
    office.cancel(command_id)
