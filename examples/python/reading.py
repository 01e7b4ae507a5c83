"""Usage: reading.py KEY VALUE. Sends a value that arrives after two seconds."""
import os
import socket
import sys
from urllib.parse import quote

key, body = quote(sys.argv[1]), sys.argv[2].encode()
with socket.socket(socket.AF_UNIX) as agent:
    agent.connect(os.environ.get("TARRY_SOCKET", "/run/tarry/tarry.sock"))
    agent.sendall(f"tarry/1 send key={key} delay=2000 size={len(body)}\n".encode() + body)
    answer = agent.makefile().readline()
sys.exit(None if answer.startswith("ok ") else answer or "no answer")
