"""The examples, with the permissions that the manual gives a back end."""

import datetime
import http.server
import json
import os
import re
import subprocess
import sys
import threading
import time

import pytest

from waiting import PATIENCE_S, wait_until


class FlakyServer(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        calls = self.server.calls
        calls.append((time.monotonic(), self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200 if len(calls) > 2 else 503)
        self.end_headers()


@pytest.fixture
def server():
    with http.server.HTTPServer(("127.0.0.1", 0), FlakyServer) as flaky:
        flaky.calls = []
        threading.Thread(target=flaky.serve_forever, daemon=True).start()
        yield flaky
        flaky.shutdown()


@pytest.fixture
def start(root, backend, device, link, server):
    manual = (root / "docs" / "fleet.md").read_text()
    patterns = re.search(r"set_permissions -p plant office \\\s+'(.*)' '(.*)' '(.*)'", manual)
    backend.add_user("office", **dict(zip(["configure", "write", "read"], patterns.groups())))
    handlers = (root / "examples" / "handlers.conf").read_text()
    (device.folder / "handlers.conf").write_text(handlers.replace("8080", str(server.server_port)))
    device.configure("agent", include="handlers.conf")
    device.connect(cwd=device.folder)
    settings = {"AMQP_URL": backend.url("office:secret@"),
                "AMQP_CA_FILE": str(backend.broker.ca.cert_file)}

    def start_example(path, *arguments, stdin=None, **environment):
        interpreter = ["php"] if path.endswith(".php") else [sys.executable, "-B"]
        process = subprocess.Popen([*interpreter, root / "examples" / path, device.id, *arguments],
                                   env={**os.environ, **settings, **environment}, stdin=stdin,
                                   stdout=subprocess.PIPE)
        device.helpers.append(process)
        return process
    return start_example


def statuses(process, code=0):
    output = process.communicate(timeout=PATIENCE_S)[0]
    assert process.returncode == code, output
    return [json.loads(line)["status"] for line in output.splitlines()]


def time_in(seconds):
    return (datetime.datetime.now().astimezone() + datetime.timedelta(seconds=seconds)).isoformat()


def test_the_python_back_end(device, start):
    assert statuses(start("python/office.py", "open-valve", "55%", "120")) == ["done"]
    assert device.read("valve.txt") == "55%"


def test_the_php_back_end(device, start):
    assert statuses(start("php/office.php", "send", "open-valve", "55%", "120")) == ["done"]
    assert statuses(start("php/office.php", "hold", "open-valve", "60%", "500")) == ["held", "done"]
    holder = start("php/office.php", "hold", "open-valve", "70%", "3600000")
    held = json.loads(holder.stdout.readline())
    holder.kill()
    holder.wait()
    assert statuses(start("php/office.php", "cancel", held["id"]))[-1] == "cancelled"
    assert device.read("valve.txt") == "60%"


@pytest.mark.parametrize("example", [["python/office.py"], ["php/office.php", "send"]])
def test_callers_get_their_own_results_and_give_up_in_time(device, start, example):
    callers = [start(*example, "open-valve", str(number), "1500") for number in range(4)]
    for number, caller in enumerate(callers):
        assert json.loads(caller.communicate(timeout=PATIENCE_S)[0])["output"] == str(number)
    device.stop()
    assert statuses(start(*example, "open-valve", "", "0", AMQP_TIMEOUT="1"), code=75) == []
    stranger = start(*example, "open-valve", "", "0",
                     AMQP_CA_FILE="/etc/ssl/certs/ca-certificates.crt")
    assert stranger.wait(PATIENCE_S) not in (0, 75)


def test_the_valve_opens_with_the_link_down(device, link, start):
    office = start("python/valve.py", time_in(4))
    wait_until(lambda: device.status()["confirmed"], "the receipt")
    link.refuse()
    assert device.wait_for_file("valve.txt") == "40%"
    link.listen()
    assert statuses(office) == ["held", "done"]


def test_the_valve_stays_shut_when_it_is_too_late(device, start):
    assert statuses(start("python/valve.py", time_in(-8 * 3600)), code=1) == ["held", "expired"]
    assert device.read("valve.txt") == ""


def test_only_the_unpaid_order_is_cancelled(device, start):
    for arguments in [["placed", "17", "5"], ["paid", "17"], ["placed", "18", "1"]]:
        assert statuses(start("python/order.py", *arguments)) == []
    device.wait_for_commands(done=1, cancelled=1)
    assert device.read("cancelled-orders.txt") == "18"


def feed_orders(start, events):
    shop = start("python/order.py", stdin=subprocess.PIPE)
    shop.communicate("".join(f"{event}\n" for event in events).encode(), timeout=10 * PATIENCE_S)
    assert shop.returncode == 0


@pytest.mark.parametrize("count", [1200, pytest.param(18_000, marks=pytest.mark.slow)])
def test_no_paid_order_is_cancelled_however_many_wait(device, start, count):
    """At ten orders a second, 18,000 cancels wait for their commands. Here the oldest ones come."""
    feed_orders(start, [f"paid {number}" for number in range(count)])
    feed_orders(start, [f"placed {number} 0.1" for number in [*range(200), "unpaid"]])
    device.wait_for_commands(done=1, cancelled=200)
    assert device.read("cancelled-orders.txt") == "unpaid"
    assert device.status()["inbox"]["forgotten_cancels"] == 0


def test_the_callback_is_retried_with_growing_pauses(start, server):
    assert statuses(start("python/callback.py", "paid=17")) == ["done"]
    (first, _), (second, _), (third, body) = server.calls
    assert second - first >= 0.5 and third - second >= 1 and body == b"paid=17"
