import { once } from 'node:events';
import { createServer } from 'node:http';
import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { startCluster } from '../../src/server/index.ts';
import { launchChromium, openPage } from './chromium.ts';
import { openConsole } from './console-page.ts';
import { holdTransaction } from './shop.ts';

const MARKUP = `<img src=x onerror=alert(1)>"'</td>&amp;#?%2F/..`;

let browser, cluster, client, origin;

test.before(async () => {
  [browser, cluster] = await Promise.all([launchChromium(), startCluster({ topics: ['inbox'] })]);
  client = new Client({ bootstrap: cluster.grpc });
  origin = `http://${cluster.node(1).http}`;
});

test.after.always(async () => {
  await Promise.all([browser.close(), client.close()]);
  await cluster.stop();
});

test('markup stays text, and no record or name breaks the page (quick)', async (t) => {
  const { page, problems, visit, follow, press, says, lists } = await openConsole(
    t,
    browser,
    origin,
  );
  const isIntact = async () => {
    t.is(await page.locator('img').count(), 0);
    t.true(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  };
  await client.append('inbox', 0, [
    { key: MARKUP, value: MARKUP, headers: [{ key: MARKUP, value: MARKUP }] },
    { key: '', value: Buffer.from([0xff, 0, 0x3c]), timestampMs: -1 },
    { value: `a${'é'.repeat(400_000)}` },
    { key: 'gpj.\u202eexe\u001b', value: '['.repeat(50_000) },
  ]);
  await visit('records?topic=inbox&from=oldest');
  await lists(
    'Records',
    ['Key', 'Value'],
    [
      `${MARKUP}|${MARKUP}`,
      'empty|binaryff 00 3c',
      `null|781 KiBa${'é'.repeat(255)}…`,
      `gpj.\\u202eexe\\u001b|48.8 KiB${'['.repeat(512)}…`,
    ],
  );
  await press('JSON');
  await isIntact();
  await follow('0');
  await lists('Headers', ['Name', 'Value'], [`${MARKUP}|${MARKUP}`]);
  await isIntact();
  await press('Close');
  await follow('2');
  await says(/781 KiB, cut to the first 64 KiB/);
  await press('Close');

  const name = MARKUP + 'w'.repeat(400);
  const consumer = client.consumer({ group: name, clientId: MARKUP, topics: ['inbox'] });
  await consumer.poll();
  const commit = await holdTransaction(client, name, [{ topic: 'inbox', value: 'x' }]);
  for (const list of ['transactions', 'groups']) {
    await visit(list);
    await follow(name);
    await page.getByRole('heading', { name, exact: true }).waitFor();
    if (list === 'groups') await lists('Members', ['Client id'], [MARKUP]);
    await isIntact();
    await follow('Statechart');
    await says(/Statechart on node 1/);
    await isIntact();
  }
  await Promise.all([commit(), consumer.close()]);

  await visit(`topics?topic=${encodeURIComponent(MARKUP)}`);
  await says(/Topic name "<img/);
  await visit('records?topic=inbox&partition=99999999999&at=%ZZ');
  await says(/partition must be a whole number/);
  await isIntact();
  t.deepEqual(problems, []);
});

test('a page of another site can neither drive nor read the console (quick)', async (t) => {
  const site = createServer((_request, response) =>
    response.setHeader('content-type', 'text/html').end('<body>'),
  );
  await once(site.listen(0, '127.0.0.1'), 'listening');
  const { page } = await openPage(browser);
  t.teardown(() =>
    page
      .context()
      .close()
      .then(() => site.close()),
  );
  const statuses = [];
  page.on(
    'response',
    (response) => response.url().startsWith(origin) && statuses.push(response.status()),
  );
  await page.goto(`http://127.0.0.1:${site.address().port}`);

  const outcomes = await page.evaluate(async (node) => {
    const body = JSON.stringify({ topic: 'inbox', topicId: '' });
    const attempt = (path, options) =>
      fetch(`${node}${path}`, options).then(
        (response) => response.text(),
        () => 'blocked',
      );
    const frame = Object.assign(document.createElement('iframe'), { src: node });
    await new Promise((resolve) =>
      document.body.appendChild(frame).addEventListener('load', resolve),
    );
    return [
      await attempt('/api/deleteTopic', {
        method: 'POST',
        body,
        headers: { 'content-type': 'application/json' },
      }),
      await attempt('/api/deleteTopic', { method: 'POST', body, mode: 'no-cors' }),
      await attempt('/', {}),
    ];
  }, origin);
  t.deepEqual(outcomes, ['blocked', '', 'blocked']);
  t.deepEqual([...new Set(statuses)], [403]);
  t.is((await client.describeTopic('inbox')).name, 'inbox');

  // The browser takes every name under localhost for loopback, as a site's own DNS could have it do.
  const renamed = await page.goto(origin.replace('127.0.0.1', 'other.localhost'));
  t.is(renamed.status(), 403);
  const own = await page.goto(origin);
  t.regex(own.headers()['content-security-policy'], /default-src 'none'.*frame-ancestors 'none'/);
});
