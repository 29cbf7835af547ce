import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import test from 'ava';
import { keelson, launch, until } from '../support/command-line.ts';
import { scratchFolder } from '../support/scratch-folder.ts';
import { launchChromium, openPage } from './chromium.ts';

const MARKUP = '</script><img src=x onerror=alert(1)>';

let browser;
let lab;

async function serve(...parts) {
  const { child, printed, finished } = launch('lab', ...parts, '--no-open --json');
  await until(() => printed().includes('\n') || child.exitCode !== null);
  const stop = () => (child.kill('SIGINT'), finished);
  return { url: JSON.parse(printed()).url, stop };
}

test.before(async () => {
  [browser, lab] = await Promise.all([launchChromium(), serve()]);
});
test.after.always(() => Promise.all([browser?.close(), lab?.stop()]));

async function visit(t, url) {
  const { page, problems } = await openPage(browser);
  t.teardown(() => page.context().close());
  const requests = [];
  page.on('request', (request) => requests.push(request.url()));
  await page.goto(url);
  const press = async (name) => {
    await page.getByRole('button', { name, exact: true }).click();
    await page.evaluate(() => new Promise(requestAnimationFrame));
    await page.locator('main[aria-busy=true]').waitFor({ state: 'detached' });
  };
  const region = (name) => page.getByRole('region', { name, exact: true });
  const current = page.locator('.diagram [aria-current=step]');
  return { page, problems, requests, press, region, current };
}

test('a student steps through a lesson, and switches off its safeguard (quick)', async (t) => {
  const { page, problems, requests, press, region, current } = await visit(t, lab.url);
  await page.getByRole('link', { name: /A coordinator dies/ }).click();
  t.regex(await current.innerText(), /A teller moves money/);
  await current.getByText('coordinator', { exact: true }).hover();
  t.true(await page.getByRole('tooltip', { name: /decides the transactions/ }).isVisible());

  await page.keyboard.press('ArrowRight');
  await current.getByText('begin a transaction').waitFor();
  await page.keyboard.press('Shift+ArrowRight');
  await current.getByText('The teller commits').waitFor();
  await page.keyboard.press('Shift+ArrowRight');
  await current.getByText('The debit is now visible').waitFor();
  await page.waitForURL(lab.url + (await current.getByRole('link').getAttribute('href')));
  await page.reload();
  t.regex(await current.innerText(), /The debit is now visible/);
  t.regex(await region('debits/0').innerText(), /read_committed sees\s+debit-ann/);
  t.regex(await region('credits/0').innerText(), /read_committed sees\s+nothing/);
  t.regex(await region('__transaction_state/0').innerText(), /PrepareCommit/);
  await press('Statecharts');
  await page.getByRole('group', { name: /in state marking\.prepareCommit/ }).waitFor();
  await press('Logs and readers');
  await page.keyboard.press('ArrowLeft');
  await current.getByText('marker written').waitFor();
  t.is(await region('Anomalies').count(), 0);

  await press('Off');
  t.regex(await region('Anomalies').innerText(), /torn-transaction/);
  await region('Anomalies').getByRole('link').last().click();
  await current.getByText(/final read of credits/).waitFor();
  t.regex(await region('credits/0').innerText(), /ABORT/);
  t.deepEqual(problems, []);
  t.deepEqual(
    requests.filter((url) => !url.startsWith(lab.url)),
    [],
  );
});

test('every lesson shows its first and last step in both panels, both ways', async (t) => {
  const { lessons } = await (await fetch(`${lab.url}catalog`)).json();
  const { page, problems, press, region } = await visit(t, lab.url);
  for (const { name, title, anomalies } of lessons) {
    await page.goto(`${lab.url}#lesson=${name}`);
    await page.getByRole('heading', { name: title }).waitFor();
    await press('Statecharts');
    await press('Last step (End)');
    await page.getByText('found no').waitFor();
    await press('Now run it without the safeguard');
    await press('Logs and readers');
    await press('Last step (End)');
    t.true((await region('Anomalies').innerText()).startsWith(anomalies[0]), name);
  }
  t.deepEqual(problems, []);
});

test('in free play a student loses a write, and exports the game with its text as text (quick)', async (t) => {
  const { page, problems, press, region } = await visit(t, lab.url);
  await page.getByRole('link', { name: 'Start playing' }).click();
  await press('Start as TID “job”');
  await press('Begin');
  await page.getByLabel('Value').fill(MARKUP);
  await press('Send');
  t.regex(await region('orders/0').innerText(), /read_committed sees\s+nothing/);
  await press('Commit');
  t.true((await region('orders/0').locator('dd').first().innerText()) === MARKUP);

  await page.getByLabel('Acks').selectOption('acks=1');
  for (const move of ['Send', 'Cut off', 'Send', 'Crash', 'Wait 3 s', 'Audit']) await press(move);
  t.regex(await region('Anomalies').innerText(), /lost-write: record-3/);

  const file = join(scratchFolder(t), 'game.html');
  const downloading = page.waitForEvent('download');
  await page.getByRole('link', { name: 'Export' }).click();
  await (await downloading).saveAs(file);
  await press('Undo');
  t.is(await region('Anomalies').count(), 0);

  const saved = await visit(t, pathToFileURL(file).href);
  t.regex(await saved.region('Anomalies').innerText(), /lost-write: record-3/);
  t.true((await saved.region('orders/0').innerText()).includes(MARKUP));
  t.is(await saved.page.locator('img').count(), 0);
  t.deepEqual([...problems, ...saved.problems], []);
});

