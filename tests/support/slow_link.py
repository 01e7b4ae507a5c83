"""A link on loopback with a round trip time and a rate, which counts what crosses it."""

import contextlib
import queue
import socket
import struct
import threading
import time

# IPv4, and TCP with timestamps.
PACKET_HEAD_BYTES = 52


def in_background(action, *arguments):
    threading.Thread(target=action, args=arguments, daemon=True).start()


class SlowLink:
    def __init__(self, target_port, round_trip_s=0, bytes_per_s=None, drops_after_bytes=None):
        """A connection drops once it has carried `drops_after_bytes` towards the target."""
        self.bytes_per_s = bytes_per_s
        self.drops_after_bytes = drops_after_bytes
        self.bytes_up = self.bytes_down = 0
        self.target_port, self.one_way_s = target_port, round_trip_s / 2
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1460)
        self.port = self.listener.getsockname()[1]
        self.clients = []
        in_background(self.accept)

    def accept(self):
        while True:
            try:
                client = self.listener.accept()[0]
            except OSError:
                return
            server = socket.create_connection(("127.0.0.1", self.target_port))
            self.clients.append(client)
            for source, sink in [(client, server), (server, client)]:
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                under_way = queue.SimpleQueue()
                in_background(self.take, source, under_way, source is client)
                in_background(self.give, sink, under_way)

    def take(self, source, under_way, is_up):
        carried_bytes = 0
        with contextlib.suppress(OSError):
            while data := source.recv(512 if self.bytes_per_s else 65536):
                carried_bytes += len(data)
                if is_up and self.drops_after_bytes and carried_bytes > self.drops_after_bytes:
                    source.shutdown(socket.SHUT_RDWR)
                    break
                if self.bytes_per_s:
                    time.sleep(len(data) / self.bytes_per_s)
                self.bytes_up += len(data) * is_up
                self.bytes_down += len(data) * (not is_up)
                under_way.put((time.monotonic() + self.one_way_s, data))
        under_way.put((0, b""))

    def give(self, sink, under_way):
        with contextlib.suppress(OSError):
            while (item := under_way.get())[1]:
                time.sleep(max(0, item[0] - time.monotonic()))
                sink.sendall(item[1])
            sink.shutdown(socket.SHUT_WR)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def wire_bytes(self):
        """Both ways, with the packets' heads, by the kernel's own counts."""
        total = 0
        for client in self.clients:
            info = client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 144)
            sent, received, packets_out, packets_in = struct.unpack_from("QQII", info, 120)
            total += sent + received + (packets_out + packets_in) * PACKET_HEAD_BYTES
        return total
