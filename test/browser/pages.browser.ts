import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { startCluster } from '../../src/server/index.ts';
import { launchChromium } from './chromium.ts';
import { eventually, openConsole } from './console-page.ts';
import { holdTransaction, runShop, stockShop } from './shop.ts';

let browser, cluster, client, shop;

test.before(async () => {
  [browser, cluster] = await Promise.all([launchChromium(), startCluster({ nodes: 3 })]);
  client = new Client({ bootstrap: cluster.grpc });
  shop = await stockShop(client);
});

test.after.always(async () => {
  await Promise.all([browser.close(), client.close()]);
  await cluster.stop();
});

const consoleTest = (title, script) =>
  test(`${title} (quick)`, async (t) => {
    const user = await openConsole(t, browser, `http://${cluster.node(2).http}`);
    await script(t, user);
    t.deepEqual(user.problems, []);
  });

consoleTest(
  'a topic is created, altered and deleted',
  async (t, { page, visit, press, fill, follow, says, lists }) => {
    await visit('topics');
    await press('Create topic');
    await fill({
      Name: 'returns',
      Partitions: '25',
      Replicas: '4',
      Settings: 'retention.ms = 60000\r\n',
    });
    await press('Create topic');
    await page.locator('dialog').getByRole('alert').waitFor();
    await fill({ Replicas: '2' });
    await press('Create topic');
    await says(/1–20 of 25/);
    await press('Next page');
    await page.reload();
    await lists(
      'Replicas',
      ['Partition'],
      [20, 20, 21, 21, 22, 22, 23, 23, 24, 24].map((each) => `Partition ${each}`),
    );

    await press('Add partitions');
    await fill({ 'New total': '26' });
    await press('Add partitions');
    await says(/21–26 of 26/);

    await follow('Settings');
    await page
      .getByRole('row', { name: /^retention\.ms/ })
      .getByRole('button')
      .click();
    await says(/will be deleted for good/);
    await fill({ Value: 'soon' });
    await press('Change setting');
    await eventually(t, () => page.getByRole('alert').innerText(), /retention\.ms.*whole number/);
    await fill({ Value: '7200000' });
    await press('Change setting');
    await lists('Settings', ['Value', 'Source'], /^72000002 h\|This topic$/m);

    await press('Delete');
    t.true(await page.getByRole('button', { name: 'Delete topic' }).isDisabled());
    await page.keyboard.press('Escape');
    t.is((await client.describeTopic('returns')).partitions.length, 26);
    await press('Delete');
    await fill({ 'Type the topic’s name to confirm': 'returns' });
    await press('Delete topic');
    await says(/Deleted returns/);
    await t.throwsAsync(client.describeTopic('returns'), { code: 'UNKNOWN_TOPIC' });
    await page.goBack();
    await says(/Not found/);
  },
);

consoleTest(
  'a partition shows each replica’s offsets and its segments, and is trimmed',
  async (_t, { visit, follow, press, fill, lists }) => {
    await visit('topics?topic=payments');
    await follow('Partition 0');
    await lists('Replicas', ['Last stable', 'High watermark', 'Log end'], Array(3).fill('6|11|11'));
    await visit('topics?topic=orders&partition=0');
    await lists('Segments', ['State'], /^Active\nSealed\n/);
    await press('Delete old records');
    await fill({ 'First offset to keep': '5' });
    await press('Delete records');
    await lists('Replicas', ['Start'], ['5', '5', '5']);
  },
);

