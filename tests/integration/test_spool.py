import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tracing import strace
from waiting import wait_until


def test_the_backlog_survives_restarts_and_keeps_its_order(device, link, telemetry):
    link.refuse()
    sent = [device.send("before any agent")]
    device.start()
    sent += device.send_lines(range(3000))
    device.kill()
    sent += device.send_lines(range(100))
    assert device.status()["pending"] == 3101
    device.start()
    sent.append(device.send("last"))
    device.stop()
    link.listen()
    device.start()
    telemetry.wait(len(sent))
    assert telemetry.ids == sent
    assert [arrival.headers["tarry-seq"] for arrival in telemetry.arrivals] == [*range(1, 3103)]
    assert device.wait_for(pending=0)["confirmed"] == 3102


def test_publishes_are_pipelined_and_leave_only_on_a_confirm(device, link, telemetry):
    device.connect()
    link.passes_down = False
    sent = device.send_lines(range(200))
    telemetry.wait(200)
    assert device.status()["pending"] == 200
    link.cut()
    link.passes_down = True
    device.wait_for(pending=0)
    telemetry.wait(400)
    assert telemetry.ids == sent + sent


def test_confirmed_messages_are_not_sent_again_after_a_restart(device, telemetry):
    device.connect()
    sent = device.send_lines(range(50))
    device.wait_for(pending=0)
    device.stop()
    device.connect()
    sent.append(device.send("after"))
    telemetry.wait(51)
    assert telemetry.ids == sent


def test_a_nacked_message_is_sent_again(backend, device):
    queue = backend.bind(f"{device.id}.#", **{"x-max-length": 1, "x-overflow": "reject-publish"})
    device.connect()
    sent = device.send_lines(range(3))
    device.wait_for_log("a queue has rejected a message")
    device.wait_for(pending=2, retrying=2)
    backend.consume(queue).wait_for_ids(sent)
    device.wait_for(pending=0)


def test_send_answers_after_the_sync_and_many_share_one(offline):
    trace = offline.folder / "trace"
    offline.start(strace(offline, "-D", "-y", "-e", "pwritev,fdatasync,sendto"))
    assert len(offline.send_lines(range(5000))) == 5000
    offline.stop()
    wait_until(lambda: "exited" in offline.read("trace"), "the trace")
    unsynced, syncs, answers = False, 0, 0
    for call in trace.read_text().splitlines():
        if ".log>" in call:
            unsynced = call.startswith("pwritev")
            syncs += not unsynced
        elif '"ok ' in call:
            assert not unsynced
            answers += 1
    assert 0 < answers and 0 < syncs < 100


def test_many_senders_at_once(device, telemetry):
    device.connect()
    with ThreadPoolExecutor(50) as pool:
        batches = list(pool.map(lambda _: device.send_lines(range(20)), range(50)))
    sent = [each for batch in batches for each in batch]
    telemetry.wait_for_ids(sent)
    assert len(set(sent)) == 1000


@pytest.mark.parametrize("agent", ["up", "down"])
def test_bodies_of_any_size_are_untouched(device, telemetry, agent):
    if agent == "up":
        device.connect()
    bodies = [random.Random(size).randbytes(size) for size in (0, 1, 8184, 8185, 1 << 20)]
    for body in bodies:
        device.send(stdin=body)
    if agent == "down":
        device.start()
    assert [arrival.body for arrival in telemetry.wait(len(bodies))] == bodies


@pytest.mark.parametrize("text, bodies", [
    (b"a\nb\n", [b"a", b"b"]),
    (b"a\nb", [b"a", b"b"]),
    (b"\xef\xbb\xbfa\r\nb\r\n", [b"a", b"b"]),
    (b" a \n\n\xff\x00\n", [b" a ", b"", b"\xff\x00"]),
])
def test_lines_as_people_save_them(device, telemetry, text, bodies):
    device.connect()
    sent = device.send("--lines", stdin=text).split()
    assert [(arrival.id, arrival.body) for arrival in telemetry.wait(len(bodies))] == [
        *zip(sent, bodies, strict=True)]


def test_lines_are_accepted_as_they_come(offline):
    offline.start()
    sender = offline.spawn("send", "--lines", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                           bufsize=0)
    for count, event in enumerate([offline.stop, offline.start, offline.kill, offline.start], 1):
        sender.stdin.write(b"reading\n")
        assert len(sender.stdout.readline()) == 21
        event()
        assert offline.status()["pending"] == count
    sender.stdin.close()
    assert sender.wait(60) == 0


def test_a_bad_line_stops_there_and_is_named(offline):
    offline.configure("spool", max_message="10")
    offline.start()
    result = offline.run("send", "--lines", stdin=b"one\ntwo\nfar too long for it\nfour\n")
    assert (result.returncode, len(result.stdout.split())) == (65, 2)
    assert "line 3" in result.stderr and "max_message" in result.stderr
    assert offline.status()["pending"] == 2


def test_send_reads_no_secret(offline):
    offline.configure("broker", url="amqps://user@localhost", password_file="gone", ca_file="gone",
                      cert_file="gone", key_file="gone")
    offline.send("accepted")
    assert offline.status()["pending"] == 1


def test_status_with_the_agent_down(offline):
    offline.send("waits")
    result = offline.run("status")
    assert result.returncode == 69 and "not running" in result.stderr
    assert "1 pending" in result.stdout
    assert (offline.status()["running"], offline.status()["connected"]) == (False, False)


def test_the_local_protocol_by_hand(device, telemetry):
    device.connect()
    with device.open_socket() as client, client.makefile("rb") as answers:
        client.sendall(b"tarry/1 send delay=50 id=a%%20b key=%s.x header=n=1 size=3\nx\nytarry/1 "
                       b"status\n" % device.id.encode())
        assert answers.readline() == b"ok a b\n"
        assert answers.read(int(answers.readline().removeprefix(b"ok "))).startswith(b'{"running"')
        client.sendall(b"tarry/1 send colour=red size=0\n")
        assert answers.read() == b"error 76 unknown field 'colour'\n"
    [arrival] = telemetry.wait(1)
    assert (arrival.id, arrival.body, arrival.headers["n"]) == ("a b", b"x\ny", "1")


def test_lines_stop_at_the_first_refusal_although_later_ones_are_ready(device, link, telemetry):
    """The sender puts a group together while the agent stores the one before."""
    device.configure("spool", max_size="1M")
    link.refuse()
    device.start()
    (device.folder / "lines").write_text("".join(f"{number:0100}\n" for number in range(20000)))
    sender = device.spawn("send", "--lines", stdin=open(device.folder / "lines"),
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    output, complaint = sender.communicate()
    ids = output.split()
    assert sender.returncode == 75 and f"stopped at line {len(ids) + 1}:" in complaint
    assert device.status()["pending"] == len(ids) > 1000
    link.listen()
    assert [(each.id, int(each.body)) for each in telemetry.wait(len(ids))] == list(
        zip(ids, range(len(ids))))
