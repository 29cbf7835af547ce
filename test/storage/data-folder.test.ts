import test from 'ava';
import { writeSealedFile } from '../../src/storage/sealed-file.ts';
import { appendBatch, appendSynced, StorageRig } from '../support/storage-rig.ts';

const scenario = (title, steps) => test(title, (t) => new StorageRig().run((rig) => steps(t, rig)));

scenario('identity, election and state survive power loss', async (t, rig) => {
  const first = await rig.open();
  t.like(first, { clusterId: '', election: { epoch: 0, votedFor: -1 } });
  await Promise.all([
    first.saveElection({ epoch: 1, votedFor: 1 }),
    first.setClusterId('cluster-a'),
    first.saveElection({ epoch: 2, votedFor: 3 }),
    first.state.write([['key', Buffer.from('value')]]),
  ]);
  rig.losePower();
  const second = await rig.open();
  t.like(second, { diskId: first.diskId, clusterId: 'cluster-a' });
  t.deepEqual(second.election, { epoch: 2, votedFor: 3 });
  t.is(String(await second.state.get('key')), 'value');
});

scenario('a wiped disk has a new id', async (t, rig) => {
  const { diskId } = await rig.open();
  rig.device.wipe();
  t.not((await rig.open()).diskId, diskId);
});

test('a first start may lose power at any step', async (t) => {
  for (let step = 1, isDone = false; !isDone; step++) {
    await new StorageRig({}, step).run(async (rig) => {
      let operations = 0;
      isDone = await new Promise((resolve) => {
        rig.beforeOperation = () => ++operations === step && resolve(false);
        void rig.open().then(() => resolve(true));
      });
      rig.losePower();
      t.is((await rig.open()).metadataLog.endOffset, 0);
    });
  }
});

async function newerFormat(rig) {
  const [line] = String(await rig.readFile('identity')).split('\n');
  await writeSealedFile(rig.disk, 'identity', [line.replace('"format":1', '"format":2')]);
}

scenario(
  'damage that changes the digit of the format is not taken for a newer one',
  async (t, rig) => {
    await (await rig.open()).close();
    rig.device.flipBit('identity', '{"format":'.length, 2);
    rig.device.flipBit('identity.copy', 20);
    await rig.open();
    t.true(rig.events.includes('identity.lost'));
  },
);

const refusals = {
  'a newer format': [{}, /format 2, which is newer/, newerFormat],
  'another node': [{ 'node.id': '2' }, /belongs to node 1, but node\.id is 2/],
  'another cluster': [{ 'cluster.id': 'b' }, /belongs to cluster "a", but cluster\.id is "b"/],
};

for (const [title, [settings, message, prepare]] of Object.entries(refusals)) {
  scenario(`the folder of ${title} is refused before anything changes`, async (t, rig) => {
    await (await rig.open()).setClusterId('a');
    await prepare?.(rig);
    const operations = new Set();
    rig.beforeOperation = (operation) => void operations.add(operation);
    // The first opener still holds the lock, so reaching for that would give another error.
    await t.throwsAsync(rig.open(settings), { code: 'DATA_FOLDER_UNUSABLE', message });
    t.deepEqual([...operations], ['open', 'size', 'read', 'close']);
  });
}

scenario('a damaged or misplaced state value reads as missing', async (t, rig) => {
  const keys = ['a/1', 'a/2', 'a/3', 'a/4'];
  await (await rig.open()).state.write(keys.map((key) => [key, Buffer.from(key)]));
  await rig.folder.close();
  const raw = await rig.device.mount().openStateStore();
  const intact = await raw.get('a/1');
  await raw.write([
    ['a/2', Buffer.concat([await raw.get('a/2'), Buffer.of(0)])],
    ['a/3', intact],
    ['a/4', Buffer.of(1)],
  ]);
  await raw.close();
  const { state } = await rig.open();
  t.is(await state.get('a/2'), undefined);
  t.deepEqual(await state.entries('a/'), [['a/1', Buffer.from('a/1')]]);
});

const failures = [
  ['a journal write', 'write', /topics.*\.journal$/],
  ['a segment write', 'write', /\.log$/],
  ['a segment sync', 'sync', /\.log$/],
  ['a checkpoint', 'rename', /topics.*checkpoint\.new/],
];

