/**
 * Pictures every view, in both themes, into build/screenshots, and renews the one in docs/images.
 * Names given as arguments pick views.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '../../src/client/index.ts';
import { startCluster } from '../../src/server/index.ts';
import { launchChromium, openPage } from './chromium.ts';
import { runShop, stockShop } from './shop.ts';

/** The charts fill as time passes. */
const CHART_MS = Number(process.env.CHART_MS ?? 60_000);

const press = (name) => (page) => page.getByRole('button', { name, exact: true }).first().click();
const views = {
  cluster: ['cluster', () => sleep(CHART_MS)],
  topics: ['topics'],
  'topic-create': ['topics', press('Create topic')],
  topic: ['topics?topic=payments'],
  'topic-settings': ['topics?topic=orders&tab=settings'],
  'topic-delete': ['topics?topic=orders', press('Delete')],
  'topic-missing': ['topics?topic=nothing'],
  partition: ['topics?topic=orders&partition=0'],
  'records-choice': ['records'],
  records: ['records?topic=orders'],
  'records-json': ['records?topic=orders&format=json&filter=sextant'],
  'records-raw': ['records?topic=payments&partition=0&from=oldest&raw=true'],
  record: ['records?topic=orders&record=0:7'],
  produce: ['records?topic=orders&from=time&at=0', press('Produce')],
  groups: ['groups'],
  group: ['groups?group=fulfilment', () => sleep(CHART_MS / 2)],
  'group-reset': ['groups?group=nightly-report', press('Reset offsets'), press('Preview')],
  transactions: ['transactions'],
  transaction: ['transactions?id=refunds'],
  'actor-broker': ['actors'],
  'actor-quorum': ['actors?kind=quorum'],
  'actor-replica': ['actors?kind=replica&name=orders', press('leader.serving')],
  'actor-group': ['actors?kind=group&name=fulfilment'],
  'actor-transaction': ['actors?kind=transaction&name=refunds'],
  'cluster-degraded': ['cluster', () => cluster.node(3).stop(), () => sleep(3000)],
  'topic-degraded': ['topics?topic=orders'],
  'node-lost': ['topics', () => stopShop(), () => cluster.node(1).stop(), () => sleep(2000)],
};

const cluster = await startCluster({ nodes: 3 });
const client = new Client({ bootstrap: cluster.grpc });
const { producer } = await stockShop(client);
const closing = new AbortController();
const running = runShop(client, producer, closing.signal);
const stopShop = () => (closing.abort(), running);

const browser = await launchChromium();
try {
  const { page } = await openPage(browser);
  const wanted = process.argv.slice(2);
  for (const [name, [address, ...steps]] of Object.entries(views)) {
    if (wanted.length > 0 && !wanted.includes(name)) continue;
    await page.goto(`http://${cluster.node(1).http}/#/${address}`);
    for (const step of steps) await step(page);
    for (const colorScheme of ['light', 'dark']) {
      await page.emulateMedia({ colorScheme });
      await sleep(1100);
      await page.screenshot({
        path: `build/screenshots/${name}-${colorScheme}.png`,
        fullPage: name.startsWith('actor'),
      });
      if (name === 'cluster' && colorScheme === 'light')
        await page.screenshot({ path: 'docs/images/console.png' });
    }
    await page.keyboard.press('Escape');
  }
} finally {
  await browser.close();
  await stopShop();
  await client.close();
  await cluster.stop();
}
