"""A throwaway RabbitMQ node: unprivileged, on loopback only, and all of it in one folder."""

from __future__ import annotations

import base64
import contextlib
import ctypes
import http.client
import json
import os
import random
import secrets
import signal
import socket
import subprocess
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote

from certificates import LOOPBACK, issue

ADMIN = "admin"
BOOT_TIMEOUT_S = 180
PR_SET_PDEATHSIG = 1
# They lie below the ephemeral range, so that no outgoing connection takes one of their ports.
PORT_BLOCKS = range(10000, 32000, 100)

block_claims: list[socket.socket] = []
unused_ports: list[int] = []


def try_to_claim_ports() -> None:
    """Only one process can hold an abstract socket's name, and that leaves no file behind."""
    first = random.SystemRandom().choice(PORT_BLOCKS)
    claim = socket.socket(socket.AF_UNIX)
    with contextlib.suppress(OSError):
        claim.bind(f"\0tarry-ports-{first}")
        block_claims.append(claim)
        unused_ports.extend(range(first, first + PORT_BLOCKS.step))


def free_port() -> int:
    """No other caller gets the same one, since a broker binds its port only seconds later."""
    while True:
        while not unused_ports:
            try_to_claim_ports()
        port = unused_ports.pop()
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def has_ipv6() -> bool:
    with contextlib.suppress(OSError), socket.socket(socket.AF_INET6) as probe:
        probe.bind(("::1", 0))
        return True
    return False


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def kill_group(process: subprocess.Popen[bytes] | None) -> None:
    if process and process.returncode is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Broker:
    """`sbin` holds rabbitmq-server. A node given a `peer` can form a cluster with it."""

    def __init__(
        self, folder: Path, sbin: Path, settings: str = "", peer: Broker | None = None
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.sbin = sbin
        self.port, self.tls_port, self.http_port = free_port(), free_port(), free_port()
        self.node = f"tarry-{self.port}@localhost"
        self.password: str = peer.password if peer else secrets.token_hex(12)
        self.cookie: str = peer.cookie if peer else secrets.token_hex(12)
        self.epmd_port: int = peer.epmd_port if peer else free_port()
        self.ca: Any = peer.ca if peer else issue(folder, "ca", is_ca=True)
        self.has_own_epmd = peer is None
        self.epmd: subprocess.Popen[bytes] | None = None
        self.server: subprocess.Popen[bytes] | None = None
        self.environment = self.make_environment()
        self.write_files(settings)

    def make_environment(self) -> dict[str, str]:
        # Where scripts/lib/rabbitmq.sh puts a newer Erlang, and where conda-forge's broker has it.
        erlangs = f"{self.sbin.parent / 'erlang/bin'}:{self.sbin.parents[2] / 'bin'}"
        return {
            "PATH": f"{erlangs}:{os.environ['PATH']}",
            "HOME": str(self.folder),
            "LANG": "C.UTF-8",
            "ERL_EPMD_PORT": str(self.epmd_port),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_CRASH_DUMP_SECONDS": "0",
            "RABBITMQ_NODENAME": self.node,
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONF_ENV_FILE": str(self.folder / "none"),
            "RABBITMQ_CONFIG_FILE": str(self.folder / "rabbitmq.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(self.folder / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(self.folder / "data"),
            "RABBITMQ_LOG_BASE": str(self.folder),
            # Erlang's schedulers spin while idle unless they are told not to.
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+sbwt none +sbwtdcpu none +sbwtdio none",
            "ERL_FLAGS": "-kernel inet_dist_use_interface {127,0,0,1}",
        }

    def write_files(self, settings: str) -> None:
        server = issue(self.folder, "server", self.ca, hosts=[*LOOPBACK, "broker.test"])
        cookie = self.folder / ".erlang.cookie"
        cookie.write_text(self.cookie)
        cookie.chmod(0o400)
        (self.folder / "plugins").write_text("[rabbitmq_management,rabbitmq_auth_mechanism_ssl].")
        # The default holds some messages for 180 s after a restart: see docs/promises.md.
        (self.folder / "advanced.config").write_text(
            "[{rabbit, [{dead_letter_worker_publisher_confirm_timeout, 5000}]}]."
        )
        lines = [
            f"listeners.tcp.1 = 127.0.0.1:{self.port}",
            f"listeners.ssl.1 = 127.0.0.1:{self.tls_port}",
            f"listeners.ssl.2 = ::1:{self.tls_port}" if has_ipv6() else "",
            f"ssl_options.cacertfile = {self.ca.cert_file}",
            f"ssl_options.certfile = {server.cert_file}",
            f"ssl_options.keyfile = {server.key_file}",
            "ssl_options.verify = verify_peer",
            "ssl_options.fail_if_no_peer_cert = false",
            "ssl_cert_login_from = common_name",
            "auth_mechanisms.1 = PLAIN",
            "auth_mechanisms.2 = AMQPLAIN",
            "auth_mechanisms.3 = EXTERNAL",
            f"default_user = {ADMIN}",
            f"default_pass = {self.password}",
            "management.tcp.ip = 127.0.0.1",
            f"management.tcp.port = {self.http_port}",
            # Listings then come from the broker itself, and not from statistics that lag.
            "management_agent.disable_metrics_collector = true",
            "management.disable_stats = true",
            settings,
        ]
        (self.folder / "rabbitmq.conf").write_text("\n".join(lines) + "\n")

    def join(self, nodes: list[Broker]) -> None:
        """Before its first start. Start the nodes one after the other."""
        with open(self.folder / "rabbitmq.conf", "a") as settings:
            print("cluster_formation.peer_discovery_backend = classic_config", file=settings)
            print("cluster_formation.discovery_retry_limit = 1", file=settings)
            for number, node in enumerate(nodes, 1):
                print(f"cluster_formation.classic_config.nodes.{number} = {node.node}",
                      file=settings)

    def spawn(self, *command: str) -> subprocess.Popen[bytes]:
        with open(self.folder / "console.txt", "ab") as console:
            return subprocess.Popen(
                command,
                env=self.environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                start_new_session=True,
                preexec_fn=die_with_parent,
            )

    def launch(self) -> None:
        if self.has_own_epmd and not self.epmd:
            # Erlang would start one that outlives the node.
            self.epmd = self.spawn("epmd")
        self.server = self.spawn(str(self.sbin / "rabbitmq-server"))

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + BOOT_TIMEOUT_S
        while self.server and self.server.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError, RuntimeError, http.client.HTTPException):
                socket.create_connection(("127.0.0.1", self.tls_port)).close()
                self.api("GET", "whoami")
                return
            time.sleep(0.2)
        raise RuntimeError(f"RabbitMQ did not start:\n{(self.folder / 'console.txt').read_text()}")

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def kill(self) -> None:
        """Ends the node at once. start() brings it back with its data."""
        kill_group(self.server)

    def close(self) -> None:
        self.kill()
        kill_group(self.epmd)

    def api(self, method: str, *path: str, **body: object) -> Any:
        """Calls the management API."""
        login = base64.b64encode(f"{ADMIN}:{self.password}".encode()).decode()
        target = "/api/" + "/".join(quote(part, safe="") for part in path)
        connection = http.client.HTTPConnection("127.0.0.1", self.http_port, timeout=120)
        with contextlib.closing(connection):
            headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
            connection.request(method, target, json.dumps(body) if body else None, headers)
            response = connection.getresponse()
            text = response.read()
        if response.status >= 400:
            raise RuntimeError(f"{method} {target}: {response.status} {text!r}")
        return json.loads(text) if text else None

    @property
    def version(self) -> tuple[int, ...]:
        return tuple(map(int, self.api("GET", "overview")["rabbitmq_version"].split(".")))

    def control(self, *arguments: str) -> str:
        """Runs rabbitmqctl."""
        command = [str(self.sbin / "rabbitmqctl"), "--quiet", *arguments]
        return subprocess.run(
            command, env=self.environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout


def start_cluster(nodes: list[Broker]) -> None:
    """The nodes have never been started, and all but the first have it as their peer."""
    for node in nodes:
        node.join(nodes)
        node.start()
    if len(nodes[0].api("GET", "nodes")) != len(nodes):
        raise RuntimeError("the nodes have not formed one cluster")
