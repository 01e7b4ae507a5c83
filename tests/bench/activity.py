"""What processes cost while they run: wake-ups and CPU time."""

import re
from pathlib import Path


def threads_of(pid):
    """With those of its children."""
    for thread in Path(f"/proc/{pid}/task").iterdir():
        yield thread
        for child in (thread / "children").read_text().split():
            yield from threads_of(child)


def read_thread(thread):
    sleeps = re.search(r"(?m)^voluntary_ctxt_switches:\s+(\d+)", (thread / "status").read_text())
    return int(sleeps[1]), int((thread / "schedstat").read_text().split()[0]) / 1e6


class Activity:
    """Counts the wake-ups and the CPU time of processes from now on."""

    def __init__(self, *processes):
        self.processes = processes
        self.start = self.read()

    def read(self):
        return {thread: read_thread(thread)
                for process in self.processes for thread in threads_of(process.pid)}

    def totals(self):
        """Returns the wake-ups and the milliseconds."""
        end = self.read()
        assert end.keys() == self.start.keys(), "a thread has ended, and taken its counts along"
        return [sum(end[thread][place] - self.start[thread][place] for thread in end)
                for place in range(2)]
