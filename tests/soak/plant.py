"""What is soaked: a broker, and two devices that reach it over one link."""

import re
from pathlib import Path

from backend import Backend
from device import Device
from proxy import Proxy
from slow_link import SlowLink

SLOW_BYTES_PER_S = 2000
SLOW_ROUND_TRIP_S = 0.6
FAST_BYTES_PER_S = 10**9


class Plant:
    def __init__(self, broker, tarry, cleanup):
        self.broker = broker
        self.backend = Backend(broker)
        self.link = Proxy(broker.tls_port)
        # It is next to the devices, so that no buffer hides from them how slow it is.
        self.throttle = SlowLink(self.link.port, bytes_per_s=FAST_BYTES_PER_S)
        # The victim is killed too. The survivor lives throughout, so that a leak would add up.
        self.victim, self.survivor = self.devices = [Device([tarry]), Device([tarry])]
        for device in self.devices:
            cleanup.callback(device.close, show_log=False)
            self.backend.adopt(device, port=self.throttle.port).configure("broker", heartbeat="3s")

    def connect(self):
        for device in self.devices:
            device.connect()

    def set_slow(self, is_slow):
        """Open connections stay, and change their speed."""
        self.throttle.bytes_per_s = SLOW_BYTES_PER_S if is_slow else FAST_BYTES_PER_S
        self.throttle.one_way_s = SLOW_ROUND_TRIP_S / 2 if is_slow else 0

    def survivors_memory_kib(self):
        memory = Path(f"/proc/{self.survivor.agent.pid}/smaps_rollup").read_text()
        return int(re.search(r"Anonymous: +(\d+)", memory)[1])