consoleTest(
  'records are browsed, filtered, produced and followed',
  async (t, { page, visit, follow, press, fill, says, lists, cells }) => {
    await client.createTopic('notes');
    await visit('records');
    await follow('notes');
    await says(/No records here/);
    const notes = Array.from({ length: 120 }, (_, at) => ({
      value: `note ${at}`,
      timestampMs: Date.UTC(2024, 0, 1, 0, at),
    }));
    await client.append('notes', 0, notes);
    await press('Refresh');
    await lists('Records', ['Value'], /^note 119\n[^]*\nnote 70$/);
    await press('Load older');
    await lists('Records', ['Value'], /^note 119\n[^]*\nnote 20$/);

    await page.getByLabel('Start at').selectOption('time');
    await fill({ 'Local time': '2024-01-01T01:58' });
    await lists('Records', ['Offset'], ['118', '119']);
    await visit('records?topic=notes&from=offset&at=100');
    await fill({ 'Filter by key, value or header': 'NOTE 11' });
    await lists('Records', ['Offset'], /^110\n[^]*\n119$/);

    await visit('records?topic=notes');
    await press('Produce');
    await press('JSON');
    await fill({ Key: 'k', Value: '{"id":', Headers: 'trace=a=b' });
    await press('Produce record');
    await says(/not valid JSON/);
    await fill({ Value: '{"id":12345678901234567890,"tags":[]}' });
    await press('Produce record');
    await follow('120');
    await says(/\{\n {2}"id": 12345678901234567890,\n {2}"tags": \[\]\n\}/);
    t.deepEqual(await cells('Headers', 'Name', 'Value'), ['trace|a=b']);
    await press('Hex');
    await says(/000000 {2}7b 22 69 64/);
    await press('Close');

    await press('Follow live');
    for (const value of ['one', 'two']) {
      await client.append('notes', 0, [{ value }]);
      await lists('Records', ['Value'], new RegExp(`^${value}\n`));
    }
    t.deepEqual((await cells('Records', 'Offset')).slice(0, 4), ['122', '121', '120', '119']);
  },
);

consoleTest(
  'the transaction that holds readers back is found, watched and ended',
  async (t, { page, visit, follow, press, says, lists }) => {
    await visit('records?topic=payments&partition=0&from=oldest');
    await lists('Records', ['Offset'], ['0', '1']);
    await page.getByLabel('Show markers').check();
    const fates = (third) => [
      'Committed',
      'Committed',
      'Commit marker',
      'Aborted',
      'Aborted',
      'Abort marker',
      third,
      third,
      'Committed',
      'Commit marker',
      '',
    ];
    await lists('Records', ['Transaction'], fates('Open'));

    const watcher = await openConsole(t, browser, `http://${cluster.node(3).http}`);
    await watcher.visit('transactions');
    await watcher.lists(
      'Transactions',
      ['Transactional id (TID)', 'State', 'Epoch'],
      /^refunds\|OngoingHolds readers back\|0\ncheckout-1\|CompleteCommit/,
    );
    await watcher.lists(
      'Held partitions',
      ['Partition', 'Held by', 'Readers stop at'],
      ['payments/0|refunds|6'],
    );
    await watcher.follow('refunds');
    await watcher.follow('Statechart');
    await watcher.page.locator('[data-state="ongoing.open"][aria-current=true]').waitFor();
    await shop.commitRefunds();
    await watcher.says(/ongoing\.open → marking\.prepareCommit/);
    await lists('Records', ['Transaction'], fates('Committed'));
    t.deepEqual(watcher.problems, []);

    for (const link of ['Transactions', 'stuck']) {
      const commit = await holdTransaction(client, 'stuck', [
        { topic: 'payments', partition: 1, value: 'x' },
      ]);
      await visit('transactions');
      await follow(link);
      if (link === 'stuck') await says(/Held back by this transaction/);
      await press('Abort');
      await press('Abort transaction');
      await says(/CompleteAbort[^]*Aborted the transaction/);
      await t.throwsAsync(commit());
    }
  },
);

