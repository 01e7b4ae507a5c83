"""How a slow link and refused messages delay the others: at one size, and at ten times that."""

import time

from lab import BODY, KEY, timed
from slow_link import SlowLink
from waiting import wait_until

BYTES_PER_S = 2000
ROUND_TRIP_S = 0.6
LONG_S = 600


def start_link(lab, **options):
    link = SlowLink(lab.broker.tls_port, ROUND_TRIP_S, **options)
    lab.cleanup.callback(link.close)
    return link


def time_alarm_s(lab, backend, leave_load):
    """From its acceptance to its arrival, once the load has been under way for 10 s."""
    link = start_link(lab, bytes_per_s=BYTES_PER_S)
    alarms = backend.subscribe("alarm")
    device = backend.adopt(lab.device(), port=link.port)
    leave_load(device)
    device.connect()
    time.sleep(10)
    seconds = timed(lambda: alarms.wait_for_ids([device.send("--priority", "high", "-k", "alarm",
                                                             "fire")], LONG_S))
    device.kill()
    return seconds


def slow_link(lab):
    backend = lab.backend()
    seconds = {}
    for count in [1000, 10_000]:
        seconds[f"{count:,} low readings"] = time_alarm_s(
            lab, backend, lambda device: lab.send(device, count, "--priority", "low"))
    for size_bytes in [100_000, 1_000_000]:
        seconds[f"a message of {size_bytes:,} bytes"] = time_alarm_s(
            lab, backend, lambda device: device.send(stdin=bytes(size_bytes)))
    lab.show("a high message at 2 KB/s, behind", "s", **seconds)


def time_good_ones_s(lab, backend, good_count, has_forbidden):
    """Each forbidden message has a key of its own, and is followed by a good one."""
    device = backend.adopt(lab.device(), login=f"{KEY}:secret@", port=start_link(lab).port)
    good = []
    for number in range(good_count):
        if has_forbidden:
            device.send("-k", f"bad.{number}", stdin=BODY)
        good.append(device.send("-k", f"good.{number}", stdin=BODY))
    arrivals = backend.subscribe("good.#")
    device.start()
    seconds = timed(wait_until, lambda: set(good) <= set(arrivals.ids), "the good ones", LONG_S)
    device.kill()
    backend.unsubscribe()
    return seconds


def forbidden_keys(lab):
    backend = lab.backend()
    backend.add_user(KEY)
    lab.broker.api("PUT", "topic-permissions", backend.vhost, KEY, exchange="telemetry.delay.in",
                   write="^good", read="^$")
    for count in [100, 1000]:
        lab.show(f"from the start until {count:,} good messages have arrived, at 600 ms", "s",
                 **{"among as many forbidden keys": time_good_ones_s(lab, backend, count, True),
                    "alone": time_good_ones_s(lab, backend, count, False)})
