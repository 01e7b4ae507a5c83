import platform
import re

import pytest

from needs import each_family

pytestmark = pytest.mark.once
BUDGETS_KIB = {"armv7": 448, "armv6": 648, "armv5": 654, "aarch64": 614, "host": 590}


@pytest.mark.parametrize("family", each_family(BUDGETS_KIB))
def test_the_binary_is_within_its_budget_and_the_manual_has_its_size(root, family):
    if family == "host" and platform.machine() != "x86_64":
        pytest.skip("the manual's host is x86-64")
    size_kib = (root / "build" / family / "tarry").stat().st_size / 1024
    assert size_kib <= BUDGETS_KIB[family]
    row = re.search(rf"(?m)^\| `{family}`.*\| (\d+) \| (\d+) \|$",
                    (root / "docs/figures.md").read_text())
    assert abs(int(row[1]) - size_kib) <= 1, f"docs/figures.md should say {size_kib:.0f}"
    assert int(row[2]) == BUDGETS_KIB[family]
    assert family != "armv7" or f"{row[1]} KiB" in (root / "README.md").read_text()
