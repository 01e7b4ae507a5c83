import os
from pathlib import Path

import pytest

from backend import Backend
from board_site import Site
from builds import RELEASES, TEST_BUILD
from debian_site import DebianSite
from device import Device
from light_broker import LightBroker
from manager import USER, Manager
from mounts import Mounts
from name_server import NameServer
from office import Office
from operating import Operator
from proxy import Proxy, server_context
from slow_link import SlowLink

pytest_plugins = ["needs", "scheduling"]


@pytest.fixture(scope="session")
def root(pytestconfig):
    return pytestconfig.rootpath


@pytest.fixture(scope="session")
def tarry(root):
    return [root / "build" / TEST_BUILD / "tarry"]


@pytest.fixture(scope="session")
def sbin():
    """scripts/test sets it."""
    return Path(os.environ["TEST_RABBITMQ"])


@pytest.fixture(scope="session")
def broker(sbin, tmp_path_factory):
    node = LightBroker(tmp_path_factory.mktemp("broker"), sbin)
    try:
        node.start()
        yield node
    finally:
        node.close()


@pytest.fixture
def make_broker(request, sbin, tmp_path_factory):
    """For a test that needs other settings, or harms its broker."""
    def make(settings="", peer=None):
        node = LightBroker(tmp_path_factory.mktemp("broker"), sbin, settings, peer)
        request.addfinalizer(node.close)
        return node
    return make


@pytest.fixture(scope="session")
def shared_backend(broker, tarry):
    backend = Backend(broker)
    administrator = backend.adopt(Device(tarry))
    administrator.succeed("setup")
    administrator.close()
    return backend


@pytest.fixture
def backend(shared_backend):
    """A virtual host that has its ladders already. Tests keep apart by their devices' ids, so one
    that changes a ladder, as a released agent does, or counts queues, needs `bare_backend`."""
    yield shared_backend
    shared_backend.unsubscribe()


@pytest.fixture
def bare_backend(broker):
    """A virtual host with nothing in it."""
    backend = Backend(broker)
    yield backend
    backend.close()


@pytest.fixture
def device_build():
    """The build that a test's devices run. `with_system_libraries_too` gives it another value."""
    return TEST_BUILD


@pytest.fixture
def make_device(request, root, device_build):
    def make(command=[root / "build" / device_build / "tarry"]):
        device = Device(command)
        request.addfinalizer(device.close)
        return device
    return make


@pytest.fixture
def offline(make_device):
    """A device whose broker is never there."""
    return make_device()


@pytest.fixture
def device(backend, make_device):
    return backend.adopt(make_device())


@pytest.fixture
def pioneer(bare_backend, make_device):
    """The first device in its virtual host."""
    return bare_backend.adopt(make_device())


@pytest.fixture
def telemetry(backend, device):
    return backend.subscribe(f"{device.id}.#")


@pytest.fixture
def office(backend, device):
    return Office(backend, device.id)


@pytest.fixture
def manager(backend, make_device):
    return Manager(backend, make_device())


@pytest.fixture
def operator(backend, make_device):
    return Operator(backend, make_device())


@pytest.fixture
def managed(device):
    """`device`, which takes pushes from `manager`. It is not started yet."""
    device.configure("agent", managed_by=USER, trial="40s")
    return device


@pytest.fixture
def set_clock(device):
    """Gives the device a fake wall clock."""
    def set_to(offset_s=0, synchronised=True, kernel_state=None):
        usual_state = "0 1000 1000 0" if synchronised else "64 16000000 16000000 0"
        (device.folder / "new").write_text(f"{offset_s} {kernel_state or usual_state}")
        (device.folder / "new").replace(device.folder / "clock")
    device.tarry = [*device.tarry[:-1], f"{device.tarry[-1]}-fake-clock"]
    device.environment["FAKE_CLOCK"] = str(device.folder / "clock")
    device.configure("agent", clock="auto")
    set_to()
    return set_to


@pytest.fixture
def make_proxy(request):
    def make(target_port, tls=None, **options):
        proxy = Proxy(target_port, tls, **options)
        request.addfinalizer(proxy.refuse)
        return proxy
    return make


@pytest.fixture
def link(backend, device, make_proxy):
    """Stands between `device` and the broker's TLS port."""
    proxy = make_proxy(backend.broker.tls_port)
    backend.adopt(device, port=proxy.port)
    return proxy


@pytest.fixture
def make_slow_link(request):
    """2 KB/s with a round trip of 600 ms, as a poor cellular link has."""
    def make(target_port):
        link = SlowLink(target_port, round_trip_s=0.6, bytes_per_s=2000)
        request.addfinalizer(link.close)
        return link
    return make


@pytest.fixture
def serve(backend, device, make_proxy):
    """Puts OpenSSL with any certificate in front of the broker."""
    def start(identity, version=None, host="localhost", **options):
        proxy = make_proxy(backend.broker.port, server_context(identity, version, **options))
        device.configure("broker", url=backend.url(host=host, port=proxy.port))
        return proxy
    return start


@pytest.fixture
def mounts():
    view = Mounts()
    yield view
    view.close()


@pytest.fixture
def name_server():
    server = NameServer()
    yield server
    server.close()


@pytest.fixture
def site(root, tmp_path, backend, make_proxy):
    site = Site(root, tmp_path, backend, make_proxy)
    yield site
    site.close()


@pytest.fixture
def debian(root, tmp_path, backend, make_proxy):
    site = DebianSite(root, tmp_path, backend, make_proxy)
    yield site
    site.close()


@pytest.fixture(params=RELEASES)
def release(request, root):
    """The folder of a released version's build."""
    return root / "build" / f"release-{request.param}"
