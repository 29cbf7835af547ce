/**
 * Pictures every view, in both themes, into build/screenshots, and renews the one in docs/images.
 * Names given as arguments pick views.
 */
import { copyFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '../../src/client/index.ts';
import { startCluster } from '../../src/server/index.ts';
import { launchChromium, openPage } from './chromium.ts';
import { runShop, stockShop } from './shop.ts';

/** The charts fill as time passes. */
const CHART_MS = Number(process.env.CHART_MS ?? 60_000);

const press = (name) => (page) => page.getByRole('button', { name, exact: true }).first().click();
type Views = Record<string, [address: string, ...steps: ((page) => Promise<unknown>)[]]>;

const views: Views = {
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

async function signIn(page) {
  await page.getByLabel('User name').fill(secure.admin.user);
  await page.getByLabel('Password').fill(secure.admin.password);
  await press('Sign in')(page);
  await page.getByText('No topics yet').waitFor();
}

/** Of a secure cluster that holds nothing. */
const emptyViews: Views = { 'sign-in': ['topics'], 'topics-empty': ['topics', signIn] };

async function picture(page, name) {
  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme });
    await sleep(1100);
    await page.locator('.spinner').first().waitFor({ state: 'detached' });
    const path = `build/screenshots/${name}-${colorScheme}.png`;
    await page.screenshot({ path, fullPage: name.startsWith('actor') });
    if (path.endsWith('/cluster-light.png')) await copyFile(path, 'docs/images/console.png');
  }
}

const cluster = await startCluster({ nodes: 3 });
const client = new Client({ bootstrap: cluster.grpc });
const { producer } = await stockShop(client);
const closing = new AbortController();
const running = runShop(client, producer, closing.signal);
const stopShop = () => (closing.abort(), running);

const secure = await startCluster({ secure: true });
const browser = await launchChromium();
try {
  const { page } = await openPage(browser, { ignoreHTTPSErrors: true });
  const wanted = process.argv.slice(2);
  const sites = {
    [`http://${cluster.node(1).http}`]: views,
    [`https://${secure.node(1).http}`]: emptyViews,
  };
  for (const [origin, shown] of Object.entries(sites)) {
    for (const [name, [address, ...steps]] of Object.entries(shown)) {
      if (wanted.length > 0 && !wanted.includes(name)) continue;
      await page.goto(`${origin}/#/${address}`);
      for (const step of steps) await step(page);
      await picture(page, name);
      await page.keyboard.press('Escape');
    }
  }
} finally {
  await browser.close();
  await stopShop();
  await client.close();
  await Promise.all([cluster.stop(), secure.stop()]);
}
