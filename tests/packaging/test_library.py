"""The ways in for programs, as the examples show them."""

import ctypes
import os
import subprocess
import sys

import pytest

from broker import free_port
from builds import output_of
from waiting import wait_until

pytestmark = pytest.mark.once


def install(root, family, prefix):
    output_of("cmake", "--install", root / "build" / family, "--prefix", prefix)
    return prefix


def assert_sends_a_reading(device, telemetry, *program):
    environment = {**os.environ, "TARRY_SOCKET": str(device.socket)}
    assert subprocess.run([*program, "key", "1"], env=environment, capture_output=True).returncode
    device.start()
    output_of(*program, f"{device.id}.a b%", "71.5", env=environment)
    [arrival] = telemetry.wait(1)
    assert (arrival.key, arrival.body) == (f"{device.id}.a b%", b"71.5")
    assert arrival.at_ms >= arrival.headers["tarry-accepted"] + 2000


def test_c_with_cmake(root, tmp_path, device, telemetry):
    output_of("cmake", "-S", root / "examples/c", "-B", tmp_path / "build",
              f"-DCMAKE_PREFIX_PATH={install(root, 'host', tmp_path / 'prefix')}")
    output_of("cmake", "--build", tmp_path / "build")
    assert_sends_a_reading(device, telemetry, tmp_path / "build/reading")


@pytest.mark.needs("beaglebone-black", "packaging")
def test_c_for_arm_with_pkg_config(root, tmp_path, device, telemetry):
    folder = next(install(root, "armv7", tmp_path).rglob("pkgconfig"))
    flags = output_of("pkg-config", "--cflags", "--libs", folder / "tarry.pc").split()
    output_of("arm-linux-gnueabihf-gcc", "-static", "-std=c99", "-Wall", "-Werror", "-pedantic",
              root / "examples/c/reading.c", *flags, "-o", tmp_path / "reading")
    assert_sends_a_reading(device, telemetry, "qemu-arm", tmp_path / "reading")


def test_python(root, device, telemetry):
    assert_sends_a_reading(device, telemetry, sys.executable, root / "examples/python/reading.py")


class Message(ctypes.Structure):
    _fields_ = [("body", ctypes.c_char_p), ("size", ctypes.c_size_t),
                *((name, ctypes.c_char_p) for name in ["key", "id", "type", "content_type"]),
                ("headers", ctypes.POINTER(ctypes.c_char_p)),
                *((name, ctypes.c_int64) for name in ["delay_ms", "at_ms", "expire_ms"]),
                *((name, ctypes.c_int) for name in ["priority", "is_command", "is_held"]),
                ("socket", ctypes.c_char_p)]


def test_every_field_arrives_and_every_refusal_is_named(root, tmp_path, device, telemetry):
    output_of("gcc", "-shared", "-Wl,--whole-archive", root / "build/host/libtarry.a",
              "-Wl,--no-whole-archive", "-o", tmp_path / "tarry.so")
    library = ctypes.CDLL(tmp_path / "tarry.so")

    def send(body=b"", **fields):
        answer = ctypes.create_string_buffer(400)
        message = Message(body, len(body), socket=bytes(device.socket), **fields)
        return library.tarry_send_message(ctypes.byref(message), answer), answer.value.decode()

    assert send() == (69, "no agent listens on the socket")
    device.start()
    assert send(b"x" * (8 << 20)) == (65, "the message is larger than max_message, which is 1M")
    assert send(key=b"a\nsize=0")[0] == send(delay_ms=-1)[0] == 64
    body = bytes(range(256)) * 4096
    assert send(body, id=b"mine", type=b"frame", content_type=b"image/raw", expire_ms=60_000,
                priority=1, headers=(ctypes.c_char_p * 2)(b"note=" + b"a b\n" * 200)) == (0, "mine")
    [arrival] = telemetry.wait(1)
    assert (arrival.id, arrival.body, arrival.headers["note"]) == ("mine", body, "a b\n" * 200)
    assert (arrival.properties.type, arrival.properties.content_type) == ("frame", "image/raw")
    assert arrival.headers["tarry-deadline"] == arrival.headers["tarry-due"] + 60_000

    reading = Message(b"71.5", 4, socket=bytes(device.socket))
    for batch_ms, code in [(-1, 64), (500, 0), (500, 0)]:
        assert library.tarry_send_batched(ctypes.byref(reading), ctypes.c_int64(batch_ms),
                                          None) == code
    wait_until(lambda: b"".join(each.body for each in telemetry.arrivals[1:]) == b"71.5\n" * 2,
               "the batch")


def test_mqtt(request, root, device, telemetry):
    port = str(free_port())
    environment = {**device.environment, "PATH": f"{device.tarry[0].parent}:{os.environ['PATH']}"}
    server = subprocess.Popen(["mosquitto", "-p", port])
    request.addfinalizer(server.kill)
    publish = ["mosquitto_pub", "-p", port, "--qos", "1", "--retain", "-t", "boiler", "-m", "71.5"]
    wait_until(lambda: subprocess.run(publish).returncode == 0, "mosquitto")
    device.start()
    sent = output_of(root / "examples/mqtt.sh", f"{device.id}.mqtt", "-p", port, "-t", "boiler",
                     "-C", "1", env=environment)
    assert [(each.id, each.body) for each in telemetry.wait(1)] == [(sent.strip(), b"71.5")]
