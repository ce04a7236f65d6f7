"""usage: subscriber.py QUEUE SUBSCRIPTION

Prints each item that finishes. The server keeps its place, so it goes on where it stopped.
"""

import sys

import grpc

from client import METADATA, TIMEOUT, channel, reason, retry, stop_on_signal, stopping
from workqueue.v1.event_pb2 import EVENT_TYPE_ITEM_FAILED, EVENT_TYPE_ITEM_PROCESSED
from workqueue.v1.item_pb2 import ItemState
from workqueue.v1.item_service_pb2 import SaveCursorRequest, WatchRequest
from workqueue.v1.item_service_pb2_grpc import ItemServiceStub

items = ItemServiceStub(channel)


def save(queue: str, subscription: str, cursor: str) -> None:
    request = SaveCursorRequest(queue=queue, subscription=subscription, cursor=cursor)
    retry(lambda: items.SaveCursor(request, timeout=TIMEOUT, metadata=METADATA), exit_on=stopping)


def follow(queue: str, subscription: str) -> None:
    request = WatchRequest(
        queue=queue,
        subscription=subscription,
        event_types=[EVENT_TYPE_ITEM_PROCESSED, EVENT_TYPE_ITEM_FAILED],
        from_start=True,  # Only until the subscription has a saved cursor.
    )
    stream = items.Watch(request, metadata=METADATA)
    stop_on_signal(then=stream.cancel)
    if stopping.is_set():
        return
    for message in stream:
        for event in message.events:
            print(event.sequence, event.item.reference, ItemState.Name(event.state), flush=True)
        # After the events, so that a crash repeats some and skips none. With no events too, so
        # that the cursor does not expire.
        save(queue, subscription, message.cursor)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        retry(lambda: follow(sys.argv[1], sys.argv[2]), exit_on=stopping)
    except grpc.RpcError as error:
        if reason(error) == "CURSOR_EXPIRED":
            sys.exit("events were missed: catch up with ListItems, then use a new subscription")
        raise
