"""Has a device call a URL, with the pauses of its [command callback] until that works.

Usage: callback.py DEVICE BODY
"""

import sys

from office import Office

# All the attempts and pauses in handlers.conf take less than this.
RETRYING_S = 25 * 60

office = Office(sys.argv[1])
office.watch()
sys.exit(office.follow(office.send("callback", sys.argv[2]), RETRYING_S))
