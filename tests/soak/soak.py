"""What scripts/soak runs. Arguments: RabbitMQ's sbin, the tarry binary, and minutes."""

import collections
import contextlib
import itertools
import logging
import random
import re
import sys
import tempfile
import threading
import time
from pathlib import Path

import pika

from backend import Backend
from broker import Broker
from device import Device
from proxy import Proxy
from waiting import now_ms

ALLOWED_GROWTH_KIB = 64


class Soak:
    def __init__(self, broker, tarry, cleanup):
        self.broker = broker
        self.backend = Backend(broker)
        self.link = Proxy(broker.tls_port)
        # The first is killed too. The second lives throughout, so that a leak would add up.
        self.devices = [Device([tarry]), Device([tarry])]
        for device in self.devices:
            cleanup.callback(device.close, show_log=False)
            self.backend.adopt(device, port=self.link.port).configure("broker", heartbeat="3s")
            device.connect()
        self.queue = self.backend.bind("#", **{"x-queue-type": "quorum"})
        self.is_sending = self.is_consuming = True
        self.earliest_ms = {}
        self.arrivals_ms = collections.defaultdict(list)
        self.refusals = []
        self.faults = collections.Counter()
        self.stops_s = [0]
        self.memory_kib = []

    def send(self):
        while self.is_sending:
            delay_ms = random.choice([0, random.randrange(20000)])
            earliest_ms = now_ms() + delay_ms
            lines = (b"x" * random.randrange(400) + b"\n") * random.randrange(1, 10)
            result = random.choice(self.devices).run("send", "--lines", "-d", str(delay_ms),
                                                     stdin=lines)
            self.earliest_ms.update(dict.fromkeys(result.stdout.split(), earliest_ms))
            self.refusals += [result.stderr] * (result.returncode != 0)
            time.sleep(0.05)

    def consume(self):
        while self.is_consuming:
            with contextlib.suppress(pika.exceptions.AMQPError), self.backend.channel() as channel:
                for method, properties, _ in channel.consume(self.queue, inactivity_timeout=0.2):
                    if method:
                        self.arrivals_ms[properties.message_id].append(now_ms())
                        channel.basic_ack(method.delivery_tag)
                    if not self.is_consuming:
                        break
            time.sleep(0.2)

    def kill_agent(self):
        self.devices[0].kill()
        time.sleep(random.uniform(0, 2))
        self.devices[0].start()

    def stop_agent(self):
        started = time.monotonic()
        self.devices[0].stop()
        self.stops_s.append(time.monotonic() - started)
        self.devices[0].start()

    def kill_broker(self):
        self.broker.kill()
        self.broker.start()
        time.sleep(10)

    def cut_link(self):
        self.link.cut()

    def silence_link(self):
        self.link.silence()
        time.sleep(random.uniform(0, 8))
        if random.random() < 0.5:
            self.stop_agent()
        self.link.silence(False)

    def cause_faults(self, duration_s):
        faults = [self.kill_agent, self.stop_agent, self.kill_broker, self.cut_link,
                  self.silence_link]
        end = time.monotonic() + duration_s
        while time.monotonic() < end:
            time.sleep(random.uniform(0, 6))
            [fault] = random.choices(faults, weights=[5, 1, 1, 3, 2])
            self.faults[fault.__name__] += 1
            fault()
            memory = Path(f"/proc/{self.devices[1].agent.pid}/smaps_rollup").read_text()
            self.memory_kib.append(int(re.search(r"Anonymous: +(\d+)", memory)[1]))

    def missing(self):
        return self.earliest_ms.keys() - set(self.arrivals_ms)

    def run(self, duration_s):
        sender, consumer = (threading.Thread(target=job, daemon=True)
                            for job in [self.send, self.consume])
        sender.start()
        consumer.start()
        time.sleep(3)  # A quorum queue that is younger can come back empty.
        self.cause_faults(duration_s)
        self.is_sending = False
        sender.join()
        for _ in itertools.takewhile(lambda _: self.missing(), range(300)):
            time.sleep(1)
        self.is_consuming = False
        consumer.join()

    def report(self):
        early = sum(min(self.arrivals_ms.get(each, [due_ms])) < due_ms
                    for each, due_ms in self.earliest_ms.items())
        half = len(self.memory_kib) // 2
        peaks_kib = max(self.memory_kib[:half]), max(self.memory_kib[half:])
        print(f"faults: {dict(self.faults)}")
        print(f"accepted {len(self.earliest_ms)}, refused {len(self.refusals)}, "
              f"missing {len(self.missing())}, early {early}, "
              f"duplicates {sum(len(times) - 1 for times in self.arrivals_ms.values())}")
        print(f"slowest stop on SIGTERM: {max(self.stops_s):.2f} s")
        print("peak anonymous memory in each half: {} KiB, {} KiB".format(*peaks_kib))
        print(*set(self.refusals), sep="", end="")
        return not (self.missing() or early or self.refusals or max(self.stops_s) > 2 or
                    peaks_kib[1] > peaks_kib[0] + ALLOWED_GROWTH_KIB)


def main(sbin, tarry, minutes):
    logging.disable()
    with contextlib.ExitStack() as cleanup:
        broker = Broker(Path(cleanup.enter_context(tempfile.TemporaryDirectory())), Path(sbin))
        cleanup.callback(broker.close)
        broker.start()
        soak = Soak(broker, tarry, cleanup)
        soak.run(float(minutes) * 60)
        return 0 if soak.report() else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
