import hashlib
import json
import os
import re
import shutil
import ssl
import subprocess
import tarfile

import pytest

from builds import assert_does_the_main_job, clone_by_url, output_of, setting
from certificates import LOOPBACK, issue
from needs import each_board, each_family
from proxy import server_context

pytestmark = pytest.mark.once

# For each family: a board, what readelf has to say, and what it must not.
FAMILIES = {
    "armv5": ("at91sam9", ["Tag_CPU_arch: v5TE", "soft-float ABI"], ["Tag_FP_arch"]),
    "armv6": ("raspberrypi-zero", ["Tag_CPU_arch: v6\n", "soft-float ABI"], ["Tag_FP_arch"]),
    "armv7": ("beaglebone-black", ["Tag_CPU_arch: v7", "Thumb-2", "hard-float ABI", "VFPv3-D16"],
              ["Tag_DIV_use", "NEON"]),
    "aarch64": ("raspberrypi-4", ["AArch64"], []),
    "host": ("host", [], []),
}
# These take most of an emulator's time. The host runs them with 64 bits, and armv7 with 32.
LONG_SUITES = {"test_command_backlog", "test_memories", "test_power", "test_slow_link"}


@pytest.mark.parametrize("family", each_family(FAMILIES))
def test_the_binary_is_static_hardened_and_for_its_cpu(root, family):
    _, wanted, unwanted = FAMILIES[family]
    binary = root / "build" / family / "tarry"
    facts = output_of("readelf", "--wide", "-h", "-l", "-A", "-n", binary)
    assert [word for word in wanted if word not in facts] == []
    assert [word for word in [*unwanted, "INTERP", "DYNAMIC", "ABI_TAG", " RWE "]
            if word in facts] == []
    assert set(re.findall(r"LOAD.* (0x\w+)\n", facts)) == {"0x10000"}
    assert re.search(r"GNU_STACK.* RW  ", facts)
    assert "(__stack_chk_fail.o)" in binary.with_suffix(".map").read_text()
    contents = binary.read_bytes().lower()
    assert b"glibc" not in contents and b"openssl" not in contents


@pytest.mark.parametrize("family", each_family(FAMILIES))
def test_the_unit_tests_pass_on_each_cpu(root, family):
    suites = {source.stem for source in (root / "tests/unit").glob("test_*.c")}
    assert LONG_SUITES < suites
    if family not in ["host", "armv7"]:
        suites -= LONG_SUITES
    emulator = setting(FAMILIES[family][0], "emulator")
    for suite in sorted(suites):
        output_of(*emulator, root / "build" / family / "tests/unit/unit-tests", suite,
                  env={**os.environ, "TARRY_EFFORT": "2"})


@pytest.mark.parametrize("board", each_board())
def test_each_board_delivers_over_tls_and_runs_a_command(root, backend, make_device, board):
    assert setting(board, "family")[0] in FAMILIES
    device = make_device([*setting(board, "emulator"), root / "build" / board / "tarry"])
    assert_does_the_main_job(backend, device)


def configure_from_archives(root, build, toolchain, rabbitmq_archive, *more_options, source=None):
    archives = root / "build/downloads/sources/archives"
    options = list(more_options)
    for name, pattern in [("MBEDTLS", "mbedtls_*.orig.tar.*[z2]"), ("MUSL", "musl_*.orig.tar.gz"),
                          ("ZLIB", "zlib_*.orig.tar.gz"), ("RABBITMQ", None)]:
        archive = next(archives.glob(pattern)) if pattern else rabbitmq_archive
        digest = hashlib.sha256(archive.read_bytes()).hexdigest()
        options += [f"-DTARRY_{name}_URL={archive}", f"-DTARRY_{name}_SHA256={digest}"]
    return subprocess.run(["cmake", "--toolchain", toolchain, "-B", build, *options],
                          cwd=source or root, capture_output=True, text=True)


def compile_in(build, *options):
    """At a low priority, so that it starves no test that runs beside it."""
    output_of("nice", "cmake", "--build", build, "--parallel", "2", *options)


@pytest.fixture
def rabbitmq_archive(root, tmp_path):
    with tarfile.open(tmp_path / "rabbitmq.tar", "w") as archive:
        archive.add(root / "build/downloads/sources/rabbitmq", "rabbitmq-c")
    return tmp_path / "rabbitmq.tar"


