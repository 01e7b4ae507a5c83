"""Has a device call a URL, with the growing pauses of its [command callback] until that works.

Usage: callback.py DEVICE BODY
"""

import sys

from office import Office

office = Office(sys.argv[1])
sys.exit(office.follow(office.send("callback", sys.argv[2])) != "done")
