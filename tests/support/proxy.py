"""A link on loopback that a test can refuse, silence or cut. It can also be the TLS server."""

import contextlib
import select
import socket
import ssl
import threading
import time

from broker import free_port


def server_context(identity, version=None, client_ca=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_ciphers("DEFAULT:@SECLEVEL=0")
    context.load_cert_chain(identity.cert_file, identity.key_file)
    if version:
        context.minimum_version = context.maximum_version = version
    if client_ca:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(client_ca.cert_file)
    return context


class Proxy:
    def __init__(self, target_port, tls=None, address="127.0.0.1"):
        self.address = address
        self.target_port = target_port
        self.tls = tls
        self.port = free_port()
        self.passes_up = self.passes_down = True
        self.accepted_at = []
        self.handshakes = []
        self.bytes_up = 0
        self.bytes_down = 0
        self.sent_up = None  # A bytearray keeps a copy.
        self.rewrite_down = lambda data: data
        self.make_up_filter = lambda: lambda data: data  # One for each connection.
        self.latency_s = 0
        self.generation = 0
        self.listener = None
        self.listen()

    def listen(self):
        family = socket.AF_INET6 if ":" in self.address else socket.AF_INET
        self.listener = socket.create_server((self.address, self.port), family=family)
        threading.Thread(target=self.accept, args=[self.listener], daemon=True).start()

    def refuse(self):
        if self.listener:
            self.listener.shutdown(socket.SHUT_RDWR)
            self.listener.close()
        self.listener = None
        self.cut()

    def cut(self):
        self.generation += 1

    def silence(self, is_silent=True):
        self.passes_up = self.passes_down = not is_silent

    def accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                self.accepted_at.append(time.monotonic())
                threading.Thread(target=self.serve, args=[client], daemon=True).start()

    def serve(self, client):
        generation = self.generation
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            stack.enter_context(client)
            if self.tls:
                client = stack.enter_context(
                    self.tls.wrap_socket(client, server_side=True, do_handshake_on_connect=False))
                self.shake_hands(client)
            server = stack.enter_context(socket.create_connection(("127.0.0.1", self.target_port)))
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            up_filter = self.make_up_filter()
            while generation == self.generation and self.relay(client, server, up_filter):
                pass

    def shake_hands(self, client):
        try:
            client.do_handshake()
        except ssl.SSLError:
            # A reset would overtake the alert.
            time.sleep(0.3)
            raise
        self.handshakes.append(client.version())

    def relay(self, client, server, up_filter):
        sources = [client] * self.passes_up + [server] * self.passes_down
        for source in select.select(sources, [], [], 0.02)[0]:
            if not (self.passes_up if source is client else self.passes_down):
                continue
            time.sleep(self.latency_s)
            data = source.recv(65536)
            if not data:
                return False
            self.bytes_up += len(data) if source is client else 0
            if source is server:
                self.bytes_down += len(data)
                client.sendall(self.rewrite_down(data))
                continue
            if self.sent_up is not None:
                self.sent_up += data
            server.sendall(up_filter(data))
        return True
