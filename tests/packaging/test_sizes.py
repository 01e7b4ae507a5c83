import platform
import re

import pytest

from needs import each_family

pytestmark = pytest.mark.once
BUDGETS_KIB = {"armv7": 462, "armv6": 664, "armv5": 670, "aarch64": 630, "host": 608}
MINIMAL_BUDGETS_KIB = {"armv7-minimal": 240, "host-minimal": 312}
MINIMAL_BUILDS = [
    pytest.param("armv7-minimal",
                 marks=pytest.mark.needs("beaglebone-black", "beaglebone-black-minimal")),
    pytest.param("host-minimal", marks=pytest.mark.needs("host-minimal"))]


@pytest.mark.parametrize("build", each_family(BUDGETS_KIB) + MINIMAL_BUILDS)
def test_the_binary_is_within_its_budget_and_the_manual_has_its_size(root, build):
    if build.startswith("host") and platform.machine() != "x86_64":
        pytest.skip("the manual's host is x86-64")
    budget_kib = (BUDGETS_KIB | MINIMAL_BUDGETS_KIB)[build]
    size_kib = (root / "build" / build / "tarry").stat().st_size / 1024
    assert size_kib <= budget_kib
    row = re.search(rf"(?m)^\| `{build}`.*\| (\d+) \| (\d+) \|$",
                    (root / "docs/figures.md").read_text())
    assert abs(int(row[1]) - size_kib) <= 1, f"docs/figures.md should say {size_kib:.0f}"
    assert int(row[2]) == budget_kib
    assert "armv7" not in build or f"{row[1]} KiB" in (root / "README.md").read_text()
