// Run in the server's folder, with the workqueue binary as its argument.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { browser, context, inspect, takeComplaints } from './browser.mjs';

const FILE = `Invoice,Supplier,IBAN,Amount,Due date
INV-1,Northwind,SE45 5000,1200.10,03/04/2099 09:00
INV-2,Contoso,missing,12345678901234567890.10,05/04/2099 09:00
INV-3,Fabrikam,DE89 3704,75.00,06/04/2099 09:00
`;
const ROBOT =
  'input=$(cat); case $input in *missing*) echo No such account >&2; exit 65;; esac; echo "$input"';

/** @param {string[]} words */
const workqueue = (...words) =>
  execFileSync(process.argv[2], words, { encoding: 'utf8', stdio: 'pipe' }).trim();
const work = () => workqueue('work', 'Invoices', '--until-empty', '--', 'sh', '-c', ROBOT);

const page = await context.newPage();
/** @param {string} name */
const button = (name) => page.getByRole('button', { name, exact: true });
/** @param {string} name */
const link = (name) => page.getByRole('link', { name, exact: true });
/** @param {string} name */
const field = (name) => page.getByLabel(name, { exact: true });
/** @param {string} text */
const see = (text) => page.getByText(text).first().waitFor();
/** @param {string} reference */
const row = (reference) => page.getByRole('row').filter({ hasText: reference });

async function createQueue() {
  await page.goto('/', { waitUntil: 'commit' });
  await see('Times are in Asia/Tokyo');
  await inspect(page);
  await link('Create a queue').click();
  await field('Name').fill('Invoices');
  await field('SLA').fill('soon');
  await page.keyboard.press('Enter');
  await page.locator('[name=sla][aria-invalid]:focus').waitFor();
  await inspect(page);
  await field('SLA').fill('4h');
  await button('Create queue').click();
  await see('This queue has no items yet');
  await inspect(page);
}

async function upload() {
  await link('Upload file').click();
  await page.waitForURL('**/upload');
  await field('File').setInputFiles({
    name: 'march.csv',
    mimeType: 'text/csv',
    buffer: Buffer.from(FILE),
  });
  await see('set Date order to');
  await inspect(page);
  await field('Date order').selectOption('dmy');
  await see('3 Apr 2099 09:00');
  await field('Invoice').selectOption({ label: 'Reference' });
  await page.getByRole('columnheader', { name: 'Reference' }).waitFor();
  await inspect(page);
  await button('Load 3 items').click();
  await see('Loaded 3 items.');
}

