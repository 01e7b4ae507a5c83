"""Opens a valve at a set time although the link may be down by then, and never much later.

Usage: valve.py DEVICE TIME [SECONDS_LATE], like valve.py pump-7 2030-06-01T06:00+02:00
"""

import sys
import time
from datetime import datetime

from office import Office

due_ms = round(datetime.fromisoformat(sys.argv[2]).timestamp() * 1000)
late_ms = round(float(sys.argv[3]) * 1000) if len(sys.argv) > 3 else 15 * 60_000

office = Office(sys.argv[1])
office.watch()
command_id = office.hold("open-valve", "40%", due_ms, due_ms + late_ms)
sys.exit(office.follow(command_id, (due_ms + late_ms) / 1000 - time.time()))
