"""One device: a folder with a configuration, and the tarry commands that a user would run there."""

import contextlib
import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from features import command_for, skip_if_left_out
from waiting import PATIENCE_S, PROMPT_S, wait_until


class Device:
    def __init__(self, tarry):
        self.tarry = tarry
        # Not pytest's folder: other users cannot enter that, and a socket's path is short.
        self.folder = Path(tempfile.mkdtemp(prefix="tarry-"))
        self.folder.chmod(0o755)
        self.id = "device-" + secrets.token_hex(4)
        self.config = self.folder / "tarry.conf"
        self.state = self.folder / "state"
        self.socket = self.folder / "tarry.sock"
        self.environment = {**os.environ, "TARRY_CONFIG": str(self.config),
                            "XDG_CACHE_HOME": str(self.folder / "cache")}
        self.agent = None
        self.helpers = []
        self.sections = {}
        self.configure("agent", id=self.id, state_dir="state", socket="tarry.sock", clock="trusted")
        self.configure("broker", url="amqp://127.0.0.1:1")
        self.configure("publish", key="<id>.reading")

    def configure(self, section, **keys):
        """A value of None removes the key."""
        merged = {**self.sections.get(section, {}), **keys}
        self.sections[section] = {key: value for key, value in merged.items() if value is not None}
        self.config.write_text("".join(
            f"[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())
            for name, keys in self.sections.items()
        ))

    def use_small_ladders(self):
        """They cost the broker far less to declare."""
        for section in "publish", "commands":
            self.configure(section, resolution="1s", max_delay="9s")
        return self

    def add_handler(self, name, script, **keys):
        """The script starts in the device's folder."""
        path = self.folder / f"{name}.sh"
        path.write_text(f"#!/bin/sh\ncd {self.folder}\n{script}\n")
        path.chmod(0o755)
        self.configure(f"command {name}", exec=path, **keys)

    def read(self, name):
        path = self.folder / name
        return path.read_text(errors="replace") if path.exists() else ""

    def run(self, *arguments, stdin=b"", **options):
        result = subprocess.run(
            [*command_for(self.tarry, arguments), *arguments], input=stdin, capture_output=True,
            env=self.environment, timeout=PATIENCE_S, **options)
        result.stdout = result.stdout.decode()
        result.stderr = result.stderr.decode()
        skip_if_left_out(result.stderr)
        if os.environ.get("TEST_BUILD") == "coverage":
            # As another user, that build complains that it cannot write its counts.
            result.stderr = re.sub(r"(?m)^profiling:.*\n", "", result.stderr)
        return result

    def succeed(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def fail(self, code, *arguments, **options):
        """Returns the one line of the complaint."""
        result = self.run(*arguments, **options)
        assert (result.returncode, result.stderr.count("\n")) == (code, 1), result.stderr
        return result.stderr

    def send(self, *arguments, **options):
        return self.succeed("send", *arguments, **options).strip()

    def send_lines(self, lines, *arguments):
        stdin = "".join(f"{line}\n" for line in lines).encode()
        return self.send("--lines", *arguments, stdin=stdin).split()

    def spawn(self, *arguments, **options):
        process = subprocess.Popen([*command_for(self.tarry, arguments), *arguments],
                                   env=self.environment, **options)
        self.helpers.append(process)
        return process

    def listen(self, *arguments):
        listener = self.spawn("listen", *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                              text=True)
        first_line = listener.stderr.readline()
        assert "listening" in first_line
        return listener

    def open_socket(self):
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(PATIENCE_S)
        client.connect(str(self.socket))
        return client

    def status(self):
        """Tests poll it, and a sanitized or emulated program is costly to start."""
        with contextlib.suppress(OSError, ValueError), socket.socket(socket.AF_UNIX) as client:
            client.settimeout(PROMPT_S)
            client.connect(str(self.socket))
            client.sendall(b"tarry/1 status\n")
            with client.makefile("rb") as answer:
                return json.loads(answer.read(int(answer.readline().removeprefix(b"ok "))))
        return json.loads(self.run("status", "--json").stdout)

    def wait_for(self, **wanted):
        def matches():
            status = self.status()
            return all(status[name] == value for name, value in wanted.items()) and status
        return wait_until(matches, f"the status {wanted}")

    def wait_for_commands(self, **counts):
        wait_until(lambda: counts.items() <= self.status()["commands"].items(), f"{counts}")

    def wait_for_file(self, name):
        return wait_until(lambda: self.read(name), f"the file {name}")

    def list(self):
        return [json.loads(line) for line in self.succeed("list", "--json").splitlines()]

    @property
    def log(self):
        return self.read("agent.log")

    def wait_for_log(self, pattern, count=1):
        return wait_until(lambda: len(re.findall(pattern, self.log)) >= count, f"'{pattern}'")

    def assert_answers(self):
        """Through the socket itself, since `send` would fall back on the drop folder."""
        with self.open_socket() as client:
            client.settimeout(PROMPT_S)
            client.sendall(b"tarry/1 send size=2\nhi")
            word, message_id = client.recv(100).decode().split()
        assert word == "ok"
        return message_id

    def start(self, wrapper=(), **options):
        starts = self.log.count(" is ready as ")
        with open(self.folder / "agent.log", "ab") as log:
            self.agent = subprocess.Popen([*wrapper, *self.tarry, "run"], env=self.environment,
                                          stdin=subprocess.DEVNULL, stderr=log, **options)
        wait_until(lambda: self.log.count(" is ready as ") > starts or self.agent.poll(), "a start")
        if self.agent.poll():
            self.agent = None
            skip_if_left_out(self.log)
        assert self.agent

    def connect(self, **options):
        self.start(**options)
        self.wait_for(connected=True)

    def reload(self):
        self.agent.send_signal(signal.SIGHUP)

    def stop(self, timeout_s=PATIENCE_S):
        """A sanitizer's finding shows in the exit status."""
        self.agent.terminate()
        assert self.agent.wait(timeout_s) == 0
        self.agent = None

    def kill(self):
        self.agent.kill()
        self.agent.wait()
        self.agent = None
        # A child that it has just forked holds the socket for a moment.
        wait_until(self.refuses_connections, "the socket to close")

    def refuses_connections(self):
        with socket.socket(socket.AF_UNIX) as client:
            return client.connect_ex(str(self.socket)) != 0

    def stored(self):
        return {path: path.read_bytes() for path in self.state.rglob("*") if path.is_file()}

    def close(self, show_log=True):
        try:
            if self.agent:
                self.stop()
        finally:
            for process in filter(None, [self.agent, *self.helpers]):
                process.kill()
                process.wait()
            print(self.log[-20000:] if show_log else "", end="")
            shutil.rmtree(self.folder)


def check_verdicts(output):
    """Of each step that `tarry check` has printed."""
    return {line[9:23].strip(): line[:8].strip() for line in output.splitlines() if line[8] == " "}
