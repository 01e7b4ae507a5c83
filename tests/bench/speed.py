"""Intake, drains, lateness and recovery."""

import os
import random
import statistics
import time

import peers
from batch_growth import send_readings
from lab import BODY, KEY, ask_status, timed, wait_until_drained
from slow_link import SlowLink

ROUNDS = 5
DRAIN_COUNT = 50_000
BATCHED_COUNT = 500_000
# For each route: `park`, tarry's flags, and the bare publisher's exchange and headers.
ROUTES = {
    "straight to the destination": ("no", [], "telemetry", {}),
    "through the ladder with no delay": ("yes", [], "telemetry.delay.in", {"delay-digits": 0}),
    "through the ladder with a delay": (
        "yes", ["-d", "1h"], "telemetry.delay.in",
        {"delay-digits": 7, **{f"delay-{level}": int(digit)
                               for level, digit in enumerate("3597531"[::-1])}}),
}


def medians(**measurements):
    """They take turns, so that a slow minute of the machine slows them all."""
    rounds = [[measure() for measure in measurements.values()] for _ in range(ROUNDS)]
    return dict(zip(measurements, map(statistics.median, zip(*rounds))))


def intake(lab):
    def of_tarry():
        device = lab.device()
        device.start()
        return 100_000 / timed(lab.send, device, 100_000)
    lab.show("intake", "messages a second", **medians(**{
        "tarry, synced": of_tarry,
        "mosquitto, not synced": lambda: 100_000 / peers.Mosquitto(lab, 1).take(100_000)}))


def drain_rate(device, count):
    os.sync()
    start = time.perf_counter()
    device.agent = device.spawn("run", stderr=open(device.folder / "agent.log", "ab"))
    wait_until_drained(device)
    rate = count / (time.perf_counter() - start)
    device.stop()
    return rate


def drain(lab):
    for route, (park, flags, exchange, headers) in ROUTES.items():
        backend = lab.backend(park)

        def of_tarry():
            return drain_rate(lab.backlog(backend, DRAIN_COUNT, *flags, park=park), DRAIN_COUNT)

        def of_bare():
            return peers.bare_rate(lab, backend, DRAIN_COUNT, exchange, **headers)
        figures = medians(**{"tarry": of_tarry, "bare publisher": of_bare})
        if park == "no":
            tool = peers.start_amqp_publish(lab, backend, lab.lines(DRAIN_COUNT))
            figures |= {"amqp-publish, not confirmed": DRAIN_COUNT / timed(peers.finish, tool),
                        "mosquitto bridge": peers.mosquitto_rate(lab, 10_000),
                        "pika": peers.pika_rate(backend, 3000)}
        elif flags:
            figures["PHP, a queue for each"] = peers.php_rate(lab, backend, 1000)
        lab.show(f"drain {route}", "messages a second", **figures)
        lab.cleanup.close()


def skip_ladder(lab):
    backend = lab.backend()

    def of_tarry(**keys):
        return drain_rate(lab.backlog(backend, DRAIN_COUNT, **keys), DRAIN_COUNT)
    lab.show("drain with no delay and park = yes", "messages a second", **medians(**{
        "tarry, skip_ladder = yes": lambda: of_tarry(skip_ladder="yes"),
        "tarry, through the ladder": of_tarry,
        "bare publisher, straight": lambda: peers.bare_rate(lab, backend, DRAIN_COUNT)}))


def batched(lab):
    backend = lab.backend()
    backend.bind("bench.*", **{"x-max-length": 1})

    def of_tarry(compress):
        device = lab.device(compress=compress)
        device.start()
        send_readings(device, BATCHED_COUNT)
        device.stop()
        return drain_rate(backend.adopt(device), BATCHED_COUNT)

    def of_bare(*exchange, **headers):
        return peers.bare_rate(lab, backend, DRAIN_COUNT, *exchange, size=60, **headers)
    lab.show("drain of 60-byte readings", "readings a second", **medians(**{
        "tarry, batched": lambda: of_tarry("none"),
        "tarry, batched, with gzip": lambda: of_tarry("gzip"),
        "bare publisher, straight": of_bare,
        "bare publisher, through the ladder": lambda: of_bare("telemetry.delay.in",
                                                              **{"delay-digits": 0})}))


def far(lab):
    backend = lab.backend()
    port = SlowLink(lab.broker.tls_port, 0.3).port
    lab.show("drain over a round trip of 300 ms", "messages a second",
             tarry=drain_rate(lab.backlog(backend, 30_000, port=port), 30_000),
             pika=peers.pika_rate(backend, 10, port))


def lateness(lab):
    backend = lab.backend()
    arrivals = backend.subscribe("timed.#")
    device = lab.device(backend)
    device.connect()
    figures = {}
    with device.open_socket() as client, backend.open() as connection:
        channel = connection.channel()

        def by_tarry(delay_ms, body):
            client.sendall(b"tarry/1 send key=timed delay=%d size=200\n" % delay_ms + body)
            assert client.recv(100).startswith(b"ok")

        def by_pika(delay_ms, body):
            digits = str(delay_ms)[::-1]
            headers = {f"delay-{level}": int(digit) for level, digit in enumerate(digits)}
            channel.basic_publish("telemetry.delay.in", "timed", body, peers.pika.BasicProperties(
                delivery_mode=2, headers={"delay-digits": len(digits), **headers}))

        for name, send in [("tarry", by_tarry), ("the ladder alone", by_pika)]:
            arrivals.arrivals.clear()
            start_s = time.time()
            for number in range(1000):
                time.sleep(max(0, start_s + number / 100 - time.time()))
                delay_ms = random.randrange(100, 20_000)
                send(delay_ms, b"%200d" % (time.time() * 1000 + delay_ms))
            figures[name] = sorted(each.at_ms - int(each.body) for each in arrivals.wait(1000))
    for what, place in [("least", 0), ("median", 499), ("p99", 989)]:
        lab.show(f"lateness of 1,000 random delays, {what}", "ms",
                 **{name: times_ms[place] for name, times_ms in figures.items()})


def recovery(lab):
    device = lab.device()
    device.start()
    lab.send(device, 1_000_000)

    def start_and_send():
        device.agent = device.spawn("run", stderr=open(device.folder / "agent.log", "ab"))
        while not ask_status(device):
            time.sleep(0.001)
        with device.open_socket() as client:
            client.sendall(b"tarry/1 send key=%s size=200\n" % KEY.encode() + BODY)
            assert client.recv(100).startswith(b"ok")

    def after_a_crash():
        device.kill()
        for path in device.state.rglob("*.log"):
            with open(path) as segment:
                os.posix_fadvise(segment.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return timed(start_and_send) * 1000
    lab.show("from a start after SIGKILL to an acceptance", "ms",
             **medians(**{"tarry, 1,000,000 waiting": after_a_crash}))
