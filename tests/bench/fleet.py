"""500 agents on one broker, which is killed in the middle."""

import collections
import random
import time

from lab import BODY, ask_status
from waiting import wait_until

DEVICE_COUNT = 500
MESSAGES_IN_A_ROUND = 10


def broker_kib(broker):
    total = broker.control("eval", "[erlang:garbage_collect(P) || P <- processes()], "
                                   "timer:sleep(2000), erlang:memory(total).")
    return int(total) / 1024


def send_round(devices):
    sent = []
    for device in devices:
        with device.open_socket() as client:
            client.sendall(b"".join(
                b"tarry/1 send key=fleet delay=%d size=200\n" % random.randrange(20_000) + BODY
                for _ in range(MESSAGES_IN_A_ROUND)))
            answers = client.makefile()
            sent += [answers.readline().split()[1] for _ in range(MESSAGES_IN_A_ROUND)]
    return sent


def watch_connections(devices, count):
    """When each logged its `count`th connection, in seconds from now."""
    start_s, waiting, times_s = time.monotonic(), set(devices), []
    while waiting:
        assert time.monotonic() < start_s + 600
        time.sleep(0.25)
        back = {device for device in waiting if device.log.count("connected to") >= count}
        times_s += [time.monotonic() - start_s] * len(back)
        waiting -= back
    return times_s


def fleet(lab):
    backend, broker = lab.backend(), lab.broker
    queue = backend.bind("fleet", **{"x-queue-type": "quorum"})
    devices = [lab.device(backend) for _ in range(DEVICE_COUNT)]
    for number, device in enumerate(devices):
        device.configure("agent", id=f"device-{number}")
        device.configure("command default", exec="true")
    (lab.folder / "devices").write_text("".join(f"device-{n}\n" for n in range(DEVICE_COUNT)))
    empty_kib = broker_kib(broker)
    assert devices[0].spawn("setup", "--devices", lab.folder / "devices",
                            stdout=open(lab.folder / "setup.txt", "w")).wait() == 0
    queues, queues_kib = backend.queues(), broker_kib(broker)
    for device in devices:
        device.start()
    watch_connections(devices, 1)
    lab.show("the broker's memory for each device", "KiB", **{
        "its connection": (broker_kib(broker) - queues_kib) / DEVICE_COUNT,
        "its two queues": (queues_kib - empty_kib) / DEVICE_COUNT})

    sent = send_round(devices)
    broker.kill()
    sent += send_round(devices)
    down_s = time.monotonic()
    broker.start()
    down_s = time.monotonic() - down_s
    times_s = watch_connections(devices, 2)
    sent += send_round(devices)
    arrivals = backend.consume(queue)
    arrivals.wait_for_ids(sent, 600)
    wait_until(lambda: not any(ask_status(device)["pending"] for device in devices), "the drain")
    lab.show("a fleet through a restart", "counts", **{
        "accepted": len(sent), "lost": len(set(sent) - set(arrivals.ids)),
        "duplicates": len(arrivals.ids) - len(sent),
        "early": sum(each.at_ms < each.headers["tarry-due"] for each in arrivals.arrivals),
        "queues made or gone": len(queues ^ backend.queues()),
        "most reconnects in a second": max(collections.Counter(map(int, times_s)).values())})
    lab.show("reconnects, from the broker's return", "seconds", **{
        "last": times_s[-1], "median": times_s[len(times_s) // 2], "first": times_s[0],
        "the broker was down for": down_s})
