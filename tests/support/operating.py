"""The office's shell, with only the permissions that tarry prints for an operator."""

import json
import secrets
import subprocess

import pika

from waiting import PATIENCE_S, now_ms


class Operator:
    """`shell` is the Device that stands for the office's machine. No agent runs there."""

    def __init__(self, backend, shell):
        self.backend = backend
        self.user = "operator-" + secrets.token_hex(4)
        self.login = f"{self.user}:secret@"
        self.shell = backend.adopt(shell, login=self.login)
        shell.configure("broker", declare="no")
        [permissions] = json.loads(
            shell.succeed("setup", "--print", "--operator", self.user))["permissions"]
        backend.add_user(self.user, **{kind: permissions[kind]
                                       for kind in ["configure", "write", "read"]})

    def write_list(self, contents):
        path = self.shell.folder / "devices.csv"
        path.write_text(contents)
        return path

    def start(self, *arguments):
        return self.shell.spawn(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                                stdin=subprocess.DEVNULL, text=True)

    def start_command(self, key, *arguments, wait="50s"):
        return self.start("send", "--command", "-k", key, "--wait", wait, *arguments)

    def command(self, key, *arguments, wait="50s"):
        """Returns the exit code, and the lines after the command's id."""
        code, lines = finish(self.start_command(key, *arguments, wait=wait))
        return code, lines[1:]

    def rows(self, *arguments):
        return [json.loads(line) for line in self.shell.succeed(*arguments, "--json").splitlines()]


def finish(process):
    output = process.stdout.read()
    print(process.stderr.read(), end="")
    return process.wait(PATIENCE_S), output.splitlines()


def report(backend, key, body, kind="tarry-health", age_ms=0, headers=(), **properties):
    """As an agent sends it. With `age_ms` None, it is from a device that does not know the time."""
    times = {} if age_ms is None else {"tarry-accepted": now_ms() - age_ms}
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    with backend.channel() as channel:
        channel.basic_publish("telemetry.delay.in", key, body, pika.BasicProperties(
            type=kind, headers={**times, **dict(headers)}, **properties))
