"""Runs the measurements. Arguments: RabbitMQ's sbin, the checkout, and names."""

import contextlib
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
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
from instructions import instructions
from lab import Lab
from on_board import board
from station import station
from survey import survey

MEASUREMENTS = {part.__name__: part for part in [
    speed.lateness, speed.intake, speed.drain, speed.skip_ladder, speed.batched, speed.far,
    speed.recovery, memory.size, memory.memory, memory.large, costs.flash, costs.wire,
    instructions, board,
    command_growth.command_backlog, command_growth.remembered_cancels, link_growth.slow_link,
    link_growth.forbidden_keys, storage_growth.torn, storage_growth.drop_folder,
    storage_growth.old_drop_folder, batch_backlog, holds, fleet, survey, station]}


def run_part(lab, name):
    """One that fails must not cost the hour that the others take."""
    try:
        with lab.cleanup:
            MEASUREMENTS[name](lab)
    except Exception:
        traceback.print_exc()
        return False
    return True


def measure(sbin, root, names):
    """Returns the results, and the names of the parts that have failed."""
    with tempfile.TemporaryDirectory() as folder:
        mqtt_port = free_port()
        settings = f"mqtt.listeners.tcp = none\nmqtt.listeners.ssl.1 = 127.0.0.1:{mqtt_port}"
        with contextlib.closing(Broker(Path(folder, "broker"), Path(sbin), settings)) as broker:
            (broker.folder / "plugins").write_text(
                "[rabbitmq_management,rabbitmq_auth_mechanism_ssl,rabbitmq_mqtt].")
            broker.start()
            lab = Lab(Path(root), Path(folder), broker, mqtt_port)
            failed = [name for name in names if not run_part(lab, name)]
    return lab.results, failed


def main(sbin, root, *names):
    if set(names) - set(MEASUREMENTS):
        sys.exit(f"bench: the measurements are: {' '.join(MEASUREMENTS)}")
    names = names or list(MEASUREMENTS)
    # The station is nearly idle for an hour, so it runs beside the rest, on a broker of its own.
    groups = [[name for name in names if (name == "station") == is_station]
              for is_station in [False, True]]
    with ProcessPoolExecutor(len(groups)) as pool:
        runs = [pool.submit(measure, sbin, root, group) for group in groups if group]
    results, failed = {}, []
    for run in runs:
        results |= run.result()[0]
        failed += run.result()[1]
    Path(root, "build/figures.svg").write_text(chart.draw(results))
    if failed:
        sys.exit(f"bench: these parts have failed: {' '.join(failed)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
