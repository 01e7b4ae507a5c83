"""Waiting for an outcome. The limits only end a test that has failed: none measures speed."""

import time

PATIENCE_S = 60
# Shorter than every timeout of the link, so whatever waits for the link misses it.
PROMPT_S = 4


def wait_until(condition, what, timeout_s=PATIENCE_S):
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.03)
    return result


def now_ms():
    return time.time_ns() // 1_000_000
