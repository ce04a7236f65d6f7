// Run by .ci/check-connect, which generates ./gen and starts the server.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { describe, it } from 'node:test';
import { Code, ConnectError, createClient } from '@connectrpc/connect';
import { createConnectTransport } from '@connectrpc/connect-node';
import { ErrorInfoSchema } from './gen/status_pb.js';
import { DequeueService, IdleReason } from './gen/workqueue/v1/dequeue_service_pb.js';
import { EventType } from './gen/workqueue/v1/event_pb.js';
import { ItemState } from './gen/workqueue/v1/item_pb.js';
import { ItemService } from './gen/workqueue/v1/item_service_pb.js';
import { UniqueReferences } from './gen/workqueue/v1/queue_pb.js';
import { QueueService } from './gen/workqueue/v1/queue_service_pb.js';

const baseUrl = process.env.WORKQUEUE_SERVER ?? assert.fail('set WORKQUEUE_SERVER');

/**
 * The code and the ErrorInfo of a call that must fail.
 * @param {Promise<unknown>} call
 */
async function refusal(call) {
  const error = await call.then(() => assert.fail('the call succeeded'), ConnectError.from);
  const [info] = error.findDetails(ErrorInfoSchema);
  assert.equal(info?.domain, 'workqueue', error.message);
  return { code: error.code, reason: info.reason, ...info.metadata };
}

for (const httpVersion of /** @type {const} */ (['1.1', '2'])) {
  const transport = createConnectTransport({ baseUrl, httpVersion, useBinaryFormat: false });
  const queues = createClient(QueueService, transport);
  const items = createClient(ItemService, transport);
  const workers = createClient(DequeueService, transport);

  const newQueue = async () => {
    const name = `Invoices ${randomUUID()}`;
    await queues.createQueue({ queue: { name, uniqueReferences: UniqueReferences.ALWAYS } });
    return name;
  };

  describe(`Connect with JSON over HTTP/${httpVersion}`, () => {
    it('takes an item from creation to completion', async () => {
      const queue = await newQueue();
      const input = '{"city": "Malmö", "total": 120}';
      const dueTime = { seconds: 4_000_000_000n, nanos: 123_456_000 };
      const { item } = await items.createItem({ queue, item: { input, dueTime } });

      const [lease] = (await workers.dequeue({ queue, leaseDuration: { seconds: 90n } })).leases;
      assert.equal(lease.item?.id, item?.id);
      assert.equal(lease.item?.input, input);
      await workers.extendLease({ leaseToken: lease.token, progress: 'half' });
      await workers.complete({ leaseToken: lease.token, output: 'posted' });

      const [done] = (await items.listItems({ queue })).items;
      assert.deepEqual(
        [done.state, done.progress, done.output, done.dueTime?.seconds, done.dueTime?.nanos],
        [ItemState.PROCESSED, 'half', 'posted', dueTime.seconds, dueTime.nanos],
      );
      assert.equal((await queues.getQueueStats({ queue })).stats?.counts?.processed, 1n);
    });

    it('gives an error with its details', async () => {
      const request = { queue: await newQueue(), item: { reference: 'INV-1' } };
      const { item } = await items.createItem(request);
      assert.deepEqual(await refusal(items.createItem(request)), {
        code: Code.AlreadyExists,
        reason: 'DUPLICATE_REFERENCE',
        item_id: item?.id,
      });
      assert.deepEqual(await refusal(workers.complete({ leaseToken: 'garbage' })), {
        code: Code.FailedPrecondition,
        reason: 'LEASE_LOST',
      });
    });

    it('ends a waiting Dequeue in time for the deadline', async () => {
      const request = { queue: await newQueue(), wait: { seconds: 60n } };
      const start = performance.now();
      const reply = await workers.dequeue(request, { timeoutMs: 2000 });
      assert.ok(performance.now() - start > 1000, 'it did not wait');
      assert.equal(reply.idleReason, IdleReason.NOTHING_READY);
    });

    it('streams Watch, resumes it, and ends it with an error', async () => {
      const queue = await newQueue();
      /** @param {string} cursor */
      const watch = (cursor) => items.watch({ queue, cursor })[Symbol.asyncIterator]();

      const stream = watch('');
      assert.deepEqual((await stream.next()).value.events, []);
      await items.createItem({ queue, item: { reference: 'INV-1' } });
      const { events, cursor } = (await stream.next()).value;
      assert.equal(events[0].type, EventType.ITEM_CREATED);
      assert.equal(events[0].item.reference, 'INV-1');

      await items.createItem({ queue, item: { reference: 'INV-2' } });
      const resumed = watch(cursor);
      assert.deepEqual((await resumed.next()).value.events, []);
      assert.equal((await resumed.next()).value.events[0].item.reference, 'INV-2');

      await queues.deleteQueue({ queue, force: true });
      assert.deepEqual(await refusal(resumed.next()), {
        code: Code.NotFound,
        reason: 'QUEUE_NOT_FOUND',
      });
      // A stream with unread messages keeps Node.js running, even once it is aborted.
      assert.equal((await stream.next()).value.events[0].item.reference, 'INV-2');
      assert.equal((await refusal(stream.next())).reason, 'QUEUE_NOT_FOUND');
    });
  });
}
