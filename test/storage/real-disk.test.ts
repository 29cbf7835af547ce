import { spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import {
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { openLevelStateStore } from '../../src/platform/level-state-store.ts';
import { nodeDisk } from '../../src/platform/node-disk.ts';
import { openRealFolder } from '../support/real-folder.ts';
import { scratchFolder } from '../support/scratch-folder.ts';
import { appendSynced, logName, readAll, sameBatches } from '../support/storage-rig.ts';

const open = (root) => openRealFolder(root, { 'journal.file.bytes': '1000000' });

test('batches of every size come back, under the longest topic name', async (t) => {
  const root = join(scratchFolder(t), 'not', 'yet');
  const name = logName(2 ** 31 - 1, 'n'.repeat(249));
  const first = await open(root);
  const batches = [];
  for (const bytes of [1, 5000, 300_000, 5_000_000, 70]) {
    batches.push(...(await appendSynced(first.logs.open(name), 3, { bytes })));
  }
  await first.close();
  const second = await open(root);
  t.true(sameBatches(await readAll(second.logs.open(name)), batches));
  await second.close();
});

for (const durable of [false, true]) {
  test(`a ${durable ? 'durable' : 'plain'} file takes writes of any alignment`, async (t) => {
    const root = scratchFolder(t);
    const disk = nodeDisk(root);
    await (await disk.create('file')).close();
    const file = await disk.open('file', { durable });
    const expected = Buffer.alloc(9_000_000);
    const writes = [
      [0, [9_000_000]],
      [4096, [10, 0, 4086]],
      [4097, [3, 300_000, 5]],
      [304_105, [200_000]],
      [504_105, [7, 150_000]],
      [654_100, [9]],
      [654_112, [150_000]],
      [8192, [4 << 20]],
      [12_288, Array.from({ length: 2048 }, () => 4096)],
      [77, Array.from({ length: 3000 }, () => 7)],
      [5, []],
    ];
    for (const [position, lengths] of writes) {
      const pieces = lengths.map((length) => randomBytes(length));
      await file.write(position, pieces);
      expected.set(Buffer.concat(pieces), position);
      t.true((await file.read(0, 10_000_000)).equals(expected));
    }
    await file.close();
    t.true(readFileSync(join(root, 'file')).equals(expected));
  });
}

test('what is missing is not an error to open, list or remove', async (t) => {
  const disk = nodeDisk(scratchFolder(t));
  await disk.remove('none');
  t.deepEqual([await disk.open('none'), await disk.list('none')], [undefined, []]);
});

test('a refused second open, by any path, leaves the folder locked to other processes', async (t) => {
  const root = scratchFolder(t);
  const alias = join(scratchFolder(t), 'alias');
  symlinkSync(root, alias);
  const folder = await open(root);
  for (const path of [root, alias]) {
    const error = await t.throwsAsync(open(path), { code: 'DATA_FOLDER_UNUSABLE' });
    t.true(error.message.includes(`${path} is locked`));
  }
  const store = import.meta.resolve('../../src/platform/level-state-store.js');
  const script = 'import(process.argv[1]).then((m) => m.openLevelStateStore(process.argv[2]))';
  const other = spawnSync(process.execPath, ['-e', script, store, join(root, 'state')]);
  t.regex(String(other.stderr), /is locked/);
  await folder.close();
  await (await open(alias)).close();
});

test('the state store lists a prefix in order, and deletes', async (t) => {
  const store = await openLevelStateStore(join(scratchFolder(t), 'state'));
  const keys = ['a/😀', 'a/2', 'a/1', 'a0', 'a'];
  await store.write(keys.map((key) => [key, Buffer.from(key)]));
  await store.write([['a/2', undefined]]);
  t.deepEqual(
    await store.entries('a/'),
    ['a/1', 'a/😀'].map((key) => [key, Buffer.from(key)]),
  );
  t.is(await store.get('a/2'), undefined);
  await store.close();
});

test('a state store is dropped for damage, and kept if only the system refuses to read it', async (t) => {
  const root = scratchFolder(t);
  const first = await open(root);
  await first.state.write([['key', Buffer.from('kept')]]);
  await first.close();
  const stored = async () => {
    const folder = await open(root);
    const value = await folder.state.get('key');
    await folder.close();
    return value?.toString();
  };
  // Opening it again turns its log into a table.
  t.is(await stored(), 'kept');
  const name = readdirSync(join(root, 'state')).find((one) => one.endsWith('.ldb'));
  const [table, aside] = [join(root, 'state', name), join(root, 'aside')];
  renameSync(table, aside);
  // A loop of links stands for a lack of descriptors or permission, which root cannot be given.
  symlinkSync(table, table);
  await t.throwsAsync(stored(), { code: 'DATA_FOLDER_UNUSABLE' });
  renameSync(aside, table);
  t.is(await stored(), 'kept');
  writeFileSync(table, Buffer.alloc(statSync(table).size));
  t.is(await stored(), undefined);
});

test('other users cannot read what a node stores, even in a folder that is open to them', async (t) => {
  const root = scratchFolder(t);
  await (await open(root)).close();
  for (const name of ['state', 'metadata', 'topics'])
    t.is(statSync(join(root, name)).mode & 0o77, 0);
});
