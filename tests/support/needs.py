"""A pytest plugin that tells scripts/test what it has to build for the chosen tests. It also
skips those that need a feature which the build leaves out."""

from pathlib import Path

import pytest

from builds import BOARDS, FEATURES, IS_MINIMAL, TEST_BUILD, setting

# Runs a test again on a build that links Debian's Mbed TLS and zlib.
with_system_libraries_too = pytest.mark.parametrize("device_build", [
    TEST_BUILD, pytest.param("system", marks=[pytest.mark.needs("system"), pytest.mark.once])])


def each_board():
    """As a test's parameters, each of which needs its own board."""
    return [pytest.param(board, marks=pytest.mark.needs(board)) for board in BOARDS]


def each_family(families):
    """The same for CPU families. Any board of a family builds it."""
    boards = {setting(board, "family")[0]: board for board in BOARDS}
    return [pytest.param(family, marks=pytest.mark.needs(boards[family])) for family in families]


def pytest_addoption(parser):
    parser.addoption("--write-needs", metavar="FILE", type=Path,
                     help="write what the markers `needs` of the chosen tests name, one a line")


def pytest_collection_finish(session):
    if path := session.config.getoption("write_needs"):
        names = {name for test in session.items for marker in test.iter_markers("needs")
                 for name in marker.args}
        path.write_text("".join(f"{name}\n" for name in sorted(names)))


def pytest_collection_modifyitems(items):
    for test in items:
        for marker in test.iter_markers("feature"):
            assert set(marker.args) <= set(FEATURES), test.nodeid
            if IS_MINIMAL:
                test.add_marker(pytest.mark.skip(f"needs {' and '.join(marker.args)}"))
