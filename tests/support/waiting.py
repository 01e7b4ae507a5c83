"""Waiting for an outcome. The limits only end a test that has failed: none measures speed."""

import time

PATIENCE_S = 60
# Shorter than every timeout of the link, so whatever waits for the link misses it.
PROMPT_S = 4
# Longer than any test, so it passes only on a fake clock.
HOUR_S = 3600
HOUR_MS = 1000 * HOUR_S


def wait_until(condition, what, timeout_s=PATIENCE_S):
    """Returns the first true result of `condition`."""
    start_s = time.monotonic()
    while not (result := condition()):
        waited_s = time.monotonic() - start_s
        assert waited_s < timeout_s, f"gave up waiting for {what}"
        # Most conditions start a process, so a long wait would take the CPU from other tests.
        time.sleep(0.03 if waited_s < 2 else 0.15)
    return result


def now_ms():
    return time.time_ns() // 1_000_000
