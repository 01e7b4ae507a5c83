"""A backlog of batched readings, at one size and at ten times that."""

import time

from lab import ask_status, peak_kib, timed, wait_until_drained


def send_readings(device, count, key_count=1):
    """Through the socket, so that the keys take turns. Each reading has 60 bytes."""
    with device.open_socket() as client, client.makefile("rb") as answers:
        for first in range(0, count, 500):
            client.sendall(b"".join(b"tarry/1 send key=bench.%d batch=3600000 size=60\n%060d" % (
                number % key_count, number * 2654435761) for number in range(first, first + 500)))
            assert all(answers.readline().startswith(b"ok") for _ in range(500))


def batch_backlog(lab):
    for count, key_count in [(100_000, 1), (1_000_000, 1), (100_000, 100)]:
        backend, device = lab.backend(), lab.device(compress="gzip")
        backend.bind("bench.*", **{"x-max-length": 1})
        device.start()
        intake_s = timed(send_readings, device, count, key_count)
        intake_kib = peak_kib(device.agent)
        device.stop()
        assert device.status()["pending"] == count

        backend.adopt(device)
        start_s = time.perf_counter()
        device.start()
        wait_until_drained(device)
        drain_s = time.perf_counter() - start_s
        assert ask_status(device)["confirmed"] == count
        lab.show(f"{count:,} batched readings with {key_count} keys", "as named", **{
            "accepted a second": count / intake_s, "drained a second": count / drain_s,
            "peak KiB while accepting": intake_kib,
            "peak KiB while draining": peak_kib(device.agent)})
        device.stop()
