// For `latency` only: one producer and one worker, on plain sockets. Completed jobs are deleted.
import { once } from 'node:events';
import { connect } from 'node:net';

/** @import { Config, Driver } from './load.mjs' */
/** @typedef {{ words: string[], body: string }} Reply */

/**
 * Returns nothing until the whole reply has come.
 * @param {string} text
 * @returns {Reply | undefined}
 */
function parse(text) {
  if (!text.endsWith('\r\n')) return;
  const lineEnd = text.indexOf('\r\n');
  const words = text.slice(0, lineEnd).split(' ');
  const body = text.slice(lineEnd + 2, -2);
  const length = ['RESERVED', 'OK'].includes(words[0]) ? Number(words.at(-1)) : 0;
  return body.length === length ? { words, body } : undefined;
}

/**
 * Returns a function that sends a command and awaits its reply, one call at a time.
 * @param {Config} config
 */
async function open(config) {
  const { hostname, port } = new URL(config.url);
  const socket = connect({ host: hostname, port: Number(port), noDelay: true });
  await once(socket.setEncoding('latin1'), 'connect');
  let received = '';
  /** @type {(reply: Reply) => void} */
  let onReply;
  socket.on('data', (chunk) => {
    received += chunk;
    const reply = parse(received);
    if (!reply) return;
    received = '';
    onReply(reply);
  });
  return async (/** @type {string} */ command, /** @type {string} */ expected) => {
    socket.write(`${command}\r\n`);
    /** @type {Reply} */
    const reply = await new Promise((resolve) => { onReply = resolve; });
    if (reply.words[0] !== expected) throw new Error(`beanstalkd answered ${reply.words[0]}`);
    return reply;
  };
}

/** @type {Driver['producers']} */
export async function producers(config) {
  const call = await open(config);
  return [([item]) => call(`put 0 0 60 256\r\n${JSON.stringify(item)}`, 'INSERTED')];
}

/** @type {Driver['workers']} */
export async function workers(config, took) {
  const worker = await open(config);
  const admin = await open(config);
  async function work() {
    for (;;) {
      const { words: [, id], body } = await worker('reserve', 'RESERVED');
      took(JSON.parse(body));
      await worker(`delete ${id}`, 'DELETED');
    }
  }
  work();
  return async (total) => {
    const stats = (await admin('stats', 'OK')).body.split('\n');
    return [`cmd-delete: ${total}`, 'current-jobs-ready: 0', 'current-jobs-reserved: 0']
      .every((line) => stats.includes(line));
  };
}