async function watchAWorkerFail() {
  await field('INV-3').check();
  await field('Reference begins with').pressSequentially('INV');
  work();
  await row('INV-2').getByText('No such account').waitFor();
  await row('INV-3').getByText('Processed').waitFor();
  await page.keyboard.type('-2');
  assert.equal(await field('Reference begins with').inputValue(), 'INV-2');
  assert.ok(await field('INV-3').isChecked());
  await page.getByText('More filters').click();
  await inspect(page);
  await button('Search').click();
  await page.waitForURL(/reference-prefix=INV-2&batch=import-\w+#items$/);
}

async function stopWhileHidden() {
  const tab = await context.newPage();
  await tab.clock.install();
  await tab.goto('/');
  /** @param {boolean} value Chromium has no hidden tabs without a screen. */
  const hide = (value) =>
    tab.evaluate((value) => {
      Object.defineProperty(document, 'hidden', { value, configurable: true });
      document.dispatchEvent(new Event('visibilitychange'));
    }, value);
  await hide(true);
  await tab.evaluate(
    'window.calls = 0; const real = fetch; fetch = (...all) => (calls++, real(...all)); 0',
  );
  await tab.clock.runFor(600_000);
  assert.equal(await tab.evaluate('calls'), 0);
  workqueue('queue', 'create', 'Refunds');
  await hide(false);
  await tab.getByRole('link', { name: 'Refunds' }).waitFor();
  await inspect(tab);
  await tab.close();
}

async function correctAndRetry() {
  await link('Skip to the items').press('Enter');
  // Past two ticks and the order.
  for (let stop = 0; stop < 4; stop++) await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await page.waitForURL('**/items/*');
  await field('IBAN').fill('GB29 6016');
  // The update that brings this must leave the form alone.
  workqueue('item', 'review', 'Invoices', 'INV-2', '--status', 'in-review');
  await page.locator('#state').getByText('In review').waitFor();
  await button('Save and retry').click();
  await see('has changed since you opened it');
  await inspect(page);
  await button('Save and retry').click();
  await see('INV-2 is queued again.');
  work();
  await page.locator('#state').getByText('Processed').waitFor();
  const { output } = JSON.parse(workqueue('item', 'show', 'Invoices', 'INV-2', '--json'));
  assert.equal(
    output.trim(),
    '{"Supplier":"Contoso","IBAN":"GB29 6016","Amount":"12345678901234567890.10"}',
  );
  await inspect(page);
}

async function addHoldAndDownload() {
  await page.goto('/queues/Invoices/add');
  await inspect(page);
  await field('Reference').fill('INV-4');
  await field('Input').fill('{"Supplier": "Contoso"}');
  await button('Add item').click();
  await link('Edit').click();
  await button('Save').waitFor();
  await inspect(page);
  await link('Invoices').click();
  await page.waitForURL('**/Invoices');
  assert.ok(await button('Hold').isDisabled());
  await field('Tick all on this page').press('Space');
  await button('Hold').press('Enter');
  await see('3 items will be skipped');
  await see('you ticked: INV-4, INV-3, INV-2, INV-1');
  await inspect(page);
  await button('Hold 1 item').click();
  await see('Held 1 item.');

  await link('On hold 1').click();
  await page.waitForURL('**state=on-hold#items');
  const [download] = await Promise.all([page.waitForEvent('download'), button('CSV').click()]);
  assert.deepEqual(readFileSync(await download.path(), 'utf8').match(/INV-\d/g), ['INV-4']);
  workqueue('item', 'edit', 'Invoices', 'INV-4', '--input', `{"scan":"${'0'.repeat(50_000)}"}`);
  await link('INV-4').click();
  await see('Exact text');
  assert.ok((await page.evaluate(() => document.body.scrollHeight)) < 1500);
  await inspect(page);
  for (const path of ['rules', 'notifications', 'schedules', 'delete']) {
    await page.goto(`/queues/Invoices/${path}`);
    await inspect(page);
  }
}

async function keepRowsStillWhileTicked() {
  await page.goto('/queues/Invoices');
  await field('INV-4').check();
  workqueue('item', 'add', 'Invoices', '--reference', 'INV-5');
  await link('All 5').waitFor();
  assert.equal(await row('INV-5').count(), 0);
  await field('INV-4').uncheck();
  await row('INV-5').waitFor();
  await field('INV-4').check();
}

async function beRefusedAsAReader() {
  await button('Resume').click();
  await button('Resume 1 item').waitFor();

  const key = workqueue('key', 'create', 'audit', '--role', 'reader');
  const tab = await context.newPage();
  while ((await tab.goto('/queues/Invoices'))?.status() !== 401);
  await inspect(tab);
  await tab.getByLabel('Your key').fill(key);
  await tab.keyboard.press('Enter');
  await tab.getByRole('link', { name: 'INV-4' }).waitFor();
  assert.equal(await tab.getByRole('button', { name: 'Resume' }).count(), 0);
  assert.ok(!(await tab.evaluate(() => document.cookie)).includes(key));
  await inspect(tab);

  await button('Resume 1 item').click();
  await see('has the role reader, and may not change items');
  await inspect(page);
  await tab.reload();
  await tab.getByRole('row').filter({ hasText: 'INV-4' }).getByText('On hold').waitFor();
  workqueue('key', 'revoke', 'audit');
  await tab.getByText('Signed out').waitFor();
}

/** It also shows that this check would notice a breach. */
async function blockAnInlineScript() {
  const complaint = page.waitForEvent('console');
  await page.evaluate(() => {
    document.body.append(
      Object.assign(document.createElement('script'), { text: 'document.title = "ran"' }),
    );
  });
  await complaint;
  assert.notEqual(await page.title(), 'ran');
  const [breach, ...others] = takeComplaints();
  assert.match(breach, /Content Security Policy/);
  assert.deepEqual(others, []);
}

try {
  await createQueue();
  await upload();
  await watchAWorkerFail();
  await stopWhileHidden();
  await correctAndRetry();
  await addHoldAndDownload();
  await keepRowsStillWhileTicked();
  await beRefusedAsAReader();
  await blockAnInlineScript();
} catch (error) {
  console.error(`At ${page.url()}:\n${await page.locator('body').innerText()}`, takeComplaints());
  throw error;
} finally {
  await browser.close();
}
