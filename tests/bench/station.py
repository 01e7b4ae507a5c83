"""The bytes and the work of a station that samples six values every 10 s, for one real hour."""

import gzip
import random
import subprocess
import time
from datetime import datetime, timezone

from activity import Activity
from batch_reading import readings_of
from collectd import Collectd
from lab import KEY
from peers import Mosquitto
from slow_link import SlowLink

FIELDS = ["pressure", "flow", "temperature", "level", "current", "vibration"]
EVERY_S = 10
HOUR_S = 3600
HEARTBEAT_S = 1200
HOURS_IN_A_MONTH = 30 * 24
ROUND_TRIP_S = 0.6


class Sensors:
    """Six files with values of six digits."""

    def __init__(self, folder, spread):
        """With no `spread`, every digit is random. Else it is the standard deviation."""
        self.folder, self.spread, self.noise = folder, spread, random.Random(1)
        folder.mkdir()
        self.change()

    def change(self):
        values = [round(self.noise.gauss(200_000 + 100_000 * place, self.spread)) if self.spread
                  else self.noise.randrange(100_000, 1_000_000) for place in range(len(FIELDS))]
        for name, value in zip(FIELDS, values):
            (self.folder / "new").write_text(f"{value}\n")
            (self.folder / "new").replace(self.folder / name)
        return values


class Station:
    def __init__(self, lab, backend, name, sensors, batch=None, has_health=True, alarm=None):
        self.link = SlowLink(lab.broker.tls_port, ROUND_TRIP_S)
        self.device = device = backend.adopt(lab.device(compress="gzip"), port=self.link.port)
        self.readings = backend.subscribe(f"{name}.pump")
        device.configure("agent", id=name)
        device.configure("broker", heartbeat=f"{HEARTBEAT_S}s")
        device.configure("schedule pump", every=f"{EVERY_S}s", align="yes", format="csv",
                         batch=batch, **{f"field.{each}": sensors.folder / each for each in FIELDS})
        if has_health:
            backend.bind(f"{name}.health")
            device.configure("schedule health", every=f"{HOUR_S}s", status="yes",
                             batch=batch and "1s")
        if alarm:
            backend.bind(f"{name}.alarm")
            device.configure("broker", declare="yes")
            device.configure("schedule alarm", every="1s", file=alarm, deadband=0, priority="high")
            device.configure("command uptime", exec="uptime")
        device.start()

    def counted_bytes(self):
        return self.device.status()["month"]["bytes"]


def show_activities(lab, activities):
    for what, pair in activities.items():
        totals = {name: activity.totals() for name, activity in pair.items()}
        for place, unit in enumerate(["wake-ups", "ms of CPU time"]):
            lab.show(f"an hour of {what}", unit,
                     **{name: each[place] for name, each in totals.items()})


def station(lab):
    backend = lab.backend()
    wild, calm = Sensors(lab.folder / "wild", None), Sensors(lab.folder / "calm", 1000)
    hourly = f"{HOUR_S}s"
    alarm = lab.folder / "alarm"
    alarm.write_text("0\n")
    whole = Station(lab, backend, "whole", wild, hourly, alarm=alarm)
    whole.device.wait_for(connected=True)
    six_files = Collectd(lab, "pump", [wild.folder / name for name in FIELDS], EVERY_S)
    alarm_file = Collectd(lab, "alarm", [alarm], 1)
    stations = {
        "tarry, batched, every digit random": Station(lab, backend, "wild", wild, hourly),
        "tarry, batched, noise of 1,000": Station(lab, backend, "calm", calm, hourly),
        "tarry, unbatched": Station(lab, backend, "single", wild),
    }
    alone = Station(lab, backend, "alone", wild, hourly, has_health=False)
    mqtt_link = SlowLink(lab.mqtt_port, ROUND_TRIP_S)
    bridge = Mosquitto(lab, mqtt_link.port, keepalive_s=HEARTBEAT_S)
    publisher = lab.spawn("mosquitto_pub", "-p", bridge.port, "--qos", 1, "-t", KEY, "-l",
                          stdin=subprocess.PIPE, text=True, bufsize=1)
    links = {**{name: each.link for name, each in stations.items()}, "mosquitto": mqtt_link}

    def run(rounds, activities=()):
        """Returns the bytes of the batch-only station in each round."""
        costs = []
        for _ in range(rounds):
            before = alone.link.wire_bytes()
            # The values change halfway between two readings.
            time.sleep(EVERY_S - (time.time() + EVERY_S / 2) % EVERY_S)
            calm.change()
            now = datetime.now(timezone.utc).isoformat(timespec="milliseconds")[:-6] + "Z"
            print(now, *wild.change(), sep=",", file=publisher.stdin)
            costs.append(alone.link.wire_bytes() - before)
            for activity in activities:
                activity.sample()
        return costs

    # The hour starts once all have connected, and ends after the first batches have gone.
    run(3)
    before = {name: link.wire_bytes() for name, link in links.items()}
    first = next(iter(stations.values()))
    activities = {
        "six files": {"tarry": Activity(first.device.agent),
                      "collectd": Activity(six_files.process)},
        "the whole station": {"tarry": Activity(whole.device.agent),
                              "collectd": Activity(six_files.process, alarm_file.process)}}
    costs = run(HOUR_S // EVERY_S, [each for pair in activities.values() for each in pair.values()])
    show_activities(lab, activities)
    assert six_files.value_count() >= len(FIELDS) * HOUR_S // EVERY_S
    assert alarm_file.value_count() >= HOUR_S
    used = {name: link.wire_bytes() - before[name] for name, link in links.items()}

    for each in [*stations.values(), alone, whole]:
        count = sum(len(readings_of(arrival)) for arrival in each.readings.arrivals)
        assert count >= HOUR_S // EVERY_S and len(each.link.clients) == 1, each.device.log
    assert len(mqtt_link.clients) == 1
    lab.show("a month of the pump station", "kB",
             **{name: size * HOURS_IN_A_MONTH / 1000 for name, size in used.items()})
    [batch] = alone.readings.arrivals
    best = subprocess.run(["gzip", "-9"], input=gzip.decompress(batch.body), capture_output=True)
    lab.show("one hourly batch", "bytes", **{"tarry, on the wire": max(costs),
                                             "tarry, its body": len(batch.body),
                                             "gzip -9 of its rows": len(best.stdout)})
    lab.show("bytes of the first station since its start", "bytes",
             **{"tarry status": first.counted_bytes(), "the link": first.link.wire_bytes()})
