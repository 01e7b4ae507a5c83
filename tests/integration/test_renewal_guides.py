"""Follows docs/remote-changes.md and docs/renewing-secrets.md, in a fleet with least privilege."""

import re
import shutil

import pytest
from cryptography import x509

from backend import Backend
from builds import output_of
from certificates import issue
from guides import blocks, run_block
from manager import Manager, health_reports
from waiting import wait_until

FOLDERS = "[agent]\nstate_dir = state\nsocket = tarry.sock\nclock = trusted\n"


class Fleet:
    """The pages' pump-7 is the first of `pumps`."""

    def __init__(self, backend, make_device, count):
        self.backend, self.broker = backend, backend.broker
        self.pumps = [make_device() for _ in range(count)]
        self.office = make_device()
        self.replacements = {
            "pump-7": self.pumps[0].id, "-p plant": f"-p {backend.vhost}",
            "broker.example/plant": f"localhost:{self.broker.tls_port}/{backend.vhost}",
            "broker.example": "localhost", "--wait 15m": "--wait 50s",
            "cp broker.crt broker.key /etc/rabbitmq/":
                f"cp broker.crt {self.broker.folder}/server.crt; "
                f"cp broker.key {self.broker.folder}/server.key",
        }
        [self.device_conf] = self.blocks("remote-changes.md", "Allow it", "ini")
        _, office_conf = self.blocks("office.md", "Prepare", "ini")
        self.prepare_broker()
        self.office.config.write_text(office_conf)
        (self.office.folder / "office.password").write_text("secret\n")
        shutil.copy(self.broker.ca.cert_file, self.office.folder / "ca.crt")
        for pump in self.pumps:
            self.configure(pump, f"url = {backend.url(f'{pump.id}:secret@')}")

    def blocks(self, page, heading, language="sh"):
        return blocks(page, language, heading, self.replacements)

    def run(self, block):
        return run_block(block, self.office, self.broker)

    def configure(self, pump, login):
        pump.config.write_text(f"{self.device_conf}{FOLDERS}id = {pump.id}\n[broker]\n{login}\n"
                               f"declare = no\nca_file = {self.broker.ca.cert_file}\n")

    def prepare_broker(self):
        office = self.office
        office.config.write_text(f"{self.device_conf}[broker]\nurl = {self.backend.url()}\n"
                                 f"ca_file = {self.broker.ca.cert_file}\n")
        (office.folder / "devices").write_text("\n".join(pump.id for pump in self.pumps))
        for user in ["office", *(pump.id for pump in self.pumps)]:
            self.broker.api("PUT", "users", user, password="secret", tags="")
        setup = ["setup", "--devices", office.folder / "devices"]
        self.backend.import_definitions(office.succeed(*setup, "--print", "--operator", "office"))


@pytest.fixture
def fleet(bare_backend, make_device):
    return Fleet(bare_backend, make_device, 2)


def pushed(pump, part):
    return pump.status()["pushed"][part]


def assert_sends(backend, pump):
    subscription = backend.subscribe(pump.id)
    subscription.wait_for_ids([pump.send("-k", pump.id, "a reading")])


def test_settings_are_pushed_and_reset_and_a_password_changes_while_the_link_is_down(fleet):
    first, second = fleet.pumps
    readings = fleet.backend.subscribe(f"{first.id}.#")
    for pump in fleet.pumps:
        pump.connect()
    to_one, to_group, reset = fleet.blocks("remote-changes.md", "Push settings")
    assert fleet.run(to_one) == f"fast-1\n{first.id}: applied\n"
    wait_until(lambda: [each.key for each in readings.arrivals].count(f"{first.id}.load") > 2,
               "faster readings")
    assert fleet.run(to_group).count(": applied\n") == 2
    fleet.run(reset)
    assert pushed(first, "settings") is None and pushed(second, "settings")

    give_spare, change, close = fleet.blocks("renewing-secrets.md", "A new password")
    push_id = fleet.run(give_spare).split()[0]
    first.kill()
    fleet.run(change)
    first.connect()
    wait_until(lambda: pushed(first, "password") == push_id, "the new password")
    first.wait_for(connected=True)
    refusals = first.log.count("ACCESS_REFUSED - Login")
    fleet.run(close)
    first.wait_for_log("new password")
    assert_sends(fleet.backend, first)
    first.stop()
    first.connect()
    wait_until(lambda: health_reports(readings)[-1]["pushed"]["password"] == push_id, "health")
    assert first.log.count("ACCESS_REFUSED - Login") == refusals == 1


