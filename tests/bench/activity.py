"""What processes cost while they run: wake-ups and CPU time."""

import contextlib
from pathlib import Path

from lab import proc_number


def threads_of(pid):
    """With those of its children."""
    for thread in Path(f"/proc/{pid}/task").iterdir():
        yield thread
        for child in (thread / "children").read_text().split():
            yield from threads_of(child)


def read_thread(thread):
    sleeps = proc_number(thread.name, "status", "voluntary_ctxt_switches")
    return sleeps, int((thread / "schedstat").read_text().split()[0]) / 1e6


class Activity:
    """Counts the wake-ups and the CPU time of processes from now on."""

    def __init__(self, *processes):
        self.processes = processes
        self.latest = {}
        self.sample()
        self.start = dict(self.latest)

    def sample(self):
        """Call it often, since a child that ends takes its counts along."""
        for process in self.processes:
            assert process.poll() is None
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                for thread in threads_of(process.pid):
                    self.latest[thread] = read_thread(thread)

    def totals(self):
        """Returns the wake-ups and the milliseconds, up to the last sample."""
        return [sum(counts[place] for counts in self.latest.values())
                - sum(counts[place] for counts in self.start.values()) for place in range(2)]
