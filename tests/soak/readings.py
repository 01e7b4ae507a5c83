"""Sends messages from the devices, and checks that each one arrives, and none early."""

import random

from waiting import now_ms


class Readings:
    def __init__(self, devices, collector):
        self.devices = devices
        self.arrivals_ms = collector.arrivals_ms
        self.earliest_ms = {}
        self.refusals = []

    def run(self, stop):
        while not stop.wait(0.05):
            delay_ms = random.choice([0, random.randrange(20000)])
            earliest_ms = now_ms() + delay_ms
            lines = (b"x" * random.randrange(400) + b"\n") * random.randrange(1, 10)
            result = random.choice(self.devices).run("send", "--lines", "-d", str(delay_ms),
                                                     stdin=lines)
            self.earliest_ms.update(dict.fromkeys(result.stdout.split(), earliest_ms))
            self.refusals += [result.stderr] * (result.returncode != 0)

    def missing(self):
        return self.earliest_ms.keys() - set(self.arrivals_ms)

    def report(self):
        """Prints the figures, and returns whether they are good."""
        early = sum(min(self.arrivals_ms.get(each, [due_ms])) < due_ms
                    for each, due_ms in self.earliest_ms.items())
        print(f"messages: accepted {len(self.earliest_ms)}, refused {len(self.refusals)}, "
              f"missing {len(self.missing())}, early {early}, "
              f"duplicates {sum(len(times) - 1 for times in self.arrivals_ms.values())}")
        print(*set(self.refusals), sep="", end="")
        return bool(self.earliest_ms) and not (self.missing() or early or self.refusals)
