"""One round of one workload, on a fresh server: for workqueue, and for each peer."""

import json
import math
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import servers
from servers import BENCHES, CACHE, output, postgres_tool, scratch_folder

Figures = dict[str, float]
# The Config of peers/load.mjs.
Config = dict[str, Any]

DRIVERS = BENCHES / "peers"
# The same numbers as in src/cli/bench/workload.rs.
WORKLOADS = {
    "single": {"clients": 32, "batch": 1, "backlog": 1000, "warmup_seconds": 2},
    "batch": {"clients": 4, "batch": 500, "backlog": 8000, "warmup_seconds": 2},
    "latency": {"clients": 1, "batch": 1, "warmup": 20, "samples": 300},
}
# As many as a pool of 10 for the producers and another for the workers.
BARE_TABLE_CONNECTIONS = 20


def node_driver(folder: Path, config: Config) -> str:
    # A copy beside a link to node_modules lets the drivers import packages by name.
    shutil.copytree(DRIVERS, folder / "peers")
    (folder / "node_modules").symlink_to(CACHE / "node/node_modules")
    node = CACHE / "env/bin/node"
    return output(node, "--max-semi-space-size=64", folder / "peers/load.mjs", json.dumps(config))


def pgqueuer_driver(folder: Path, config: Config) -> str:
    return output(servers.PYTHON, DRIVERS / "pgqueuer_load.py", json.dumps(config), cwd=folder)


def bare_table_driver(_folder: Path, config: Config) -> str:
    def psql(option: str) -> str:
        return output(postgres_tool("psql"), "-XAtq", "-vON_ERROR_STOP=1", option, config["url"])

    psql(f"--file={DRIVERS}/bare-table/schema.sql")
    payload = '{"pad":"' + "x" * 246 + '"}'
    start = time.monotonic()
    output(
        postgres_tool("pgbench"),
        "--no-vacuum",
        "--protocol=prepared",
        f"--client={min(BARE_TABLE_CONNECTIONS, 2 * config['clients'])}",
        f"--time={config['seconds']}",
        f"--define=batch={config['batch']}",
        f"--define=payload={payload}",
        f"--file={DRIVERS}/bare-table/{config['workload']}.sql",
        config["url"],
    )
    seconds = time.monotonic() - start
    completed = "SELECT count(*) FROM job WHERE state = 2 AND octet_length(payload) = 256"
    return json.dumps({"items": int(psql(f"--command={completed}")), "seconds": seconds})


@dataclass(frozen=True)
class Peer:
    # Starts a server in a folder, and yields its URL.
    server: Callable[[Path], AbstractContextManager[str]]
    # Gives the results as JSON: {"items", "seconds"}, or {"ms"} for latency.
    driver: Callable[[Path, Config], str]


PEERS = {
    "RabbitMQ": Peer(servers.rabbitmq, node_driver),
    "BullMQ": Peer(servers.redis, node_driver),
    "beanstalkd": Peer(servers.beanstalkd, node_driver),
    "pgqueuer": Peer(servers.postgres, pgqueuer_driver),
    "graphile-worker": Peer(servers.postgres, node_driver),
    "bare table": Peer(servers.postgres, bare_table_driver),
}


def run_peer(name: str, workload: str, seconds: int) -> Figures:
    peer = PEERS[name]
    with scratch_folder() as folder, peer.server(folder) as url:
        config = {"peer": name.lower(), "url": url, "workload": workload, "seconds": seconds}
        found = json.loads(peer.driver(folder, config | WORKLOADS[workload]))
    if workload != "latency":
        return {"items_per_s": round(found["items"] / found["seconds"])}
    ms = sorted(found["ms"])
    return {f"p{p}_ms": round(ms[math.ceil(len(ms) * p / 100) - 1], 2) for p in (50, 99)}


def number_in(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    if not found:
        sys.exit(f"expected {pattern!r} in:\n{text}")
    return int(found[1])


def bytes_in(folder: Path, pattern: str) -> int:
    return sum(file.stat().st_size for file in folder.glob(pattern))


def run_workqueue(
    binary: Path, store: str, workload: str, seconds: int, references: bool
) -> Figures:
    with scratch_folder() as folder, ExitStack() as stack:
        if store == "postgres":
            database, data_files = stack.enter_context(servers.postgres(folder)), "pg/base/*/*"
        else:
            database = data_files = "workqueue.db"
        empty = bytes_in(folder, data_files)

        with servers.workqueue(folder, binary, database) as (url, pid):
            argv = [str(binary), "bench", workload, "--json", f"--server={url}"]
            argv += [f"--seconds={seconds}", *(["--references"] if references else [])]
            bench = subprocess.run(argv, text=True, capture_output=True, timeout=150, check=False)
            if bench.returncode:
                sys.exit(bench.stderr + (folder / "server.log").read_text()[-2000:])
            peak_kib = number_in(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
        # The queue has just been deleted, but neither store's files shrink so soon.
        stored = bytes_in(folder, data_files) - empty

    result = json.loads(bench.stdout)
    figures = {key: value for key, value in result.items() if not isinstance(value, str)}
    items = number_in(r"(\d+) items, each exactly once", bench.stderr)
    return figures | {"peak_mb": round(peak_kib * 1024 / 1e6), "item_bytes": round(stored / items)}
