"""Runs the measurements on one broker. Arguments: RabbitMQ's sbin, the checkout, and names."""

import contextlib
import sys
import tempfile
from pathlib import Path

import chart
import command_growth
import costs
import link_growth
import memory
import speed
import storage_growth
from batch_growth import batch_backlog
from broker import Broker, free_port
from fleet import fleet
from holds import holds
from lab import Lab
from on_board import board
from station import station
from survey import survey

MEASUREMENTS = {measure.__name__: measure for measure in [
    speed.lateness, speed.intake, speed.drain, speed.far, speed.recovery, memory.size,
    memory.memory, memory.large, costs.flash, costs.wire, costs.instructions, board,
    command_growth.command_backlog, command_growth.remembered_cancels, link_growth.slow_link,
    link_growth.forbidden_keys, storage_growth.torn, storage_growth.drop_folder,
    storage_growth.old_drop_folder, batch_backlog, holds, fleet, survey, station]}


def main(sbin, root, *names):
    if set(names) - set(MEASUREMENTS):
        sys.exit(f"bench: the measurements are: {' '.join(MEASUREMENTS)}")
    with tempfile.TemporaryDirectory() as folder:
        mqtt_port = free_port()
        settings = f"mqtt.listeners.tcp = none\nmqtt.listeners.ssl.1 = 127.0.0.1:{mqtt_port}"
        with contextlib.closing(Broker(Path(folder, "broker"), Path(sbin), settings)) as broker:
            (broker.folder / "plugins").write_text(
                "[rabbitmq_management,rabbitmq_auth_mechanism_ssl,rabbitmq_mqtt].")
            broker.start()
            lab = Lab(Path(root), Path(folder), broker, mqtt_port)
            for name in names or MEASUREMENTS:
                with lab.cleanup:
                    MEASUREMENTS[name](lab)
    Path(root, "build/figures.svg").write_text(chart.draw(lab.results))


if __name__ == "__main__":
    main(*sys.argv[1:])