for (const [title, failing, paths] of failures) {
  scenario(`${title} that fails is reported once, and never tried again`, async (t, rig) => {
    const log = await rig.openLog();
    let attempts = 0;
    rig.beforeOperation = (operation, path) => {
      if (operation === failing && paths.test(path) && ++attempts) throw new Error('EIO');
    };
    appendBatch(log);
    await rig.scheduler.sleep(60_000);
    const { syncedOffset } = log;
    appendBatch(log);
    await t.throwsAsync(rig.folder.saveElection({ epoch: 1, votedFor: 1 }));
    await rig.scheduler.sleep(60_000);
    await rig.folder.close();
    t.like(rig.failures, [{ code: 'STORAGE_FAILED', message: 'Storage failed: EIO' }]);
    t.deepEqual([rig.failures.length, attempts, rig.openFiles], [1, 1, 0]);
    t.is(log.syncedOffset, syncedOffset);
    rig.beforeOperation = () => {};
    t.is((await rig.openLog()).endOffset, syncedOffset);
  });
}

scenario('an election that cannot be saved stops the folder', async (t, rig) => {
  const folder = await rig.open();
  rig.beforeOperation = (operation) => operation === 'sync' && Promise.reject(new Error('EIO'));
  await t.throwsAsync(folder.saveElection({ epoch: 1, votedFor: 1 }), { code: 'STORAGE_FAILED' });
  t.is(rig.failures.length, 1);
});

scenario('a stalled disk shows in stalledMs', async (t, rig) => {
  const log = await rig.openLog();
  rig.device.stall(5000);
  const appending = appendSynced(log, 1);
  await rig.scheduler.sleep(3000);
  t.is(rig.folder.stalledMs, 3000);
  await appending;
  t.is(rig.folder.stalledMs, 0);
});

scenario('a closed folder acknowledges and writes nothing more', async (t, rig) => {
  const log = await rig.openLog();
  appendBatch(log);
  await rig.folder.close();
  appendBatch(log);
  await t.throwsAsync(rig.folder.saveElection({ epoch: 1, votedFor: 1 }), { code: 'UNAVAILABLE' });
  await t.throwsAsync(rig.folder.state.write([]), { code: 'UNAVAILABLE' });
  await t.throwsAsync(log.read(0, 1, 1), { code: 'UNAVAILABLE' });
  await rig.scheduler.sleep(60_000);
  t.deepEqual([log.syncedOffset, rig.openFiles, rig.failures], [1, 0, []]);
});

for (const path of ['identity', 'identity.copy', 'election', 'election.copy']) {
  scenario(`a damaged ${path} is restored from the other copy`, async (t, rig) => {
    const { diskId } = await rig.open();
    await rig.folder.saveElection({ epoch: 4, votedFor: 2 });
    rig.crash();
    const intact = rig.device.contentOf(path);
    rig.device.flipBit(path, 10, 1);
    t.like(await rig.open(), { diskId, election: { epoch: 4, votedFor: 2 } });
    t.deepEqual(rig.device.contentOf(path), intact);
  });
}

scenario('a lost identity makes another disk, and a lost election no vote', async (t, rig) => {
  const { diskId } = await rig.open();
  rig.crash();
  for (const path of ['identity', 'election']) {
    rig.device.remove(path);
    rig.device.cut(`${path}.copy`, 5);
  }
  const folder = await rig.open();
  t.not(folder.diskId, diskId);
  t.is(folder.election, undefined);
});

test('the quorum state is discarded with its id or not at all, at any loss of power', async (t) => {
  for (let step = 1, isDone = false; !isDone; step++) {
    await new StorageRig({}, step).run(async (rig) => {
      await appendSynced(await rig.openLog(), 1);
      const { diskId, metadataLog, state } = rig.folder;
      await appendSynced(metadataLog, 2);
      await rig.folder.saveElection({ epoch: 4, votedFor: 2 });
      await state.write(['metadata/snapshot', 'other'].map((key) => [key, Buffer.from('x')]));
      let operations = 0;
      isDone = await new Promise((resolve) => {
        rig.beforeOperation = () => ++operations === step && resolve(false);
        void rig.folder.discardQuorumState().then(() => resolve(true));
      });
      rig.losePower();
      const log = await rig.openLog();
      const { folder } = rig;
      const keys = (await folder.state.entries('')).length;
      const isOld = !isDone && folder.voterDiskId === diskId;
      t.deepEqual(
        [folder.diskId, log.endOffset, folder.election.epoch, folder.metadataLog.endOffset, keys],
        isOld ? [diskId, 1, 4, 2, 2] : [diskId, 1, 0, 0, 1],
      );
    });
  }
});
