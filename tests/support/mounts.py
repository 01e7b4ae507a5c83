"""A private view of the file system, in which a test may mount what it likes."""

import subprocess

import pytest


class Mounts:
    def __init__(self):
        self.holder = subprocess.Popen(["unshare", "--map-root-user", "--mount", "cat"],
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        try:
            self.holder.stdin.write(b"\n")
            is_inside = self.holder.stdout.readline()
        except BrokenPipeError:
            is_inside = False
        if not is_inside:
            pytest.skip("this machine allows no user namespace")
        self.wrapper = ["nsenter", "--user", "--mount", "--preserve-credentials",
                        f"--target={self.holder.pid}"]

    def run(self, *command, check=True):
        subprocess.run([*self.wrapper, *command], check=check)

    def close(self):
        self.holder.communicate()
