// Prints each item that finishes. The server keeps its place, so it goes on where it stopped.
import { call, client, exit, metadata, reason, retry, stopSignal } from './client.js';
import { EventType } from './gen/workqueue/v1/event.js';
import { ItemState } from './gen/workqueue/v1/item.js';
import {
  ItemServiceService as Items,
  WatchRequest,
  type WatchResponse,
} from './gen/workqueue/v1/item_service.js';

if (process.argv.length !== 4) exit('usage: subscriber QUEUE SUBSCRIPTION');
const [queue, subscription] = process.argv.slice(2);
const stop = stopSignal();

async function follow(): Promise<void> {
  const request = WatchRequest.create({
    queue,
    subscription,
    eventTypes: [EventType.EVENT_TYPE_ITEM_PROCESSED, EventType.EVENT_TYPE_ITEM_FAILED],
    fromStart: true, // Only until the subscription has a saved cursor.
  });
  const { path, requestSerialize: encode, responseDeserialize: decode } = Items.watch;
  const stream = client.makeServerStreamRequest(path, encode, decode, request, metadata);
  stop.onabort = () => stream.cancel();
  for await (const { events, cursor } of stream as AsyncIterable<WatchResponse>) {
    for (const event of events) {
      console.log(`${event.sequence} ${event.item?.reference} ${ItemState[event.state]}`);
    }
    // After the events, so that a crash repeats some and skips none. With no events too, so that
    // the cursor does not expire.
    await retry(() => call(Items.saveCursor, { queue, subscription, cursor }), stop);
  }
}

try {
  await retry(follow, stop);
} catch (error) {
  if (reason(error) === 'CURSOR_EXPIRED') {
    exit('events were missed: catch up with ListItems, then use a new subscription');
  }
  if (!stop.aborted) throw error;
}
