// Completed jobs are always deleted.
import { Logger, makeWorkerUtils, run, runMigrations } from 'graphile-worker';
import pg from 'pg';

/** @import { Config, Driver, Item } from './load.mjs' */

// The producers share this many connections. Each runner has as many, and one to listen on.
const CONNECTIONS = 10;
const logger = new Logger(() => (level, message) => {
  if (level === 'error') console.error(message);
});

/** @param {Config} config */
const common = (config) => ({ connectionString: config.url, logger });

/** @type {NonNullable<Driver['setup']>} */
export const setup = (config) => runMigrations(common(config));

/** @type {Driver['producers']} */
export async function producers(config) {
  const utils = await makeWorkerUtils({ ...common(config), maxPoolSize: CONNECTIONS });
  return Array(config.clients).fill((/** @type {Item[]} */ items) => config.batch === 1
    ? utils.addJob('q', items[0])
    : utils.addJobs(items.map((payload) => ({ identifier: 'q', payload }))));
}

/** @type {Driver['workers']} */
export async function workers(config, took) {
  // A runner takes a batch into its local queue, and completes together the jobs that end together.
  const batching = {
    concurrentJobs: 24,
    localQueue: { size: config.batch },
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0,
  };
  const [runners, settings] = config.batch === 1
    ? [1, { concurrentJobs: config.clients }]
    : [config.clients, batching];
  for (let i = 0; i < runners; i++) {
    await run({
      ...common(config),
      noHandleSignals: true,
      crontab: '',
      taskList: { q: (payload) => took(/** @type {Item} */ (payload)) },
      preset: { worker: { ...settings, maxPoolSize: CONNECTIONS + 1 } },
    });
  }
  const admin = new pg.Pool({ connectionString: config.url });
  const anyJob = 'SELECT FROM graphile_worker._private_jobs LIMIT 1';
  return async () => (await admin.query(anyJob)).rowCount === 0;
}
