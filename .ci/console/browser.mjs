// Chromium, with every complaint that it makes kept for the check to see.
import assert from 'node:assert/strict';
import axe from 'axe-core';
import { chromium } from 'playwright-core';

/** @typedef {import('playwright-core').Page} Page */

/** @type {string[]} */
const complaints = [];

export const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ['--disable-gpu', '--disable-quic'],
});

export const context = await browser.newContext({
  baseURL: process.env.WORKQUEUE_SERVER,
  timezoneId: 'Asia/Tokyo',
  viewport: { width: 1360, height: 900 },
});
// Generous, since a slow page is updated less often.
context.setDefaultTimeout(120_000);
context.on('weberror', (error) => complaints.push(String(error.error())));
context.on('console', (message) => {
  // Chromium logs a breach of the policy as an error, and also the refusals that we ask for.
  const isRefusal = /^Failed to load resource: .* status of 40[013] /.test(message.text());
  if (message.type() === 'error' && !isRefusal) complaints.push(message.text());
});

export function takeComplaints() {
  return complaints.splice(0);
}

/**
 * Checks the page as it stands: light on a desk, and dark on a phone.
 * @param {Page} page
 */
export async function inspect(page) {
  const title = await page.title();
  await page.evaluate(axe.source);
  for (const [colorScheme, width] of /** @type {const} */ ([
    ['dark', 375],
    ['light', 1360],
  ])) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 900 });
    /** @type {axe.Result[]} */
    const found = await page.evaluate('axe.run({ preload: false }).then((it) => it.violations)');
    const faults = found.flatMap(({ help, nodes }) => nodes.map(({ html }) => `${help}: ${html}`));
    assert.deepEqual(faults, [], `${title}, ${colorScheme}:\n${faults.join('\n')}`);
    const pageWidth = await page.evaluate(() => document.documentElement.scrollWidth);
    assert.ok(pageWidth <= width, `${title} is ${pageWidth} wide in a window of ${width}`);
  }
  assert.deepEqual(takeComplaints(), []);
  console.log(`ok  ${title}`);
}
