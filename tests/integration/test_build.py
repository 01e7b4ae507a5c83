import hashlib
import subprocess
import tarfile

import pytest

pytestmark = pytest.mark.once


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize("board", ["host", "beaglebone-black"])
def test_the_binary_is_static_with_no_glibc_and_no_openssl(root, board):
    binary = root / "build" / board / "tarry"
    headers = output_of("readelf", "--program-headers", "--notes", binary)
    assert "LOAD" in headers
    assert not any(word in headers for word in ["INTERP", "DYNAMIC", "NT_GNU_ABI_TAG"])
    contents = binary.read_bytes().lower()
    assert b"glibc" not in contents and b"openssl" not in contents


def test_the_arm_binary_delivers_and_runs_a_command(root, backend, make_device):
    device = make_device(["qemu-arm", "-cpu", "cortex-a8", root / "build/beaglebone-black/tarry"])
    backend.adopt(device).add_handler("default", "cat >body")
    telemetry = backend.subscribe(f"{device.id}.reading")
    device.connect()
    sent = device.send("-d", "500ms", "from ARM")
    device.send("--command", "-d", "500ms", "to ARM")
    [arrival] = telemetry.wait(1)
    assert arrival.id == sent and arrival.at_ms >= arrival.headers["tarry-due"]
    device.wait_for_commands(done=1)
    assert device.read("body") == "to ARM"


def configure_from_archives(root, build, rabbitmq_archive):
    archives = root / "build/downloads/sources/archives"
    options = []
    for name, pattern in [("MBEDTLS", "mbedtls_*.orig.tar.*[z2]"), ("MUSL", "musl_*.orig.tar.gz"),
                          ("INIH", "libinih_*.orig.tar.gz"), ("RABBITMQ", None)]:
        archive = next(archives.glob(pattern)) if pattern else rabbitmq_archive
        digest = hashlib.sha256(archive.read_bytes()).hexdigest()
        options += [f"-DTARRY_{name}_URL={archive}", f"-DTARRY_{name}_SHA256={digest}"]
    options += ["-G", "Ninja", "--toolchain", root / "toolchains/host.cmake"]
    return subprocess.run(["cmake", "-S", root, "-B", build, *options], capture_output=True,
                          text=True)


def test_fetchcontent_builds_from_archives(root, tmp_path):
    with tarfile.open(tmp_path / "rabbitmq.tar", "w") as archive:
        archive.add(root / "build/downloads/sources/rabbitmq", "rabbitmq-c")
    result = configure_from_archives(root, tmp_path / "build", tmp_path / "rabbitmq.tar")
    assert result.returncode == 0, result.stderr
    output_of("cmake", "--build", tmp_path / "build", "--parallel", "2")
    assert output_of(tmp_path / "build/tarry", "--version").startswith("tarry ")


def test_a_rabbitmq_c_without_its_security_fixes_is_refused(root, tmp_path):
    unpatched = next((root / "build/downloads/sources/archives").glob("librabbitmq_*.orig.tar.gz"))
    result = configure_from_archives(root, tmp_path / "build", unpatched)
    assert result.returncode != 0 and "CVE-2026-59986" in result.stderr
