/** Times each of the console's views on a large cluster, in Chromium with an empty cache. */
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { cpus } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { program } from 'commander';
import type { Browser } from 'playwright-core';
import { Client } from '../../src/client/index.ts';
import { launchChromium, openPage } from '../../test/browser/chromium.ts';
import { packageRoot } from '../../test/interop/peers/installation.ts';
import { describeMachine } from '../report.ts';
import { quantile } from '../statistics.ts';
import { keelsonCommand } from '../systems/keelson.ts';
import { timed } from '../waiting.ts';
import { stock } from './stock.ts';

const TARGET_MS = 1000;
/** A checkpoint begins up to 30 s after a change, so a shorter lull may come before the work. */
const LULL_MS = 32_000;
const SAMPLE_MS = 2000;

const flags = program
  .name('npm run bench:console --')
  .option('--partitions <n>', 'of the widest topic', Number, 10_000)
  .option('--records <n>', 'in the longest partition', Number, 1_000_000)
  .option('--rounds <n>', 'for each view', Number, 5)
  .option('--base-port <n>', 'the first of twelve', '27400')
  .option('--dir <dir>', 'a real disk with 2 GB free', join(packageRoot, '.cache'))
  .parse()
  .opts<{ partitions: number; records: number; rounds: number; basePort: string; dir: string }>();

const rowOf = (table: string) => `table[aria-label="${table}"] tbody tr`;
const middle = Math.floor(flags.records / 2);

/** Each view's address, and what must be on the screen for it to count as usable. */
const views: Record<string, readonly [address: string, selector: string]> = {
  Cluster: ['cluster', `main:has(.heading .badge):has(${rowOf('Quorum')}) ${rowOf('Brokers')}`],
  Topics: ['topics?page=2', rowOf('Topics')],
  'Wide topic, last page': [`topics?topic=wide&page=${flags.partitions}`, rowOf('Replicas')],
  'Wide topic, settings': ['topics?topic=wide&tab=settings', rowOf('Settings')],
  'Partition and segments': ['topics?topic=long&partition=0', rowOf('Segments')],
  'Records, newest': ['records?topic=long', rowOf('Records')],
  'Records, from the middle': [`records?topic=long&from=offset&at=${middle}`, rowOf('Records')],
  'Records of 64 partitions': ['records?topic=merged', rowOf('Records')],
  'Records of the wide topic': ['records?topic=wide&raw=true', rowOf('Records')],
  'Records, filter with no match yet': ['records?topic=long&filter=absent', '.pager'],
  Groups: ['groups', rowOf('Groups')],
  'Group of the wide topic': ['groups?group=wide-readers&order=lag', rowOf('Offsets')],
  Transactions: ['transactions', rowOf('Held partitions')],
  'Actor of a replica': [
    `actors?kind=replica&name=wide&partition=${flags.partitions - 1}`,
    '.leaf.active',
  ],
};

/** From the start of the navigation to the frame that shows it, by the page's own clock. */
async function timeView(browser: Browser, url: string, selector: string): Promise<number> {
  const { page, problems } = await openPage(browser);
  await page.addInitScript(`
    window.shownMs = new Promise((resolve) => {
      const look = () =>
        document.querySelector(${JSON.stringify(selector)})
          ? setTimeout(() => resolve(performance.now()))
          : requestAnimationFrame(look);
      look();
    });`);
  await page.goto(url, { waitUntil: 'commit' });
  await page.locator(selector).first().waitFor({ timeout: 120_000 });
  const ms = await page.evaluate<number>('window.shownMs');
  await page.context().close();
  if (problems.length > 0) throw new Error(problems.join('\n'));
  return ms;
}

/** After the writes, the nodes make a folder for each replica, on the cores that the browser needs. */
async function untilMostlyIdle(): Promise<void> {
  const idleMs = () => cpus().reduce((sum, { times }) => sum + times.idle / cpus().length, 0);
  for (let lullMs = 0; lullMs < LULL_MS;) {
    const before = idleMs();
    await sleep(SAMPLE_MS);
    lullMs = (idleMs() - before) / SAMPLE_MS < 0.8 ? 0 : lullMs + SAMPLE_MS;
  }
}

mkdirSync(flags.dir, { recursive: true });
const scratch = mkdtempSync(join(resolve(flags.dir), 'bench-'));
function cluster(...words: string[]) {
  const { program: node, args } = keelsonCommand(
    'cluster',
    ...words,
    '--dir',
    join(scratch, 'cluster'),
    '--json',
  );
  return JSON.parse(execFileSync(node, args, { encoding: 'utf8' })) as {
    nodes: { grpc: string; http: string }[];
  };
}
process.on('exit', () => {
  cluster('down');
  rmSync(scratch, { recursive: true, force: true, maxRetries: 10 });
});

console.log(await describeMachine(scratch, false));
const { nodes } = cluster('up', '--nodes', '3', '--base-port', flags.basePort);
const client = new Client({ bootstrap: nodes.map(({ grpc }) => grpc), timeoutMs: 300_000 });
await stock(client, flags);
const settleSeconds = (await timed(untilMostlyIdle)) - LULL_MS / 1000;
console.log(`The nodes took ${settleSeconds.toFixed(0)} s to settle.`);

const browser = await launchChromium();
const origin = `http://${nodes[0]!.http}`;
console.log(`\n${flags.partitions} partitions of 3 replicas, and ${flags.records} records.\n`);
console.log('| View | Median, ms | Slowest, ms |\n|---|--:|--:|');
for (const [name, [address, selector]] of Object.entries(views)) {
  const times: number[] = [];
  while (times.length < flags.rounds)
    times.push(await timeView(browser, `${origin}/#/${address}`, selector));
  console.log(
    `| ${name} | ${quantile(times, 0.5).toFixed(0)} | ${Math.max(...times).toFixed(0)} |`,
  );
  if (quantile(times, 0.5) > TARGET_MS) process.exitCode = 1;
}
const searchMs = await timeView(
  browser,
  `${origin}/#/records?topic=long&filter=key-0.`,
  rowOf('Records'),
);
console.log(
  `\nA filter finds the oldest record, from the newest, in ${(searchMs / 1000).toFixed(1)} s.`,
);
await Promise.all([browser.close(), client.close()]);
