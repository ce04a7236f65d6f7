"""What the three programs share: the connection, error reasons, repeats and stopping."""

import os
import random
import signal
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

import grpc
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_status import rpc_status

T = TypeVar("T")
TIMEOUT = 30
KEY = os.environ.get("WORKQUEUE_API_KEY", "").strip()
METADATA = (("authorization", f"Bearer {KEY}"),) if KEY else ()
TRANSIENT = (
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.DEADLINE_EXCEEDED,
)

channel = grpc.insecure_channel(
    os.environ.get("WORKQUEUE_SERVER", "127.0.0.1:50051").removeprefix("http://"),
    options=[
        # By default gRPC waits up to two minutes to reconnect, and never notices a dead peer.
        ("grpc.max_reconnect_backoff_ms", 5_000),
        ("grpc.keepalive_time_ms", 20_000),
        ("grpc.http2.max_pings_without_data", 0),
    ],
)
stopping = threading.Event()


def stop_on_signal(then: Callable[[], object] = lambda: None) -> None:
    """The first SIGTERM or Ctrl-C sets `stopping`. A second ends the program at once."""

    def stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stopping.set()
        then()

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)


def reason(error: grpc.RpcError) -> str:
    """The server's reason, such as LEASE_LOST. Empty if the error is the network's."""
    info = ErrorInfo()
    if isinstance(error, grpc.Call) and (status := rpc_status.from_call(error)):
        for detail in status.details:
            detail.Unpack(info)
    return info.reason


def retry(call: Callable[[], T], exit_on: threading.Event | None = None) -> T:
    """Repeats a call through an outage. It may have taken effect, so it must be safe to repeat."""
    exit_on = exit_on or threading.Event()
    delay = 0.5
    while True:
        try:
            return call()
        except grpc.RpcError as error:
            if error.code() not in TRANSIENT and reason(error) != "OVERLOADED":
                raise
            if not exit_on.is_set():
                print(f"trying again: {error.details()}", file=sys.stderr)
        # At random, so that clients do not all come back at once.
        if exit_on.wait(delay * random.uniform(1, 1.5)):
            sys.exit()
        delay = min(delay * 2, 5)