consoleTest(
  'a group’s offsets are reset after a preview, and it is deleted',
  async (t, { page, visit, follow, press, fill, says, lists }) => {
    await visit('groups');
    await lists('Groups', ['Group', 'State', 'Lag'], /^nightly-report\|Empty\|(2,995|3,000)$/m);
    await follow('nightly-report');
    await press('Reset offsets');
    await page.getByLabel('Move to').selectOption('offset');
    await fill({ Partition: '1', Offset: '9' });
    await press('Preview');
    await lists('New offsets', ['Partition', 'New offset'], ['orders/1|9']);
    t.is((await client.committedOffsets('nightly-report'))[1].offset, 0);
    await press('Reset offsets');
    await lists('Offsets', ['Partition', 'Committed'], /^orders\/1\|9$/m);
    const { partitions } = await client.describeGroup('nightly-report');
    await lists(
      'Offsets',
      ['Lag'],
      partitions.map(({ lag }) => `${lag}`),
    );

    await press('Delete');
    await press('Delete group');
    await says(/No groups yet/);
  },
);

consoleTest(
  'traffic shows in the cluster’s charts, a group’s members and a replica’s events',
  async (t, { page, visit, follow, press, says, lists }) => {
    const closing = new AbortController();
    const running = runShop(client, shop.producer, closing.signal);
    t.teardown(() => (closing.abort(), running));
    await visit('');
    await says(/Healthy[^]*3 of 3/);
    await says(/Written\s+[\d.]+ KiB\/s[^]*p99\s+[\d.]+ m?s/);
    await lists('Brokers', ['Status', 'Disk'], /^(Live\|.+ free\n?){3}$/);
    await lists('Quorum', ['Role'], /^(Voter\n)*Leader(\nVoter)*$/);

    await visit('groups?group=fulfilment');
    await lists(
      'Members',
      ['Client id', 'Assigned partitions'],
      /^(warehouse-\d\|orders \d, \d, \d\n?){2}$/,
    );
    await says(/Offsets left to read\s+\d/);
    t.true(await page.getByRole('button', { name: 'Reset offsets' }).isDisabled());
    await follow('Statechart');
    await says(/consumer\.stable/);

    await follow('Replica');
    await follow('orders');
    await says(/append\s+× \d+/);
    await press('leader.serving');
    await says(/handOver → leader\.handingOver/);
    for (const kind of ['Broker', 'Quorum', 'Controller']) {
      await follow(kind);
      await page.getByRole('group', { name: `Statechart of ${kind}, in state` }).waitFor();
    }
  },
);

consoleTest('a replica move shows while it lasts', async (_t, { visit, says, lists }) => {
  await client.createTopic('moving', { replicas: 1 });
  for (let count = 0; count < 8; count++)
    await client.append('moving', 0, [{ value: Buffer.alloc(900_000) }]);
  const [{ leader }] = (await client.describeTopic('moving')).partitions;
  const to = (leader % 3) + 1;
  await client.placement.throttleMoves({ sendRate: 1024, receiveRate: 1024 });
  await client.placement.move([{ topic: 'moving', partition: 0, replicas: [to] }]);
  await visit('cluster');
  await lists(
    'Replica moves',
    ['Partition', 'From nodes', 'To nodes'],
    [`moving/0|${leader}|${to}`],
  );
  await says(/Under-replicated\s+0/);
  await visit('topics?topic=moving');
  await lists('Replicas', ['Role'], ['Joining', 'Leader']);
});

consoleTest(
  'the keyboard alone gets around, and the theme is kept',
  async (t, { page, visit, says, lists, press }) => {
    const { keyboard } = page;
    const focused = () => page.evaluate(() => document.activeElement.textContent);
    await visit('nowhere');
    await says(/There is no such page/);
    await keyboard.type('gt');
    await says(/Create topic/);
    await keyboard.type('/inv');
    await lists('Topics', ['Topic'], ['inventory']);
    t.regex(page.url(), /#\/topics\?filter=inv$/);
    await keyboard.press('Tab');
    await keyboard.press('Enter');
    await page.locator('dialog input:focus').waitFor();
    await keyboard.press('Escape');
    await eventually(t, focused, 'Create topic');
    await keyboard.press('Tab');
    await keyboard.press('Enter');
    await eventually(t, () => page.title(), 'inventory · Keelson');

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await press('Dark theme');
    await page.reload();
    await says(/inventory/);
    t.not(await background(), light);
  },
);
