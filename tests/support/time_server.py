"""An NTP server on loopback that says nothing, until it is told to give this machine's time."""

import contextlib
import socket
import struct
import threading
import time

import pytest

SECONDS_FROM_1900 = 2208988800


def timestamp():
    return struct.pack("!Q", int((time.time() + SECONDS_FROM_1900) * 2**32))


class TimeServer:
    def __init__(self, port=0):
        self.answers = False
        self.question_count = 0
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        try:
            self.socket.bind(("127.0.0.1", port))
        except OSError as error:
            pytest.skip(f"cannot serve port {port}: {error}")
        self.port = self.socket.getsockname()[1]
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                question, client = self.socket.recvfrom(512)
                received = timestamp()
                self.question_count += 1
                # Version 4, a server, stratum 1, with a precision of a microsecond.
                head = struct.pack("!BBBbII4s", 0x24, 1, question[2], -20, 1, 1, b"LOCL")
                if self.answers:
                    self.socket.sendto(head + received + question[40:48] + received + timestamp(),
                                       client)

    def close(self):
        self.socket.close()
