// For `single` only: BullMQ cannot take or complete a batch. Completed jobs are kept.
import { Queue, Worker } from 'bullmq';

/** @import { Config, Driver, Item } from './load.mjs' */

/** @param {Config} config */
function connection(config) {
  const { hostname, port } = new URL(config.url);
  return { host: hostname, port: Number(port) };
}

/** @type {Driver['producers']} */
export async function producers(config) {
  // On one connection, concurrent calls share an fsync.
  const queue = new Queue('q', { connection: connection(config) });
  await queue.waitUntilReady();
  return Array(config.clients).fill((/** @type {Item[]} */ [item]) => queue.add('j', item));
}

/** @type {Driver['workers']} */
export async function workers(config, took) {
  const options = { connection: connection(config), concurrency: config.clients };
  await new Worker('q', async (job) => took(job.data), options).waitUntilReady();
  const queue = new Queue('q', { connection: connection(config) });
  return async (total) => await queue.getCompletedCount() === total;
}
