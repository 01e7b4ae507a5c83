"""A real network link whose packets the kernel counts. It is a veth pair between two network
namespaces of the test's own, with an MTU of 1500 and no offloading. The device runs in one, and a
relay to the broker listens in the other."""

import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from proxy import Proxy

ETHERNET_HEADER_BYTES = 14
RELAY_IPV4, RELAY_IPV6 = "10.0.0.1", "fd00::1"
# Nothing answers at this address.
SILENT_IPV4 = "10.0.0.9"
# A socket stays in the namespace in which it was made, whichever process holds it.
MAKE_LISTENER = """
import socket, sys
listener = socket.create_server(("::", int(sys.argv[1])), family=socket.AF_INET6,
                                dualstack_ipv6=True)
socket.send_fds(socket.socket(fileno=0), [b"."], [listener.fileno()])
"""


class Namespace:
    def __init__(self, *unshare):
        self.holder = subprocess.Popen([*unshare, "--net", "cat"], stdin=subprocess.PIPE,
                                       stdout=subprocess.PIPE, bufsize=0)
        try:
            self.holder.stdin.write(b"\n")
            is_inside = self.holder.stdout.readline()
        except BrokenPipeError:
            is_inside = False
        if not is_inside:
            pytest.skip("this machine allows no user namespace")
        self.wrapper = ["nsenter", "--user", "--net", "--preserve-credentials",
                        f"--target={self.holder.pid}"]

    def ip(self, *commands):
        subprocess.run([*self.wrapper, "ip", "-batch", "-"], input="\n".join(commands), text=True,
                       check=True)

    def bring_up(self, number):
        # Like a cellular link, it has no ARP. Both ends then need the same hardware address.
        self.ip("link set wire address 02:00:00:00:00:01 arp off addrgenmode none gso_max_segs 1",
                f"address add 10.0.0.{number}/24 dev wire",
                f"address add fd00::{number}/64 dev wire nodad", "link set wire mtu 1500 up")


class CountedLink(Proxy):
    def __init__(self, target_port):
        self.near = Namespace("unshare", "--map-root-user")
        self.far = Namespace(*self.near.wrapper, "unshare")
        self.near.ip(f"link add wire type veth peer name wire netns {self.far.holder.pid}")
        self.far.bring_up(1)
        self.near.bring_up(2)
        super().__init__(target_port)

    def listen(self):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            subprocess.run([*self.far.wrapper, sys.executable, "-c", MAKE_LISTENER, str(self.port)],
                           stdin=theirs, check=True)
            self.listener = socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])
        threading.Thread(target=self.accept, args=[self.listener], daemon=True).start()

    @property
    def ip_bytes(self):
        """The size of all IP packets so far, in both directions."""
        table = Path(f"/proc/{self.near.holder.pid}/net/dev").read_text()
        counts = [int(count) for count in table.partition("wire:")[2].split()[:16]]
        return counts[0] + counts[8] - ETHERNET_HEADER_BYTES * (counts[1] + counts[9])

    def close(self):
        self.refuse()
        self.far.holder.communicate()
        self.near.holder.communicate()
