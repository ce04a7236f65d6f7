"""Fresh servers on loopback. Each is a context manager, and is stopped on the way out."""

import json
import os
import pwd
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

BENCHES = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "workqueue-peers"
BEANSTALKD = CACHE / "debian/usr/bin/beanstalkd"
PYTHON = CACHE / "venv/bin/python"
REDIS = CACHE / "env/bin/redis-server"
HOST = "127.0.0.1"
POSTGRES_SETTINGS = [
    f"listen_addresses={HOST}",
    "unix_socket_directories=",
    "fsync=on",
    "synchronous_commit=on",
    "shared_buffers=2GB",
    "max_wal_size=8GB",
    "max_connections=200",
    "jit=off",
]
REDIS_SETTINGS = {
    "bind": HOST,
    "save": "",
    "appendonly": "yes",
    "appendfsync": "always",
    "auto-aof-rewrite-percentage": "0",
    "maxmemory-policy": "noeviction",
}


def output(*argv: str | Path, **options: Any) -> str:
    done = subprocess.run(
        argv, text=True, stdout=subprocess.PIPE, timeout=150, check=False, **options
    )
    if done.returncode:
        sys.exit(f"{argv[0]} failed with status {done.returncode}")
    return str(done.stdout)


def require_peers() -> None:
    if not all(program.exists() for program in (BEANSTALKD, PYTHON, REDIS)):
        sys.exit(f"the peers are not installed: run {BENCHES}/peers/install")


def workqueue_binary(given: Path | None) -> Path:
    """The given one, or else a new release build."""
    if given:
        return given.resolve() if given.is_file() else sys.exit(f"there is no {given}")
    subprocess.run(["cargo", "build", "--release"], cwd=BENCHES, check=True)
    metadata = output("cargo", "metadata", "--no-deps", "--format-version=1", cwd=BENCHES)
    return Path(json.loads(metadata)["target_directory"], "release/workqueue")


def postgres_tool(name: str) -> Path:
    versions = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max(versions, key=lambda path: float(path.parts[-3])).with_name(name)


def stop_on_signals() -> None:
    """Leaving by an exception stops the servers."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="workqueue-compare-") as folder:
        if output("stat", "-fc", "%T", folder).strip() in ("tmpfs", "ramfs"):
            sys.exit(f"{folder} is in memory, where fsync does nothing: point TMPDIR at a disk")
        yield Path(folder)


@contextmanager
def serve(
    folder: Path,
    argv: Sequence[str | Path],
    ready: Callable[[], bool],
    stop: signal.Signals = signal.SIGTERM,
    **options: Any,
) -> Iterator[int]:
    """Yields the server's process id once it is ready."""
    log = folder / "server.log"
    with log.open("a") as out:
        child = subprocess.Popen(
            argv,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=out,
            start_new_session=True,
            **options,
        )
    try:
        deadline = time.monotonic() + 60
        while not ready():
            if child.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{argv[0]} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.05)
        yield child.pid
    finally:
        child.send_signal(stop)
        try:
            child.wait(20)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()


@contextmanager
def workqueue(folder: Path, binary: Path, database: str) -> Iterator[tuple[str, int]]:
    """Yields its URL and process id."""
    port = free_port()
    argv = [str(binary), "serve", "--listen", f"{HOST}:{port}", "--database", database]
    # An empty environment leaves every other setting at its default.
    with serve(folder, argv, lambda: listening(port), env={}) as pid:
        yield f"http://{HOST}:{port}", pid


@contextmanager
def postgres(folder: Path) -> Iterator[str]:
    """Yields its URL. The data is in `folder/pg`."""
    account: dict[str, Any] = {}
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
        user = pwd.getpwnam("postgres")
        os.chown(folder, user.pw_uid, user.pw_gid)
        account = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
    cluster = ["-D", "pg", "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-locale"]
    output(postgres_tool("initdb"), *cluster, cwd=folder, **account)

    port = free_port()
    url = f"postgres://bench@{HOST}:{port}/postgres"
    settings = [f"--{setting}" for setting in [*POSTGRES_SETTINGS, f"port={port}"]]

    def ready() -> bool:
        return subprocess.call([postgres_tool("pg_isready"), "-qd", url]) == 0

    argv = [str(postgres_tool("postgres")), "-D", "pg", *settings]
    with serve(folder, argv, ready, signal.SIGQUIT, **account):
        yield url


@contextmanager
def redis(folder: Path) -> Iterator[str]:
    """Yields its URL."""
    port = free_port()
    settings = REDIS_SETTINGS | {"port": str(port)}
    flags = [word for name, value in settings.items() for word in (f"--{name}", value)]
    with serve(folder, [REDIS, *flags], lambda: listening(port)):
        yield f"redis://{HOST}:{port}"


@contextmanager
def beanstalkd(folder: Path) -> Iterator[str]:
    """Yields its URL."""
    port = free_port()
    flags = ["-l", HOST, "-p", str(port), "-b", str(folder), "-f0"]
    with serve(folder, [BEANSTALKD, *flags], lambda: listening(port)):
        yield f"beanstalk://{HOST}:{port}"


@contextmanager
def rabbitmq(folder: Path) -> Iterator[str]:
    """Yields its URL."""
    home, port, epmd_port = CACHE / "rabbitmq", free_port(), free_port()
    (folder / "rabbitmq.conf").write_text(
        f"listeners.tcp.1 = {HOST}:{port}\ndistribution.listener.interface = {HOST}\n"
    )
    (folder / "plugins").write_text("[].\n")
    env = {
        "PATH": f"{home}/bin:/usr/bin:/bin",
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "ERL_EPMD_ADDRESS": HOST,
        "ERL_EPMD_PORT": str(epmd_port),
        "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
        "RABBITMQ_NODENAME": "bench@localhost",
        "RABBITMQ_DIST_PORT": str(free_port()),
        "RABBITMQ_CONFIG_FILE": f"{folder}/rabbitmq.conf",
        "RABBITMQ_ENABLED_PLUGINS_FILE": f"{folder}/plugins",
        "RABBITMQ_MNESIA_BASE": f"{folder}/data",
        "RABBITMQ_LOG_BASE": f"{folder}/log",
    }
    broker = home / "lib/rabbitmq/sbin/rabbitmq-server"
    with (
        serve(folder, [home / "bin/epmd"], lambda: listening(epmd_port), env=env),
        serve(folder, [broker], lambda: listening(port), env=env),
    ):
        yield f"amqp://{HOST}:{port}"
