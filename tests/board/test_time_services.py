"""clock = auto with real time services, on the emulated board's kernel."""

import time

import pytest

from time_server import TimeServer
from virt import write_scripts
from waiting import wait_until

pytestmark = [pytest.mark.once, pytest.mark.needs("qemu-virt", "virt", "time-services")]
# The board's address for this machine's loopback.
HOST = "10.0.2.2"
CHRONY = (f"chronyd -u root 'server {HOST} port {{port}} iburst minpoll 0 maxpoll 0' "
          "'makestep 1 3' 'cmdport 0' 'pidfile /run/chronyd.pid'")
TIMESYNCD = "mount -t tmpfs none /var/lib/systemd; /sbin/systemd-timesyncd 2>/run/log &"
SERVICES = {
    "BusyBox": ("ntpd", f"/sbin/ntpd -p {HOST}:{{port}}"),
    "chrony": ("usr/sbin/chronyd", CHRONY),
    "chrony with rtcsync": ("usr/sbin/chronyd", CHRONY + " rtcsync"),
    "systemd-timesyncd": ("lib/systemd/systemd-timesyncd", TIMESYNCD),
}


@pytest.mark.parametrize("service", SERVICES)
def test_the_clock_is_trusted_once_it_is_synchronised_and_not_before(request, root, site, service):
    program, command = SERVICES[service]
    # systemd-timesyncd knows no other port.
    server = TimeServer(123 if service == "systemd-timesyncd" else 0)
    request.addfinalizer(server.close)
    parts = root / "build/downloads/time-services"
    site.system.add_program(parts / program, parts)
    write_scripts(site.system.root, {
        "etc/systemd/timesyncd.conf": f"[Time]\nNTP={HOST}\nFallbackNTP=\nConnectionRetrySec=1\n",
        "etc/passwd": "root:x:0:0::/:/bin/sh\nsystemd-timesync:x:997:997::/:/bin/false\n",
        "var/lib/systemd/empty": "",
    })
    site.flash(clock="auto")
    board = site.boot(clock="1970-01-02")
    board.run(command.format(port=server.port))
    wait_until(lambda: server.question_count, "a question")
    time.sleep(3)
    assert not site.status()["clock"]["trusted"]

    # With the agent down, nothing can catch the moment in which the kernel's flag is clear.
    board.run("/etc/init.d/S90tarry stop")
    server.answers = True
    wait_until(lambda: abs(int(board.run("date +%s")) - time.time()) < 5, "the date", 120)
    due_s = int(time.time())
    sent = board.run(f"tarry send --at {time.strftime('%FT%TZ', time.gmtime(due_s))} x")

    def is_trusted_for_a_while():
        return all(time.sleep(0.7) or '"trusted":true' in board.run("! tarry status --json")
                   for _ in range(5))
    wait_until(is_trusted_for_a_while, "trust that lasts", 120)
    board.run("/etc/init.d/S90tarry start")
    assert site.arrival(sent).headers["tarry-due"] == due_s * 1000
