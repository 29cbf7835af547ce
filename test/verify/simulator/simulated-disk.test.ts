import test from 'ava';
import { Scheduler } from '../../../src/verify/simulator/scheduler.ts';
import { seededRandom } from '../../../src/verify/simulator/seeded-random.ts';
import { SimulatedDisk } from '../../../src/verify/simulator/simulated-disk.ts';

/** Every distinct result that the scenario gives over many seeds. */
async function outcomes(scenario) {
  const seen = new Set();
  for (let seed = 0; seed < 200; seed++) {
    const scheduler = new Scheduler();
    const device = new SimulatedDisk(scheduler, seededRandom(seed));
    seen.add(await scheduler.run(scenario(device, device.mount().disk, scheduler)));
  }
  return [...seen].sort((left, right) => (left < right ? -1 : 1));
}

const sectors = (letters) => letters.split('').map((letter) => Buffer.alloc(512, letter));

async function syncedFile(disk, letters) {
  const file = await disk.create('file');
  await file.write(0, sectors(letters));
  await file.sync();
  await disk.syncDirectory('.');
  return file;
}

async function readSectors(device) {
  const file = await device.mount().disk.open('file');
  const text = (await file.read(0, 4096)).toString();
  return text.replaceAll(/(.)\1{511}/gs, '$1').replaceAll('\0', '0');
}

test('the wait for a long write ends while a durable one can still be torn', async (t) => {
  const seen = await outcomes(async (device, disk) => {
    await syncedFile(disk, 'aaa');
    const file = await disk.open('file', { durable: true });
    const hasBegun = device.nextLongWrite(1000);
    await file.write(0, sectors('b'));
    void file.write(512, sectors('cc'));
    t.true(await hasBegun);
    device.losePower();
    t.false(await device.nextLongWrite(1000));
    return readSectors(device);
  });
  t.deepEqual(seen, ['baa', 'bac', 'bca', 'bcc']);
});

test('power loss keeps, drops or tears an unsynced write by sector', async (t) => {
  const seen = await outcomes(async (device, disk) => {
    await (await syncedFile(disk, 'aaa')).write(512, sectors('bb'));
    device.losePower();
    return readSectors(device);
  });
  t.deepEqual(seen, ['aaa', 'aab', 'aba', 'abb']);
});

test('a crash keeps the page cache, which a later power loss can still take', async (t) => {
  const seen = await outcomes(async (device, disk) => {
    await (await syncedFile(disk, 'a')).write(512, sectors('b'));
    device.crash();
    const afterCrash = await readSectors(device);
    device.losePower();
    return `${afterCrash} ${await readSectors(device)}`;
  });
  t.deepEqual(seen, ['ab a', 'ab a0', 'ab ab']);
});

test('a sync does not cover a write that was in flight when it began', async (t) => {
  const seen = await outcomes(async (device, disk) => {
    const file = await syncedFile(disk, 'a');
    await Promise.all([file.write(0, sectors('b')), file.sync()]);
    device.losePower();
    return readSectors(device);
  });
  t.deepEqual(seen, ['a', 'b']);
});

test('a durable write is safe once it resolves, and does nothing for other writes', async (t) => {
  const seen = await outcomes(async (device, disk) => {
    await (await syncedFile(disk, 'aa')).write(0, sectors('b'));
    await (await disk.open('file', { durable: true })).write(512, sectors('c'));
    device.losePower();
    return readSectors(device);
  });
  t.deepEqual(seen, ['ac', 'bc']);
});

test('power loss may undo a truncation', async (t) => {
  const seen = await outcomes(async (device, disk) => {
    await (await syncedFile(disk, 'ab')).truncate(512);
    device.losePower();
    return readSectors(device);
  });
  t.deepEqual(seen, ['a', 'ab']);
});

test('a name changes for good only once its directory is synced', async (t) => {
  const renamed = (sync) =>
    outcomes(async (device, disk) => {
      await disk.create('first');
      await disk.rename('first', 'second');
      if (sync) await disk.syncDirectory('.');
      device.losePower();
      return (await device.mount().disk.list('.')).join();
    });
  t.deepEqual(await renamed(false), ['', 'first', 'second']);
  t.deepEqual(await renamed(true), ['second']);
});

test('a stall delays operations, and a fault abandons them', async (t) => {
  const seen = await outcomes(async (device, disk, scheduler) => {
    device.stall(5000);
    await disk.list('.');
    const stalled = scheduler.nowMs >= 5000;
    const listing = disk.list('.').then(() => 'settled');
    device.crash();
    return `${stalled} ${await Promise.race([listing, scheduler.sleep(1000).then(() => 'pending')])}`;
  });
  t.deepEqual(seen, ['true pending']);
});

test('the state store is locked while open, and survives all but a wipe', async (t) => {
  const scheduler = new Scheduler();
  const device = new SimulatedDisk(scheduler, seededRandom(1));
  const open = () => scheduler.run(device.mount().openStateStore());
  const first = await open();
  await scheduler.run(first.write([['key', Buffer.from('value')]]));
  await t.throwsAsync(open(), { code: 'LEVEL_LOCKED' });
  await scheduler.run(first.close());
  await open();
  device.losePower();
  t.deepEqual(await scheduler.run((await open()).entries('k')), [['key', Buffer.from('value')]]);
  device.wipe();
  t.is(await scheduler.run((await open()).get('key')), undefined);
});
