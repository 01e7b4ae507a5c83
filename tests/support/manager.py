"""The office as it pushes to devices, with tarry's own commands."""

import json
import secrets
import time

from waiting import wait_until

USER = "office"


class Manager:
    """`shell` is the Device that stands for the office's machine."""

    def __init__(self, backend, shell):
        backend.add_user(USER)
        self.shell = backend.adopt(shell, login=f"{USER}:secret@")

    def flags(self, parts):
        """A part is the text of a file, or a path."""
        flags = []
        for name, contents in parts.items():
            if isinstance(contents, (str, bytes)):
                path = self.shell.folder / secrets.token_hex(4)
                path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
                contents = path
            flags += [f"--{name.replace('_', '-')}", contents]
        return flags

    def send(self, key, *arguments, **parts):
        """Returns the push's id, and does not wait."""
        return self.shell.succeed("push", "-k", key, *arguments, *self.flags(parts)).strip()

    def push(self, key, *arguments, **parts):
        """Returns the device's answer, such as `applied` or `refused: why`."""
        result = self.shell.run("push", "-k", key, "--wait", "50s", *arguments, *self.flags(parts))
        assert result.stdout.count("\n") == 2, result.stderr
        device, answer = result.stdout.splitlines()[1].split(": ", 1)
        has_worked = answer.startswith(("applied", "held"))
        assert (device, result.returncode) == (key, 0 if has_worked else 1)
        return answer


def push_body(made_ms=None, **parts):
    """As docs/wire-format.md describes it."""
    body = b"tarry-push/1 %d\n" % (made_ms or time.time_ns() // 1_000_000)
    for name, text in parts.items():
        body += b"%s %d\n%s\n" % (name.encode(), len(text.encode()), text.encode())
    return body


def wait_for_trial(device, push_id):
    wait_until(lambda: device.status()["pushed"]["trial"] == push_id, "the trial")


def health_reports(subscription):
    return [json.loads(arrival.body) for arrival in list(subscription.arrivals)
            if arrival.properties.type == "tarry-health"]
