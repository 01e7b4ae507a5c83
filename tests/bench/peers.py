"""The other publishers, each with TLS."""

import socket
import ssl
import subprocess
import time

import pika

from broker import ADMIN, free_port
from lab import BODY, KEY, timed
from waiting import now_ms, wait_until


def login(backend, port=None):
    broker = backend.broker
    return [port or broker.tls_port, broker.ca.cert_file, backend.vhost, ADMIN, broker.password]


def start_bare(lab, backend, count, exchange="telemetry", port=None, size=len(BODY), **headers):
    headers = {"tarry-seq": 1, "tarry-accepted": now_ms(), "tarry-due": now_ms(), **headers}
    return lab.spawn(lab.root / "build/host/bare-publisher", *login(backend, port), exchange, KEY,
                     count, size, *(word for header in headers.items() for word in header))


def finish(process):
    assert process.wait() == 0


def bare_rate(lab, backend, count, *arguments, **options):
    return count / timed(finish, start_bare(lab, backend, count, *arguments, **options))


def start_amqp_publish(lab, backend, stdin):
    return lab.spawn("amqp-publish", "--url", backend.url(), "--cacert", lab.broker.ca.cert_file,
                     "--exchange=telemetry", f"--routing-key={KEY}", "--persistent",
                     "--line-buffered", stdin=stdin)


def pika_rate(backend, count, port=None):
    settings = pika.URLParameters(backend.url(port=port))
    settings.ssl_options = pika.SSLOptions(
        ssl.create_default_context(cafile=backend.broker.ca.cert_file), "localhost")
    with pika.BlockingConnection(settings) as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        persistent = pika.BasicProperties(delivery_mode=2)
        return count / sum(timed(channel.basic_publish, "telemetry", KEY, BODY, persistent)
                           for _ in range(count))


def php_rate(lab, backend, count):
    producer = lab.spawn("php", lab.root / "tests/bench/producer.php", *login(backend), count)
    return count / timed(finish, producer)


class Mosquitto:
    """A persistent bridge to the broker's MQTT listener at `port`."""

    def __init__(self, lab, port, keepalive_s=60):
        self.lab, self.port = lab, free_port()
        folder = lab.folder / f"mosquitto-{self.port}"
        folder.mkdir()
        (folder / "conf").write_text("\n".join([
            f"listener {self.port} 127.0.0.1", "allow_anonymous true", "user root",
            "log_dest none", "persistence true", f"persistence_location {folder}/",
            "max_queued_messages 0", "connection rabbitmq", f"address localhost:{port}",
            f"bridge_cafile {lab.broker.ca.cert_file}", f"remote_username {ADMIN}",
            f"remote_password {lab.broker.password}", f"remote_clientid bridge-{self.port}",
            "try_private false", "notifications false", "restart_timeout 1",
            f"keepalive_interval {keepalive_s}", f"topic {KEY} out 1\n"]))
        self.process = lab.spawn("mosquitto", "-c", folder / "conf", stderr=subprocess.DEVNULL)
        wait_until(self.is_listening, "mosquitto")

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def take(self, count):
        """Returns the seconds. mosquitto_pub stops early once its 16-bit ids come round."""
        taken_s = 0
        for start in range(0, count, 50_000):
            taken_s += timed(finish, self.lab.spawn(
                "mosquitto_pub", "-p", self.port, "--qos", 1, "-t", KEY, "-l",
                stdin=self.lab.lines(min(50_000, count - start)), stderr=subprocess.DEVNULL))
        return taken_s


def mosquitto_rate(lab, count):
    broker = lab.broker
    broker.api("PUT", "queues", "/", KEY, durable=True)
    broker.api("POST", "bindings", "/", "e", "amq.topic", "q", KEY, routing_key=KEY)
    url = f"amqp://{ADMIN}:{broker.password}@127.0.0.1:{broker.port}/%2F"
    bridge = Mosquitto(lab, lab.mqtt_port)
    with pika.BlockingConnection(pika.URLParameters(url)) as connection:
        channel = connection.channel()

        def depth():
            return channel.queue_declare(KEY, passive=True).method.message_count
        bridge.take(1)
        wait_until(depth, "the bridge")
        start = time.perf_counter()
        bridge.take(count)
        wait_until(lambda: depth() > count, "the bridge's backlog", 600)
        return count / (time.perf_counter() - start)
