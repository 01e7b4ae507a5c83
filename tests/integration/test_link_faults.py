import shutil
import socket
import time

import pytest

from certificates import issue
from proxy import server_context
from waiting import PROMPT_S, wait_until


def assert_rides_out(device, telemetry, mend):
    """Intake answers and SIGTERM works during the fault, and all arrives after it."""
    sent = [device.assert_answers()]
    device.stop(PROMPT_S)
    device.start()
    sent.append(device.assert_answers())
    mend()
    telemetry.wait_for_ids(sent)
    device.wait_for(pending=0)


def test_refused_connections_take_one_log_line(device, link, telemetry):
    link.refuse()
    device.start()
    time.sleep(4)
    assert device.log.count("Connection refused") == 1
    assert "Connection refused" in device.status()["last_error"]
    assert_rides_out(device, telemetry, link.listen)


def test_a_stalled_handshake(device, link, telemetry):
    link.silence()
    device.start()
    wait_until(lambda: link.accepted_at, "a connection")
    assert_rides_out(device, telemetry, lambda: link.silence(False))


def test_a_handshake_that_never_ends_gives_way_to_the_next_url(backend, device):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        stalled = backend.url(port=mute.getsockname()[1])
        device.configure("broker", url=f"{stalled} {backend.url()}")
        device.connect()
    assert "the TLS handshake has timed out" in device.log


def test_a_silent_link_is_noticed_by_its_heartbeats(device, link, telemetry):
    device.configure("broker", heartbeat="2s")
    device.connect()
    link.silence()
    sent = device.assert_answers()
    device.wait_for_log("nothing has come for two heartbeats of 2s")
    assert (device.status()["connected"], device.status()["pending"]) == (False, 1)
    link.silence(False)
    telemetry.wait_for_ids([sent])


def test_a_silent_link_with_full_buffers_does_not_hang_the_close(device, link, telemetry):
    device.connect()
    link.silence()
    sent = [device.send(stdin=bytes(1 << 20)) for _ in range(12)]
    assert_rides_out(device, telemetry, lambda: link.silence(False))
    telemetry.wait_for_ids(sent)


def resolver_settings(name_server):
    return f"nameserver {name_server.address}\noptions timeout:5 attempts:1\n"


def test_a_name_server_that_never_answers(backend, device, telemetry, mounts, name_server):
    (device.folder / "resolv.conf").write_text(resolver_settings(name_server))
    mounts.run("mount", "--bind", device.folder / "resolv.conf", "/etc/resolv.conf")
    device.tarry = [*mounts.wrapper, *device.tarry]
    backend.adopt(device, scheme="amqp", host="broker.test").start()
    wait_until(lambda: name_server.question_count, "a question")

    def mend():
        device.wait_for_log("DNS lookup failed: no name server answers")
        name_server.answers = True
    assert_rides_out(device, telemetry, mend)


@pytest.mark.once
def test_a_name_resolves_on_a_root_with_nothing_else_in_it(root, backend, device, telemetry,
                                                           make_proxy, mounts, name_server):
    name_server.answers = True
    leaf = issue(device.folder, "leaf", backend.broker.ca, hosts=["broker.test"])
    proxy = make_proxy(backend.broker.port, server_context(leaf))
    (device.folder / "etc").mkdir()
    (device.folder / "etc/resolv.conf").write_text(resolver_settings(name_server))
    shutil.copy(root / "build/host/tarry", device.folder)
    shutil.copy(backend.broker.ca.cert_file, device.folder)
    device.configure("broker", url=backend.url(host="broker.test", port=proxy.port),
                     ca_file="ca.crt")
    device.tarry = ["unshare", "-r", f"--root={device.folder}", "/tarry", "-c", "/tarry.conf"]
    device.connect()
    assert device.send("-d", "10ms", "no libc, /proc or /dev") == telemetry.wait(1)[0].id


def test_a_fleet_backs_off_with_jitter_from_a_broker_that_logs_in_and_drops(backend, make_device,
                                                                            make_proxy):
    fleet = [(make_device(), make_proxy(backend.broker.tls_port)) for _ in range(5)]
    cut_at = {link: [] for _, link in fleet}
    for device, link in fleet:
        backend.adopt(device, port=link.port).configure("publish", scheme="queues")
        device.start()

    def drop_whoever_is_connected():
        for device, link in fleet:
            if device.log.count("connected to") > len(cut_at[link]):
                cut_at[link].append(time.monotonic())
                link.cut()
        return all(len(link.accepted_at) >= 5 for _, link in fleet)
    wait_until(drop_whoever_is_connected, "five connections each")

    pauses = [[dial - cut for cut, dial in zip(cut_at[link], link.accepted_at[1:5])]
              for _, link in fleet]
    for pauses_s in pauses:
        assert all(pause_s >= least_s for pause_s, least_s in zip(pauses_s, [0.5, 1, 2, 4]))
    # Without jitter, all 20 would be their ceilings of 1, 2, 4 and 8 s, or more.
    assert any(pause_s < 0.9 * 2**turn for each in pauses for turn, pause_s in enumerate(each))


def test_sighup_picks_up_a_renewed_certificate(backend, device, telemetry):
    backend.add_user(device.id)
    client = issue(device.folder, device.id, backend.broker.ca, valid_days=(-9, -1))
    backend.adopt(device, login="").configure("broker", cert_file=client.cert_file,
                                              key_file=client.key_file)
    device.start()
    sent = device.send("waits for the renewal")
    device.wait_for_log("the client certificate has expired")
    issue(device.folder, device.id, backend.broker.ca)
    device.reload()
    assert telemetry.wait(1)[0].id == sent


@pytest.mark.parametrize("section, keys, cause", [
    ("broker", {"hartbeat": "5s"}, "unknown key 'hartbeat'"),
    ("broker", {"ca_file": "missing"}, "cannot read ca_file"),
    ("agent", {"state_dir": "elsewhere"}, "takes a restart"),
])
def test_a_bad_new_configuration_leaves_the_old_one_running(device, link, telemetry, section, keys,
                                                            cause):
    device.connect()
    device.configure(section, **keys)
    device.reload()
    device.wait_for_log(f"the old configuration stays: .*{cause}")
    assert device.assert_answers() == telemetry.wait(1)[0].id
    assert len(link.accepted_at) == 1


def test_reloads_in_the_middle_of_a_drain_lose_nothing(device, telemetry):
    sent = device.send_lines(range(3000))
    device.start()
    for count in range(1, 4):
        telemetry.wait(500 * count)
        device.reload()
        device.wait_for_log("reloaded", count)
    telemetry.wait_for_ids(sent)


@pytest.mark.slow
def test_a_broker_that_sends_only_heartbeats_is_left(backend, device, telemetry, make_proxy):
    link = make_proxy(backend.broker.port)
    device.configure("broker", heartbeat="2s",
                     url=f"{backend.url(scheme='amqp', port=link.port)} {backend.url()}")
    device.connect()
    link.rewrite_down = lambda _: b"\x08\0\0\0\0\0\0\xce"
    device.send("x")
    assert "confirms nothing" in device.wait_for(pending=0)["last_error"]
