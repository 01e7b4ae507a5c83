"""Makes system calls of a running agent fail, or take long, with strace. Each call that is affected
gets a line in the device's file `trace` as it begins."""

import contextlib
import subprocess


@contextlib.contextmanager
def tampering(device, calls, fault, *options):
    tracer = subprocess.Popen(
        ["strace", f"--attach={device.agent.pid}", f"--output={device.folder}/trace",
         f"--trace={calls}", "--signal=none", f"--inject={calls}:{fault}", *options],
        stderr=subprocess.PIPE, text=True)
    try:
        first_line = tracer.stderr.readline()
        assert "attached" in first_line, first_line
        yield
    finally:
        tracer.terminate()
        tracer.communicate()


def failing(device, calls, error):
    return tampering(device, calls, f"error={error}")


def slow_spool_sync(device, duration_s):
    """Holds the agent up in the sync of the next message that `tarry send` gives it. It sends one
    itself first, to find the file that they go to."""
    device.send("first")
    paths = [f"--trace-path={path}" for path in device.state.glob("spool/*/*.log")]
    assert paths
    return tampering(device, "fdatasync", f"delay_enter={duration_s}s:when=1", *paths)
