"""The other side: one virtual host, seen through pika, which shares no code with tarry."""

import contextlib
import json
import secrets
import threading
from dataclasses import dataclass
from urllib.parse import quote

import pika

from broker import ADMIN
from waiting import PATIENCE_S, now_ms, wait_until


@dataclass
class Arrival:
    at_ms: int
    key: str
    properties: pika.BasicProperties
    body: bytes

    @property
    def id(self):
        return self.properties.message_id

    @property
    def headers(self):
        return self.properties.headers


class Subscription(threading.Thread):
    """Consumes in the background, so that each arrival is timed when it happens."""

    def __init__(self, connection, queue):
        super().__init__(daemon=True)
        self.connection = connection
        self.queue = queue
        self.arrivals = []
        self.is_wanted = True
        channel = connection.channel()
        channel.basic_consume(queue, self.take, auto_ack=True)
        self.start()

    def take(self, _channel, method, properties, body):
        self.arrivals.append(Arrival(now_ms(), method.routing_key, properties, body))

    def run(self):
        with contextlib.suppress(pika.exceptions.AMQPError):
            while self.is_wanted:
                self.connection.process_data_events(0.05)
            self.connection.close()

    def wait(self, count, timeout_s=PATIENCE_S):
        wait_until(lambda: len(self.arrivals) >= count, f"{count} messages", timeout_s)
        return list(self.arrivals)

    def wait_for_ids(self, ids, timeout_s=PATIENCE_S):
        wait_until(lambda: set(ids) <= set(self.ids), f"{len(ids)} ids", timeout_s)

    @property
    def ids(self):
        return [arrival.id for arrival in list(self.arrivals)]

    def close(self):
        self.is_wanted = False
        self.join()


class Backend:
    def __init__(self, broker, vhost=None, **settings):
        self.broker = broker
        self.vhost = vhost or secrets.token_hex(4)
        self.subscriptions = []
        broker.api("PUT", "vhosts", self.vhost, **settings)
        self.permit(ADMIN)

    def permit(self, user, configure=".*", write=".*", read=".*"):
        self.broker.api("PUT", "permissions", self.vhost, user, configure=configure, write=write,
                        read=read)

    def add_user(self, user, password="secret", **permissions):
        self.broker.api("PUT", "users", user, password=password, tags="")
        self.permit(user, **permissions)

    def url(self, login=None, host="localhost", port=None, scheme="amqps"):
        login = f"{ADMIN}:{self.broker.password}@" if login is None else login
        port = port or (self.broker.tls_port if scheme == "amqps" else self.broker.port)
        return f"{scheme}://{login}{host}:{port}/{quote(self.vhost, safe='')}"

    def adopt(self, device, **url_parts):
        device.configure("broker", url=self.url(**url_parts), ca_file=self.broker.ca.cert_file)
        return device

    def open(self, login=None):
        url = self.url(login, host="127.0.0.1", scheme="amqp")
        return pika.BlockingConnection(pika.URLParameters(url + "?heartbeat=0"))

    @contextlib.contextmanager
    def channel(self, login=None):
        with self.open(login) as connection:
            channel = connection.channel()
            channel.confirm_delivery()
            yield channel

    def bind(self, *keys, exchange="telemetry", queue=None, **arguments):
        queue = queue or "test-" + secrets.token_hex(4)
        with self.channel() as channel:
            channel.queue_declare(queue, durable=True, arguments=arguments)
            for key in keys:
                channel.queue_bind(queue, exchange, key)
        return queue

    def consume(self, queue):
        self.subscriptions.append(Subscription(self.open(), queue))
        return self.subscriptions[-1]

    def subscribe(self, *keys, **options):
        return self.consume(self.bind(*keys, **options))

    def publish(self, exchange, key, body=b"", login=None, **properties):
        with self.channel(login) as channel:
            channel.basic_publish(exchange, key, body, pika.BasicProperties(**properties))

    def set_policy(self, name, definition, kind="policies"):
        """For all queues, as a hosting service sets it."""
        self.broker.api("PUT", kind, self.vhost, name, pattern=".*", definition=definition,
                        priority=0, **{"apply-to": "queues"})

    def import_definitions(self, text):
        self.broker.api("POST", "definitions", **json.loads(text))

    def bound_queues(self, exchange):
        bindings = self.broker.api("GET", "exchanges", self.vhost, exchange, "bindings", "source")
        return {each["destination"] for each in bindings if each["destination_type"] == "queue"}

    def depth(self, queue):
        with self.channel() as channel:
            return channel.queue_declare(queue, passive=True).method.message_count

    def queues(self):
        return {queue["name"] for queue in self.broker.api("GET", "queues", self.vhost)}

    def leaders(self):
        """As the broker has recorded them for senders, which can lag behind an election."""
        queues = f'rabbit_amqqueue:list(<<"{self.vhost}">>)'
        return self.broker.control("eval", f"[amqqueue:qnode(Q) || Q <- {queues}].")

    def unsubscribe(self):
        while self.subscriptions:
            self.subscriptions.pop().close()

    def close(self):
        self.unsubscribe()
        self.broker.api("DELETE", "vhosts", self.vhost)
