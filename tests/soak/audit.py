"""Compares the commands that were sent with the handlers' runs, and with the devices' answers."""

import collections

RECEIPTS = {"held", "remembered", "too-late", "forgotten"}
SHOWN_FAULTS = 20


class Audit:
    def __init__(self, orders, devices, collector):
        self.orders, self.devices, self.answers = orders.sent, devices, collector.answers

    def statuses(self, order):
        """An answer to an id that was sent again only repeats an earlier one."""
        return {answer["status"] for answer in list(self.answers.get(order.id, []))
                if not answer.get("duplicate")}

    def missing(self):
        return [order for order in self.orders if not self.statuses(order) - RECEIPTS]

    def read_starts_ms(self):
        starts_ms = collections.defaultdict(list)
        for device in self.devices:
            for line in device.read("runs").splitlines():
                # A stop can end the handler's `date`, and so leave a line without a time.
                command_id, *times_ms = line.split()
                starts_ms[command_id].append(int(times_ms[0]) if times_ms else float("inf"))
        return starts_ms

    def find_faults(self, order, starts_ms):
        statuses = self.statuses(order)
        results = statuses - RECEIPTS
        # A device that has had to forget a cancel says so, and may then run the command.
        was_in_time = ((order.must_not_run or "remembered" in statuses)
                       and "forgotten" not in statuses)
        # Any other command can be cancelled between two attempts.
        claims_no_run = order.type == "once" and "cancelled" in results
        possible = {"done", "interrupted"} | ({"cancelled"} if order.cancel else set())
        checks = {
            "it is a once command, and ran twice": order.type == "once" and len(starts_ms) > 1,
            "it was cancelled in time, and ran": starts_ms and (was_in_time or claims_no_run),
            "it ran early": any(start_ms < order.earliest_ms for start_ms in starts_ms),
            "it has no result": not results,
            "it has results that differ": len(results) > 1,
            "it has a result that nothing explains": results - possible,
            "it is done, and never ran": "done" in results and not starts_ms,
        }
        return [fault for fault, is_found in checks.items() if is_found]

    def report(self):
        """Prints the figures, and returns whether they are good."""
        starts_ms = self.read_starts_ms()
        faults = [(order, fault) for order in self.orders
                  for fault in self.find_faults(order, starts_ms[order.id])]
        statuses = collections.Counter(status for order in self.orders
                                       for status in self.statuses(order))
        cancels = collections.Counter(order.cancel for order in self.orders if order.cancel)
        print(f"commands: sent {len(self.orders)}, "
              f"once {sum(order.type == 'once' for order in self.orders)}, "
              f"runs {sum(map(len, starts_ms.values()))}, wrong {len(faults)}")
        print(f"cancels: {dict(sorted(cancels.items()))}")
        print(f"answers: {dict(sorted(statuses.items()))}")
        for order, fault in faults[:SHOWN_FAULTS]:
            print(f"{fault}: {order}, starts {starts_ms[order.id]}, answers {self.statuses(order)}")
        return bool(self.orders) and not faults
