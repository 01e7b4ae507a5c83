"""When certificates end, as status, its metrics, health messages, check and the log show it."""

import datetime
import re

import pytest
from prometheus_client import parser

from certificates import LOOPBACK, issue
from manager import health_reports
from needs import with_system_libraries_too
from waiting import wait_until

pytestmark = pytest.mark.feature("CERTIFICATE_ENDS")


def end_s(identity):
    return identity.certificate.not_valid_after.replace(tzinfo=datetime.timezone.utc).timestamp()


@with_system_libraries_too
@pytest.mark.parametrize("ending", ["client", "broker", "ca", "root"])
def test_each_end_is_shown_and_warned_of_30_days_ahead(device, serve, telemetry, tmp_path, ending):
    def days(name, usual):
        return (-1, 29 if name == ending else usual)

    root = issue(tmp_path, "root", is_ca=True, valid_days=days("root", 99))
    ca = issue(tmp_path, "ca", root, is_ca=True, valid_days=days("ca", 33))
    broker = issue(tmp_path, "broker", ca, hosts=LOOPBACK, valid_days=days("broker", 32))
    client = issue(tmp_path, "client", is_ca=True, valid_days=days("client", 31))
    ends = {"client": end_s(client), "broker": end_s(broker), "ca": min(end_s(ca), end_s(root))}
    ending = ending.replace("root", "ca")
    wanted = {name: {"ends_ms": 1000 * end, "ending": name == ending} for name, end in ends.items()}

    serve(broker)
    device.configure("broker", ca_file=root.cert_file, cert_file=client.cert_file,
                     key_file=client.key_file)
    device.configure("schedule health", every="300ms", status="yes")
    device.connect()
    wait_until(lambda: wanted in [each["certificates"] for each in health_reports(telemetry)],
               "a health message with the ends")
    metrics = {(sample.name, sample.labels.get("certificate")): sample.value
               for family in parser.text_string_to_metric_families(
                   device.succeed("status", "--prometheus")) for sample in family.samples}
    for name, end in ends.items():
        assert metrics["tarry_certificate_end_seconds", name] == end
        assert metrics["tarry_certificate_ending", name] == (name == ending)

    for text, lead in [(device.succeed("status"), "WARNING +"), (device.log, "tarry: warning: "),
                       (device.succeed("check"), "warning +certificates +")]:
        assert re.findall(rf"(?m)^{lead}the (\w+)'s certificate ends in 28d", text) == [
            ending.replace("ca", "CA")]
    device.stop()
    assert device.status()["certificates"] == wanted


def test_plain_text_has_no_ends(backend, device):
    backend.adopt(device, scheme="amqp").connect()
    assert device.status()["certificates"] == {"client": None, "broker": None, "ca": None}
    assert "certificate" not in device.succeed("status") + device.succeed("check")
