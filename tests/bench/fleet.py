"""500 agents on a cluster of three nodes, one of which is killed in the middle."""

import collections
import contextlib
import random
import time

from batch_growth import send_readings
from broker import Broker, start_cluster
from lab import BODY, ask_status
from speed import drain_rate
from waiting import wait_until

DEVICE_COUNT = 500
MESSAGES_IN_A_ROUND = 10
# An hour of one reading a minute, each of 60 bytes and a line's end.
BATCH_READINGS = 60
BATCH_BYTES = BATCH_READINGS * 61


def make_cluster(lab):
    nodes = []
    for number in range(3):
        peer = nodes[0] if nodes else None
        node = Broker(lab.folder / f"node-{number}", lab.broker.sbin, peer=peer)
        nodes.append(lab.cleanup.enter_context(contextlib.closing(node)))
    start_cluster(nodes)
    return nodes


def cluster_kib(nodes):
    total = ("[erlang:garbage_collect(P) || P <- processes()], timer:sleep(2000), "
             "erlang:memory(total).")
    return sum(int(node.control("eval", total)) for node in nodes) / 1024


def show_capacity(lab, backend):
    """Into a queue that is replicated, as a consumer's would be."""
    queue = backend.bind("bench.*", **{"x-queue-type": "quorum"})
    device = lab.device()
    device.configure("spool", max_message=BATCH_BYTES)
    device.start()
    send_readings(device, 10_000 * BATCH_READINGS)
    device.stop()
    rates = {"hourly batches": drain_rate(backend.adopt(device), 10_000)}
    batch_count = backend.depth(queue)
    assert 10_000 <= batch_count < 10_500, batch_count
    for name, flags in [("single readings", []), ("single readings, delayed", ["-d", "1d"])]:
        rates[name] = drain_rate(lab.backlog(backend, 20_000, "-k", "bench.0", *flags), 20_000)
    lab.show("what one ladder on the cluster takes in", "messages a second", **rates)
    for name in [queue, "telemetry.delay.wait-80000000"]:
        backend.broker.api("DELETE", "queues", backend.vhost, name, "contents")


def make_devices(lab, backend, nodes):
    """Each node is the first choice of a third of them."""
    devices = [lab.device(backend) for _ in range(DEVICE_COUNT)]
    for number, device in enumerate(devices):
        choices = [nodes[(number + place) % len(nodes)] for place in range(len(nodes))]
        device.configure("broker", url=" ".join(backend.url(port=n.tls_port) for n in choices))
        device.configure("agent", id=f"device-{number}")
        device.configure("command default", exec="true")
    return devices


def send_round(devices):
    """Returns the ids of the delayed messages, and the lines of the batched readings."""
    ids, lines = [], []
    for device in devices:
        readings = [b"%060x" % random.getrandbits(240) for _ in range(MESSAGES_IN_A_ROUND)]
        with device.open_socket() as client, client.makefile() as answers:
            client.sendall(b"".join(
                b"tarry/1 send key=fleet delay=%d size=200\n" % random.randrange(20_000) + BODY
                + b"tarry/1 send key=batches batch=5000 size=60\n" + reading
                for reading in readings))
            answered = [answers.readline().split() for _ in range(2 * MESSAGES_IN_A_ROUND)]
        assert all(answer[0] == "ok" for answer in answered)
        ids += [answer[1] for answer in answered[::2]]
        lines += readings
    return ids, lines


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
    nodes = make_cluster(lab)
    victim = nodes[0]
    backend = lab.backend(broker=nodes[2])
    show_capacity(lab, backend)
    delayed_queue, batch_queue = (backend.bind(key, **{"x-queue-type": "quorum"})
                                  for key in ["fleet", "batches"])
    devices = make_devices(lab, backend, nodes)
    (lab.folder / "devices").write_text("".join(f"device-{n}\n" for n in range(DEVICE_COUNT)))
    empty_kib = cluster_kib(nodes)
    assert devices[0].spawn("setup", "--devices", lab.folder / "devices",
                            stdout=open(lab.folder / "setup.txt", "w")).wait() == 0
    queues, queues_kib = backend.queues(), cluster_kib(nodes)
    for device in devices:
        device.start()
    watch_connections(devices, 1)
    lab.show("the cluster's memory for each device", "KiB", **{
        "its connection": (cluster_kib(nodes) - queues_kib) / DEVICE_COUNT,
        "its two queues, on three nodes": (queues_kib - empty_kib) / DEVICE_COUNT})

    cut_off = [device for device in devices
               if ask_status(device)["broker"].endswith(f":{victim.tls_port}")]
    rounds = [send_round(devices)]
    victim.kill()
    times_s = watch_connections(cut_off, 2)
    rounds += [send_round(devices), send_round(devices)]
    ids, lines = ([item for each in rounds for item in each[place]] for place in range(2))
    delayed, batches = backend.consume(delayed_queue), backend.consume(batch_queue)

    def arrived_lines():
        return [line for batch in list(batches.arrivals) for line in batch.body.split()]
    delayed.wait_for_ids(ids, 600)
    wait_until(lambda: set(lines) <= set(arrived_lines()), "the batches", 600)
    wait_until(lambda: not any(ask_status(device)["pending"] for device in devices), "the drain")
    lab.show("a fleet that loses a node", "counts", **{
        "delayed messages": len(ids), "of those, lost": len(set(ids) - set(delayed.ids)),
        "of those, duplicates": len(delayed.ids) - len(ids),
        "of those, early": sum(each.at_ms < each.headers["tarry-due"] for each in delayed.arrivals),
        "batched readings": len(lines),
        "of the readings, lost": len(set(lines) - set(arrived_lines())),
        "of the readings, duplicates": len(arrived_lines()) - len(lines),
        "batches": len(batches.arrivals), "queues made or gone": len(queues ^ backend.queues()),
        "agents on that node": len(cut_off),
        "most reconnects in a second": max(collections.Counter(map(int, times_s)).values())})
    lab.show("reconnects to another node, from the kill", "seconds", **{
        "last": times_s[-1], "median": times_s[len(times_s) // 2], "first": times_s[0]})
