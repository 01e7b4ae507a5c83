"""A DNS server on loopback that says nothing, until it is told to answer 127.0.0.1 for any name."""

import contextlib
import random
import socket
import struct
import threading

import pytest

TYPE_A = b"\0\1"


class NameServer:
    def __init__(self):
        self.address = f"127.53.{random.randrange(256)}.{random.randrange(1, 255)}"
        self.answers = False
        self.question_count = 0
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        try:
            self.socket.bind((self.address, 53))
        except PermissionError:
            pytest.skip("only root may serve port 53")
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                query, client = self.socket.recvfrom(512)
                self.question_count += 1
                if self.answers:
                    self.socket.sendto(self.answer(query), client)

    @staticmethod
    def answer(query):
        question = query[12:query.index(0, 12) + 5]
        has_address = question[-4:-2] == TYPE_A
        record = struct.pack("!HHHIH4B", 0xC00C, 1, 1, 60, 4, 127, 0, 0, 1) * has_address
        return query[:2] + struct.pack("!5H", 0x8180, 1, has_address, 0, 0) + question + record

    def close(self):
        self.socket.close()
