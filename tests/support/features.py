"""Says which tests apply to the minimal build.

A test does not apply if tarry refuses a key, a flag or a command of it as left out, or if its
marker `feature` names what it needs and cannot ask for."""

import pytest

from builds import IS_MINIMAL

LEFT_OUT = "this build of tarry "


def needing(feature, *values):
    """As one case of a test's parameters."""
    return pytest.param(*values, marks=pytest.mark.feature(feature))


def skip_if_left_out(complaint):
    if IS_MINIMAL and LEFT_OUT in complaint:
        pytest.skip(next(line for line in complaint.splitlines() if LEFT_OUT in line))


def command_for(tarry, arguments):
    """A minimal device is set up, watched and commanded with a full build, as from an office."""
    if not IS_MINIMAL or (arguments[:1] in [("run",), ("send",), ("status",)]
                          and "--wait" not in arguments):
        return tarry
    return [str(word).replace("/host-minimal/", "/host/") for word in tarry]
