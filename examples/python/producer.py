"""usage: producer.py QUEUE < INVOICES.jsonl

Adds an item for each invoice. Running it again, after a crash for instance, adds nothing twice.
"""

import json
import sys
import uuid

from client import METADATA, TIMEOUT, channel, retry
from workqueue.v1.item_pb2 import NewItem
from workqueue.v1.item_service_pb2 import CreateItemRequest
from workqueue.v1.item_service_pb2_grpc import ItemServiceStub

items = ItemServiceStub(channel)


def add(queue: str, invoice: str) -> None:
    number = json.loads(invoice)["number"]
    # The same invoice always gets the same id, by which the server knows a repeat.
    item_id = uuid.uuid5(uuid.NAMESPACE_URL, f"https://example.com/invoices/{number}")
    item = NewItem(id=str(item_id), reference=number, input=invoice)
    request = CreateItemRequest(queue=queue, item=item)
    reply = retry(lambda: items.CreateItem(request, timeout=TIMEOUT, metadata=METADATA))
    print(number, "added" if reply.created else "was there already", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for line in sys.stdin:
        add(sys.argv[1], line.strip())
