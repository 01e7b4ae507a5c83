"""The recipes cannot be built here, so this only keeps them in step with CMake."""

import hashlib
import re

import pytest

from builds import FEATURES

pytestmark = pytest.mark.once
SYSTEMS = ["buildroot", "openwrt", "yocto"]


def recipe(root, system):
    return "".join(path.read_text() for path in (root / "packaging" / system).rglob("*")
                   if path.is_file())


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_recipe_offers_each_feature_and_no_other(root, system):
    assert set(re.findall(r"TARRY_WITH_([A-Z][A-Z_0-9]+)", recipe(root, system))) == set(FEATURES)


def test_buildroot_passes_each_of_its_options_on(root):
    folder = root / "packaging/buildroot/package/tarry"
    passed = re.search(r"(?s)TARRY_FEATURES =(.*?)\n\n", (folder / "tarry.mk").read_text())[1]
    assert re.findall(r"\w+", passed) == re.findall(r"config BR2_PACKAGE_TARRY_WITH_(\w+)",
                                                    (folder / "Config.in").read_text())


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_recipe_takes_the_rabbitmq_c_that_cmake_takes(root, system):
    version, digest = re.search(r"(?s)rabbitmq-c/archive/refs/tags/v([\d.]+)\.tar.*?SHA256 (\w+)",
                                (root / "cmake/sources.cmake").read_text()).groups()
    assert version in recipe(root, system) and digest in recipe(root, system)


@pytest.mark.parametrize("system, algorithm", [("buildroot", "sha256"), ("yocto", "md5")])
def test_a_recipe_has_the_checksum_of_the_licence(root, system, algorithm):
    checksum = hashlib.new(algorithm, (root / "LICENSE").read_bytes()).hexdigest()
    assert checksum in recipe(root, system)