test('a refused move is explained, and the game goes on', async (t) => {
  const { page, press, region } = await visit(t, `${lab.url}#play=[]`);
  await press('Send');
  await page.getByLabel('Value').fill('record-1');
  await press('Send');
  t.regex(await page.getByRole('alert').innerText(), /"record-1" was sent to orders before/);
  await press('Send');
  t.regex(await region('orders/0').innerText(), /record-1, record-2/);
});

test('an exported lesson needs no server, and holds both variants (quick)', async (t) => {
  const file = join(scratchFolder(t), 'a lésson.html');
  t.is((await keelson('lab run lost-acknowledgement --export', [file])).status, 0);
  const { page, problems, requests, press, region } = await visit(t, pathToFileURL(file).href);
  await press('Last step (End)');
  t.regex(await region('orders/0').innerText(), /sees\s+order-1, order-2\n/);
  await press('Off');
  await page.keyboard.press('End');
  await region('orders/0').getByText('order-1, order-2, order-2').first().waitFor();
  t.regex(await region('Anomalies').innerText(), /^duplicate/);
  await press('Dark theme');
  await press('Glossary');
  t.regex(await page.getByRole('dialog').innerText(), /high watermark/);
  t.deepEqual(problems, []);
  t.deepEqual(
    requests.filter((url) => !url.startsWith('file:')),
    [],
  );
});

test('a failing seed opens at its anomaly, with few of its rows in the page (quick)', async (t) => {
  const out = scratchFolder(t);
  const { stdout } = await keelson('verify sim --plant retry-as-new --shrink 0 --threads 1 --out', [
    out,
  ]);
  const [, words] = /keelson lab (seed .*)/.exec(String(stdout));
  const server = await serve(words);
  t.teardown(server.stop);
  const { page, problems, press, region, current } = await visit(t, server.url);
  t.regex(await region('Anomalies').innerText({ timeout: 120_000 }), /^duplicate/);
  t.regex(await current.innerText(), /proof/);
  await page.getByLabel('Routine').check();
  await page.getByLabel('Replication').check();
  const total = Number(
    (await page.locator('.count').innerText()).split('of')[1].replaceAll(',', ''),
  );
  t.true(total > 2000);
  t.true((await page.locator('.diagram li').count()) <= 300);
  await press('Statecharts');
  await press('First step (Home)');
  t.regex(await current.innerText(), /node 1 starts/);
  t.deepEqual(problems, []);
});

test('a teacher’s lesson is listed, and a mistake in it is shown', async (t) => {
  const file = join(scratchFolder(t), 'mine.mjs');
  const source = readFileSync('examples/lab/impatient-retry.js', 'utf8');
  writeFileSync(file, source.replace('An application that', MARKUP));
  const server = await serve([file]);
  t.teardown(server.stop);
  const { page, problems, current } = await visit(t, server.url);
  await page.getByRole('link', { name: MARKUP }).click();
  t.regex(await current.innerText(), /Ann writes the invoice/);
  t.deepEqual(problems, []);

  writeFileSync(file, source.replace('lab.hold', 'lab.delay'));
  await page.reload();
  await page.getByText(/mine\.mjs:\d+: lab\.delay is not a function/).waitFor();
});

test('the lab refuses another site’s name and origin (quick)', async (t) => {
  const statusWith = async (headers) => {
    const [response] = await once(get(`${lab.url}catalog`, { headers }), 'response');
    return response.resume().statusCode;
  };
  t.is(await statusWith({}), 200);
  t.is(await statusWith({ host: 'other.example' }), 403);
  t.is(await statusWith({ origin: 'http://other.example' }), 403);
  t.is((await fetch(`${lab.url}run?lesson=absent`)).status, 400);
});

test('keelson lab hands its address to the desktop’s opener, and stops cleanly (quick)', async (t) => {
  const folder = scratchFolder(t);
  const opener = process.platform === 'darwin' ? 'open' : 'xdg-open';
  writeFileSync(join(folder, opener), '#!/bin/sh\necho "$1" >"$0.url"\n', { mode: 0o755 });
  const main = fileURLToPath(new URL('../../src/cli/keelson.cjs', import.meta.url));
  const child = spawn(process.execPath, [main, 'lab'], { env: { PATH: folder } });
  t.teardown(() => child.kill());
  const noted = join(folder, `${opener}.url`);
  await until(() => existsSync(noted) && readFileSync(noted, 'utf8').endsWith('\n'));
  const url = readFileSync(noted, 'utf8').trim();
  t.regex(url, /^http:\/\/127\.0\.0\.1:\d+\/$/);
  t.regex(await (await fetch(url)).text(), /<title>Keelson lab/);
  child.kill('SIGINT');
  t.deepEqual(await once(child, 'exit'), [0, null]);
});
