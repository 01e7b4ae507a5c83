"""A pytest plugin that keeps every worker busy until the end of a run."""

import pytest
from xdist.scheduler import LoadScheduling


class OneAtATime(LoadScheduling):
    """xdist hands out tests in runs of dozens, so one worker would get all of the long ones."""

    def _send_tests(self, node, _count):
        # A worker starts a test only when it knows the next one.
        super()._send_tests(node, 2 - len(self.node2pending[node]))

    def check_schedule(self, node, duration=0):
        if node.shutting_down:
            return
        if not self.pending:
            node.shutdown()
        elif len(self.node2pending[node]) < 2:
            self._send_tests(node, 1)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return OneAtATime(config, log)
