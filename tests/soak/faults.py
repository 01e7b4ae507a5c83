"""Harms the plant at random, on a fast link and on a slow one, and watches how the agents bear
it."""

import collections
import random
import time

# The link is slow for the middle third of each cycle.
CYCLE_S = 180
LONGEST_CALM_S = 6
# Connecting alone takes several seconds on the slow link.
LONGEST_SLOW_CALM_S = 30
LONGEST_STOP_S = 2


class Faults:
    def __init__(self, plant):
        self.plant = plant
        self.counts = collections.Counter()
        self.stops_s = [0]
        self.memory_kib = []

    def kill_agent(self):
        self.plant.victim.kill()
        time.sleep(random.uniform(0, 2))
        self.plant.victim.start()

    def stop_agent(self):
        started = time.monotonic()
        self.plant.victim.stop()
        self.stops_s.append(time.monotonic() - started)
        self.plant.victim.start()

    def kill_broker(self):
        self.plant.broker.kill()
        self.plant.broker.start()
        time.sleep(10)

    def cut_link(self):
        self.plant.link.cut()

    def silence_link(self):
        self.plant.link.silence()
        time.sleep(random.uniform(0, 8))
        if random.random() < 0.5:
            self.stop_agent()
        self.plant.link.silence(False)

    def run_phase(self, duration_s, is_slow):
        faults = [self.kill_agent, self.stop_agent, self.kill_broker, self.cut_link,
                  self.silence_link]
        self.plant.set_slow(is_slow)
        end = time.monotonic() + duration_s
        while (left_s := end - time.monotonic()) > 0:
            calm_s = random.uniform(0, LONGEST_SLOW_CALM_S if is_slow else LONGEST_CALM_S)
            time.sleep(min(calm_s, left_s))
            [fault] = random.choices(faults, weights=[5, 1, 1, 3, 2])
            self.counts[fault.__name__ + " (slow link)" * is_slow] += 1
            fault()
            self.memory_kib.append(self.plant.survivors_memory_kib())

    def run(self, duration_s):
        cycle_count = max(1, round(duration_s / CYCLE_S))
        for is_slow in [False, True, False] * cycle_count:
            self.run_phase(duration_s / cycle_count / 3, is_slow)

    def report(self, allowed_growth_kib):
        """Prints the figures, and returns whether they are good."""
        half = len(self.memory_kib) // 2
        peaks_kib = max(self.memory_kib[:half]), max(self.memory_kib[half:])
        print(f"faults: {dict(sorted(self.counts.items()))}")
        print(f"slowest stop on SIGTERM: {max(self.stops_s):.2f} s")
        print("peak anonymous memory in each half: {} KiB, {} KiB".format(*peaks_kib))
        return (max(self.stops_s) <= LONGEST_STOP_S
                and peaks_kib[1] <= peaks_kib[0] + allowed_growth_kib)