@pytest.mark.needs("beaglebone-black", "packaging")
def test_a_vendors_toolchain_builds_and_installs_offline(root, tmp_path, rabbitmq_archive, backend,
                                                         make_device):
    (tmp_path / "vendor.cmake").write_text(
        "set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_C_COMPILER arm-linux-gnueabihf-gcc)\n")
    result = configure_from_archives(root, tmp_path / "build", tmp_path / "vendor.cmake",
                                     rabbitmq_archive)
    assert result.returncode == 0, result.stderr
    compile_in(tmp_path / "build")
    output_of("cmake", "--install", tmp_path / "build", "--prefix", tmp_path / "prefix")
    assert_does_the_main_job(backend, make_device(
        ["qemu-arm", "-L", "/usr/arm-linux-gnueabihf", tmp_path / "prefix/bin/tarry"]))
    (tmp_path / "prefix/etc/tarry/tarry.conf").write_text("the device's own")
    output_of("cmake", "--install", tmp_path / "build", "--prefix", tmp_path / "prefix")
    assert (tmp_path / "prefix/etc/tarry/tarry.conf").read_text() == "the device's own"


@pytest.mark.slow
def test_features_can_be_added_to_the_minimal_build(
        root, tmp_path, rabbitmq_archive, backend, make_device, make_proxy):
    # This machine's own C library will do, and saves compiling musl.
    (tmp_path / "native.cmake").touch()
    result = configure_from_archives(root, tmp_path / "build", tmp_path / "native.cmake",
                                     rabbitmq_archive, "-DTARRY_WERROR=ON",
                                     f"-DTARRY_STATE_DIR={tmp_path}/flash", "-DTARRY_MINIMAL=ON",
                                     "-DTARRY_WITH_SETUP=ON", "-DTARRY_WITH_TLS_1_2=ON")
    assert result.returncode == 0, result.stderr
    compile_in(tmp_path / "build", "--target", "tarry")
    device = make_device([tmp_path / "build/tarry"])
    assert_does_the_main_job(backend, device)
    old_server = make_proxy(backend.broker.port, server_context(
        issue(tmp_path, "leaf", backend.broker.ca, hosts=LOOPBACK), ssl.TLSVersion.TLSv1_2))
    backend.adopt(device, port=old_server.port).succeed("setup")
    assert set(old_server.handshakes) == {"TLSv1.2"}
    assert "--prune: this build of tarry leaves" in device.fail(64, "setup", "--prune")
    assert "this build of tarry leaves the command check out" in device.fail(64, "check")

    for name in ["tarry.service", "tarry.sysusers", "tarry.conf", "S90tarry"]:
        text = (tmp_path / "build" / name).read_text()
        assert f"{tmp_path}/flash" in text and "/var/lib/tarry" not in text
    # Other users have a state folder below their home.
    if os.geteuid() == 0:
        device.stop()
        device.configure("agent", state_dir=None)
        device.start()
        assert (tmp_path / "flash/spool").is_dir()


@pytest.mark.needs("beaglebone-black", "packaging")
def test_a_plain_cmake_in_a_clone_installs_a_tarry_that_works_without_it(
        root, tmp_path, rabbitmq_archive, backend, make_device):
    clone = clone_by_url(root, tmp_path)
    result = configure_from_archives(root, "build/mine", "toolchains/armv7.cmake", rabbitmq_archive,
                                     "-DCMAKE_INSTALL_PREFIX=/usr", source=clone)
    assert result.returncode == 0, result.stderr
    compile_in(clone / "build/mine")
    output_of("cmake", "--install", clone / "build/mine",
              env={**os.environ, "DESTDIR": tmp_path / "rootfs"})
    shutil.rmtree(clone)
    assert_does_the_main_job(backend, make_device(
        [*setting("beaglebone-black", "emulator"), tmp_path / "rootfs/usr/bin/tarry"]))


@pytest.mark.needs("system")
def test_a_distributions_build_links_its_mbed_tls_and_zlib(root):
    binary = root / "build/system/tarry"
    needed = re.findall(r"NEEDED.*\[lib(\w+)", output_of("readelf", "--dynamic", binary))
    assert sorted(needed) == ["c", "mbedcrypto", "mbedtls", "mbedx509", "z"]
    symbols = output_of("nm", "--defined-only", binary)
    assert re.findall(r" (mbedtls_ssl_\w+|psa_\w+|deflate|crc32)\n", symbols) == []
    bill = json.loads((root / "build/system/tarry.spdx.json").read_text())
    assert [entry["name"] for entry in bill["packages"]] == ["tarry", "rabbitmq-c"]


@pytest.mark.slow
def test_a_rabbitmq_c_without_its_security_fixes_is_refused(root, tmp_path):
    unpatched = next((root / "build/downloads/sources/archives").glob("librabbitmq_*.orig.tar.gz"))
    result = configure_from_archives(root, tmp_path / "build", "toolchains/host.cmake", unpatched)
    assert result.returncode != 0 and "CVE-2026-59986" in result.stderr
