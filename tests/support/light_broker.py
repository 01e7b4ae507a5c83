"""A broker that costs as little CPU as it can, since several run beside the tests.
The benchmark and the soak use the plain one."""

import os
import shutil
import tempfile

from broker import Broker

MEMORY_FOLDER = "/dev/shm"
# A container often has only 64 MiB there, which would set off the broker's disk alarm.
ENOUGH_BYTES = 4 << 30
# Unless it is told otherwise, every broker binds its first scheduler to the same core.
ONE_SCHEDULER = "+S 1:1 +SDcpu 1:1 +stbt u +sbwt none +sbwtdcpu none +sbwtdio none"


def has_room_in_memory():
    return (os.access(MEMORY_FOLDER, os.W_OK)
            and shutil.disk_usage(MEMORY_FOLDER).free >= ENOUGH_BYTES)


class LightBroker(Broker):
    """Its data is in memory, because it syncs several files for each queue of a ladder. Tests only
    kill its process, and the page cache outlives that on a disk too."""

    def __init__(self, folder, *arguments):
        super().__init__(folder, *arguments)
        self.data = tempfile.mkdtemp(prefix="tarry-broker-",
                                     dir=MEMORY_FOLDER if has_room_in_memory() else folder)
        self.environment.update(RABBITMQ_MNESIA_BASE=self.data,
                                RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=ONE_SCHEDULER,
                                RABBITMQ_CTL_ERL_ARGS=ONE_SCHEDULER)

    def close(self):
        super().close()
        shutil.rmtree(self.data)
