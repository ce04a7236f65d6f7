// A one-node quorum queue with publisher confirms. Acknowledged messages are deleted, and
// AMQP has no reply to an ack, so a worker never waits for its completion to be durable.
import amqp from 'amqplib';

/** @import { Config, Driver, Item } from './load.mjs' */

/** @param {Config} config */
const open = (config) => amqp.connect(config.url, { noDelay: true });

/** @type {NonNullable<Driver['setup']>} */
export async function setup(config) {
  const channel = await (await open(config)).createChannel();
  await channel.assertQueue('q', { durable: true, arguments: { 'x-queue-type': 'quorum' } });
}

/** @type {Driver['producers']} */
export async function producers(config) {
  const connection = await open(config);
  return Promise.all(Array.from({ length: config.clients }, async () => {
    const channel = await connection.createConfirmChannel();
    return (/** @type {Item[]} */ items) => {
      for (const item of items) {
        channel.sendToQueue('q', Buffer.from(JSON.stringify(item)), { persistent: true });
      }
      return channel.waitForConfirms();
    };
  }));
}

/** @type {Driver['workers']} */
export async function workers(config, took) {
  const connection = await open(config);
  const consume = () => Promise.all(Array.from({ length: config.clients }, async () => {
    const channel = await connection.createChannel();
    await channel.prefetch(config.batch);
    /** @type {amqp.Message | null} One ack covers everything that arrived together. */
    let last = null;
    const acknowledge = () => {
      if (last) channel.ack(last, true);
      last = null;
    };
    await channel.consume('q', (message) => {
      if (!message) throw new Error('the broker cancelled a consumer');
      took(JSON.parse(message.content.toString()));
      if (!last) setImmediate(acknowledge);
      last = message;
    });
    return channel;
  }));
  let channels = await consume();
  const admin = await connection.createChannel();
  return async () => {
    // Closing a channel puts back what is unacknowledged: it is counted here, or seen twice.
    await new Promise((resolve) => setImmediate(resolve));
    await Promise.all(channels.map((channel) => channel.close()));
    const { messageCount } = await admin.checkQueue('q');
    channels = await consume();
    return messageCount === 0;
  };
}
