"""usage: worker.py QUEUE [NEXT_QUEUE]

Processes invoices one at a time, and hands each on. When stopped, it finishes the one in hand.
"""

import json
import os
import socket
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import grpc
from google.protobuf.duration_pb2 import Duration

from client import METADATA, TIMEOUT, channel, reason, retry, stop_on_signal, stopping
from workqueue.v1 import dequeue_service_pb2 as pb
from workqueue.v1.dequeue_service_pb2_grpc import DequeueServiceStub
from workqueue.v1.item_pb2 import ErrorKind, Failure, NewItem

workers = DequeueServiceStub(channel)


class BadInvoice(Exception):
    """Trying again cannot help."""


def process(text: str, lost: threading.Event) -> str:
    """Your work goes here. It must stop once the lease is lost."""
    invoice = json.loads(text)
    if invoice["total"] <= 0:
        raise BadInvoice("the total must be positive")
    for _ in range(invoice.get("pages", 1)):
        if lost.wait(0.1):
            raise InterruptedError
    return json.dumps(invoice | {"seen_by": [*invoice.get("seen_by", []), "python"]})


@contextmanager
def heartbeats(lease: pb.Lease, lost: threading.Event) -> Iterator[None]:
    """Keeps the lease while the block runs, and sets `lost` if it cannot."""
    # Both times are the server's, so this machine's clock may be wrong.
    start, end = lease.item.start_time.ToDatetime(), lease.item.lease_expire_time.ToDatetime()
    seconds = (end - start).total_seconds()
    interval = min(seconds / 5, 10)
    done = threading.Event()

    def beat() -> None:
        renewed = time.monotonic()
        while not done.wait(interval):
            sent = time.monotonic()
            try:
                request = pb.ExtendLeaseRequest(lease_token=lease.token)
                workers.ExtendLease(request, timeout=interval, metadata=METADATA)
                renewed = sent
            except grpc.RpcError as error:
                next_is_too_late = time.monotonic() + 2 * interval > renewed + seconds
                if reason(error) == "LEASE_LOST" or next_is_too_late:
                    lost.set()
                    return

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def handle(lease: pb.Lease, next_queue: str | None) -> str:
    lost = threading.Event()
    try:
        with heartbeats(lease, lost):
            output = process(lease.item.input, lost)
        complete = pb.CompleteRequest(lease_token=lease.token, output=output)
        if next_queue:
            # With the same id, an item that is run again is still handed on only once.
            item = NewItem(id=lease.item.id, reference=lease.item.reference, input=output)
            complete.follow_ups.add(queue=next_queue, item=item)
        retry(lambda: workers.Complete(complete, timeout=TIMEOUT, metadata=METADATA))
        return "processed"
    except BadInvoice as error:
        return fail(lease, ErrorKind.ERROR_KIND_BUSINESS_EXCEPTION, str(error))
    except grpc.RpcError as error:
        # The work is done but its result was refused, so a retry would do it twice.
        return fail(lease, ErrorKind.ERROR_KIND_DEAD_LETTER, str(error.details()))
    except Exception as error:
        if lost.is_set():
            return "lease lost"
        return fail(lease, ErrorKind.ERROR_KIND_IT_EXCEPTION, repr(error))


def fail(lease: pb.Lease, kind: ErrorKind.ValueType, message: str) -> str:
    request = pb.FailRequest(lease_token=lease.token, failure=Failure(kind=kind, message=message))
    try:
        retry(lambda: workers.Fail(request, timeout=TIMEOUT, metadata=METADATA))
    except grpc.RpcError as error:
        if reason(error) == "LEASE_LOST":
            return "lease lost"
        raise
    return f"failed: {message}"


def take(queue: str) -> list[pb.Lease]:
    request = pb.DequeueRequest(
        queue=queue,
        worker=f"{socket.gethostname()}:{os.getpid()}",
        # Short, because a stop waits for the call: cancelling it could strand an item.
        wait=Duration(seconds=2),
        # If the reply is lost, the repeat gets the same lease.
        request_id=str(uuid.uuid4()),
    )
    reply = retry(
        lambda: workers.Dequeue(request, timeout=TIMEOUT, metadata=METADATA), exit_on=stopping
    )
    return list(reply.leases)


def main(queue: str, next_queue: str | None = None) -> None:
    stop_on_signal()
    while not stopping.is_set():
        for lease in take(queue):
            print(lease.item.reference, handle(lease, next_queue), flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