@pytest.mark.slow
def test_a_ca_is_replaced_under_a_running_fleet(make_broker, make_device):
    broker = make_broker()
    broker.start()
    fleet = Fleet(Backend(broker), make_device, 3)
    *running, late = fleet.pumps
    for pump in running:
        pump.connect()
    make, push_both, switch, push_new = fleet.blocks("renewing-secrets.md", "A new CA")
    fleet.run(make)
    assert fleet.run(push_both).count(": applied\n") == 2
    late.start()
    wait_until(lambda: pushed(late, "ca") == "both-cas", "the late device")
    fleet.run(switch)
    assert fleet.run(push_new).count(": applied\n") == 3

    new_ca = x509.load_pem_x509_certificate((fleet.office.folder / "ca-2.crt").read_bytes())
    for pump in fleet.pumps:
        assert_sends(fleet.backend, pump)
        assert "not trusted" not in pump.log
        assert str(new_ca.not_valid_after.year) in pump.succeed("status")
    fleet.backend.unsubscribe()


def test_a_certificate_is_renewed_with_a_key_that_stays_on_the_device(fleet):
    pump, ca = fleet.pumps[0], fleet.broker.ca
    old = issue(pump.folder, pump.id, ca, valid_days=(-1, 10))
    fleet.configure(pump, f"url = {fleet.backend.url('')}\n"
                          f"cert_file = {old.cert_file}\nkey_file = {old.key_file}")
    shutil.copy(ca.key_file, fleet.office.folder / "ca.key")
    pump.connect()
    assert pump.status()["certificates"]["client"]["ending"]

    keys = {old.key.public_key().public_numbers()}
    for _ in range(2):
        assert ": applied" in fleet.run(*fleet.blocks("renewing-secrets.md", "A new certificate"))
        renewed = (fleet.office.folder / f"{pump.id}.crt").read_bytes()
        keys.add(x509.load_pem_x509_certificate(renewed).public_key().public_numbers())
    assert len(keys) == 3 and len(list((pump.state / "settings").glob("key-*"))) == 1
    pump.stop()
    old.key_file.unlink()
    pump.connect()
    assert_sends(fleet.backend, pump)
    assert not pump.status()["certificates"]["client"]["ending"]


def test_a_request_keeps_its_subject_and_its_key_until_a_certificate_comes(backend, managed,
                                                                           make_device):
    manager, folder, ca = Manager(backend, make_device()), managed.folder, backend.broker.ca
    backend.add_user(managed.id)

    def sign(request, *options):
        return output_of("openssl", "x509", "-req", "-CA", ca.cert_file, "-CAkey", ca.key_file,
                         *options, input=request)

    first = output_of("openssl", "req", "-new", "-newkey", "rsa:2048", "-noenc", "-utf8", "-keyout",
                      folder / "key", "-subj", f"/C=DE/O=Müller, Sohn \\+ Co/CN={managed.id}")
    (folder / "cert").write_text(sign(first))
    backend.adopt(managed, login="").configure("broker", cert_file="cert", key_file="key")
    managed.configure("agent", id=None, trial="3s")
    managed.connect()
    texts = [manager.shell.succeed("csr", "-k", managed.id) for _ in range(2)]
    old, *new = [x509.load_pem_x509_csr(text.encode()) for text in [first, *texts]]
    assert all(each.is_signature_valid and each.subject == old.subject for each in new)
    assert new[0].public_key().public_numbers() == new[1].public_key().public_numbers()

    other_ca = issue(folder, "other", is_ca=True)
    for certificate, answer in [
        (sign(texts[0], "-days", "-1"), "refused: .*has expired"),
        (sign(texts[0], "-subj", "/CN=other"), "refused: the device's id would change"),
        (issue(folder, managed.id, ca).cert_file, "refused: .*neither for the key in use"),
        (sign(texts[0], "-CA", other_ca.cert_file, "-CAkey", other_ca.key_file), "rolled-back"),
    ]:
        assert re.match(answer, manager.push(managed.id, cert=certificate))
    managed.configure("agent", trial="40s")
    managed.succeed("reload")
    for request in [first, texts[0]]:
        assert manager.push(managed.id, cert=sign(request)) == "applied"


def test_a_device_moves_from_a_password_to_a_certificate(backend, managed, manager):
    ca = backend.broker.ca
    backend.add_user(managed.id)
    (managed.folder / "password").write_text("secret")
    backend.adopt(managed, login=f"{managed.id}@").configure("broker", password_file="password")
    managed.connect()
    certificate = output_of("openssl", "x509", "-req", "-CA", ca.cert_file, "-CAkey", ca.key_file,
                            input=manager.shell.succeed("csr", "-k", managed.id))
    [settings] = blocks("renewing-secrets.md", "ini", "Another login",
                        {"amqps://broker.example/plant": backend.url("")})
    assert manager.push(managed.id, "--reset", settings=settings, cert=certificate) == "applied"
    backend.add_user(managed.id, "another")
    managed.stop()
    managed.connect()
    assert "needs a user in each" in manager.push(managed.id, password_file="secret")
