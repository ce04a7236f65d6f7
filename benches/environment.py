"""What the figures were measured on: the machine, and the peers' versions."""

import json
import os
import re
import time
from importlib.metadata import distributions
from pathlib import Path
from statistics import median

import servers
from servers import CACHE, output


def fdatasync_ms() -> float:
    """The median time to append 4 KiB to a file and make it durable."""
    seconds = []
    with servers.scratch_folder() as folder, (folder / "log").open("wb", buffering=0) as log:
        for _ in range(300):
            start = time.perf_counter()
            log.write(b"x" * 4096)
            os.fdatasync(log.fileno())
            seconds.append(time.perf_counter() - start)
    return median(seconds) * 1000


def hardware() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    model, cores = models[0] if models else os.uname().machine, len(os.sched_getaffinity(0))
    return f"{model}, {cores} cores; a 4 KiB append with fdatasync takes {fdatasync_ms():.2f} ms."


def program_version(program: Path, flag: str) -> str:
    return str(re.findall(r"\d+(?:\.\d+)+", output(program, flag))[0])


def npm_version(package: str) -> str:
    manifest = CACHE / "node/node_modules" / package / "package.json"
    return str(json.loads(manifest.read_text())["version"])


def peer_versions() -> str:
    (rabbit,) = CACHE.glob("rabbitmq/lib/rabbitmq/plugins/rabbit-*")
    site_packages = [str(folder) for folder in CACHE.glob("venv/lib/*/site-packages")]
    (pgqueuer,) = distributions(name="pgqueuer", path=site_packages)
    versions = {
        "RabbitMQ": rabbit.name.removeprefix("rabbit-"),
        "BullMQ": npm_version("bullmq"),
        "Redis": program_version(servers.REDIS, "-v"),
        "beanstalkd": program_version(servers.BEANSTALKD, "-v"),
        "pgqueuer": pgqueuer.version,
        "graphile-worker": npm_version("graphile-worker"),
        "PostgreSQL": program_version(servers.postgres_tool("postgres"), "-V"),
    }
    return ", ".join(f"{name} {version}" for name, version in versions.items()) + "."
