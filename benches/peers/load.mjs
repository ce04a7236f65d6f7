// Drives one peer through one workload. Takes a Config as JSON, and prints the result as JSON.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker, isMainThread, parentPort, workerData } from 'node:worker_threads';

/**
 * @typedef {object} Config
 * @property {string} peer
 * @property {string} url
 * @property {string} workload
 * @property {number} seconds
 * @property {number} clients Producers, and as many workers.
 * @property {number} batch Items in a call.
 * @property {number} backlog Producers pause at this many untaken items.
 * @property {number} warmup_seconds
 * @property {number} warmup Unmeasured items, for latency.
 * @property {number} samples Measured items, for latency.
 */
/** @typedef {{ n: number, pad: string }} Item */
/** @typedef {(items: Item[]) => Promise<unknown>} Enqueue Resolves once the items are durable. */
/** @typedef {(total: number) => Promise<boolean>} Finished Whether the server shows all completed. */
/**
 * What each NAME.mjs exports.
 * @typedef {object} Driver
 * @property {(config: Config) => Promise<void>} [setup] Creates the queue.
 * @property {(config: Config) => Promise<Enqueue[]>} producers One for each client.
 * @property {(config: Config, took: (item: Item) => void) => Promise<Finished>} workers
 *   Starts the workers, which call `took` and then complete the item.
 */

const MAX_ITEMS = 20_000_000;
const FIRST_NUMBER = 100_000_000;
const PAD = 'x'.repeat(256 - '{"n":100000000,"pad":""}'.length);
const SENT = 0;
const TAKEN = 1;

/** @type {Config} */
const config = isMainThread ? JSON.parse(process.argv[2]) : workerData.config;
/** @type {Int32Array} */
const counts = isMainThread ? new Int32Array(new SharedArrayBuffer(8)) : workerData.counts;
/** @type {Driver} */
const driver = await import(`./${config.peer}.mjs`);

/** @param {number} index */
const item = (index) => ({ n: FIRST_NUMBER + index, pad: PAD });
const seen = new Uint8Array(MAX_ITEMS);
let onTake = () => {};

/** @param {Item} item */
function took({ n, pad }) {
  onTake();
  if (pad !== PAD || seen[n - FIRST_NUMBER]++ !== 0) {
    console.error(`item ${n} is damaged or was delivered twice`);
    process.exit(1);
  }
  Atomics.add(counts, TAKEN, 1);
}

/**
 * Producers get a thread of their own, so that the client side can use two cores.
 * @param {import('node:worker_threads').MessagePort} main
 */
async function produce(main) {
  const producers = await driver.producers(config);
  main.postMessage('ready');
  main.on('message', async (/** @type {number} */ seconds) => {
    const end = performance.now() + seconds * 1000;
    await Promise.all(producers.map(async (enqueue) => {
      while (performance.now() < end && counts[SENT] + config.batch <= MAX_ITEMS) {
        if (counts[SENT] - Atomics.load(counts, TAKEN) >= config.backlog) {
          await sleep(10);
          continue;
        }
        const first = Atomics.add(counts, SENT, config.batch);
        await enqueue(Array.from({ length: config.batch }, (_, i) => item(first + i)));
      }
    }));
    main.postMessage('done');
  });
}

/**
 * Returns the time at which the server showed every item completed.
 * @param {Finished} finished
 */
async function drain(finished) {
  while (counts[TAKEN] < counts[SENT]) await sleep(1);
  for (;;) {
    const asked = performance.now();
    if (await finished(counts[SENT])) return asked;
    await sleep(5);
  }
}

/** @param {Finished} finished */
async function latency(finished) {
  const [enqueue] = await driver.producers(config);
  const ms = [];
  await sleep(500);
  while (counts[SENT] < config.warmup + config.samples) {
    await sleep(10); // Lets the worker complete the last item and go idle.
    /** @type {Promise<number>} */
    const taken = new Promise((resolve) => { onTake = () => resolve(performance.now()); });
    const start = performance.now();
    await enqueue([item(counts[SENT]++)]);
    ms.push(await taken - start);
  }
  await drain(finished);
  return { ms: ms.slice(config.warmup) };
}

/** @param {Finished} finished */
async function throughput(finished) {
  const thread = new Worker(new URL(import.meta.url), { workerData: { config, counts } });
  await once(thread, 'message');

  /** @param {number} seconds A round starts and ends with an empty queue. */
  async function round(seconds) {
    const before = counts[SENT];
    const start = performance.now();
    thread.postMessage(seconds);
    await once(thread, 'message');
    const end = await drain(finished);
    return { items: counts[SENT] - before, seconds: (end - start) / 1000 };
  }
  await round(config.warmup_seconds);
  return round(config.seconds);
}

async function main() {
  setTimeout(() => {
    console.error(`timed out: ${counts[SENT]} sent, ${counts[TAKEN]} taken`);
    process.exit(1);
  }, (config.seconds + 45) * 1000);

  await driver.setup?.(config);
  const finished = await driver.workers(config, took);
  const result = await (config.workload === 'latency' ? latency : throughput)(finished);
  await sleep(300);
  if (counts[TAKEN] !== counts[SENT] || !await finished(counts[SENT])) {
    throw new Error('items came back');
  }
  process.stdout.write(JSON.stringify(result), () => process.exit(0));
}

await (parentPort ? produce(parentPort) : main());
