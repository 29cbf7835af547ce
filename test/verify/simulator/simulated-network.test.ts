import test from 'ava';
import { Scheduler } from '../../../src/verify/simulator/scheduler.ts';
import { seededRandom } from '../../../src/verify/simulator/seeded-random.ts';
import { SimulatedNetwork } from '../../../src/verify/simulator/simulated-network.ts';

/** A stream from host a to host b, and what each end has heard. */
async function connect(address = 'b:1') {
  const scheduler = new Scheduler();
  const network = new SimulatedNetwork(scheduler, seededRandom(1));
  const heard = { a: [], b: [] };
  const listener = (host) => ({
    message: (message) => heard[host].push(String(message)),
    closed: () => heard[host].push('closed'),
  });
  const clock = scheduler.clock();
  const b = network.attach('b', clock);
  let accepted;
  b.port('b:1').accept((stream) => {
    accepted = stream;
    return listener('b');
  });
  const dialled = network.attach('a', scheduler.clock()).port('a:1').dial(address, listener('a'));
  const settle = () => scheduler.run(scheduler.sleep(1000));
  await settle();
  return { scheduler, network, b, clock, dialled, accepted, heard, settle };
}

test('a stream delivers copies in order, and then its end', async (t) => {
  const { dialled, heard, settle } = await connect();
  const message = Buffer.alloc(1);
  const letters = 'abcdefghijklmnopqrstuvwxyz'.split('');
  for (const letter of letters) dialled.send(message.fill(letter));
  dialled.close();
  await settle();
  t.deepEqual(heard, { a: [], b: [...letters, 'closed'] });
});

test('a dial is refused where nothing listens', async (t) => {
  t.deepEqual((await connect('b:2')).heard.a, ['closed']);
  t.deepEqual((await connect('c:1')).heard.a, ['closed']);
});

test('a cut holds one direction until it is mended', async (t) => {
  const { network, dialled, accepted, heard, settle } = await connect();
  const mend = network.cut(['a'], ['b']);
  dialled.send(Buffer.from('held'));
  accepted.send(Buffer.from('through'));
  await settle();
  t.deepEqual(heard, { a: ['through'], b: [] });
  mend();
  await settle();
  t.deepEqual(heard.b, ['held']);
});

test('a pause holds what arrives', async (t) => {
  const { clock, dialled, heard, settle } = await connect();
  clock.pause();
  dialled.send(Buffer.from('held'));
  await settle();
  t.deepEqual(heard.b, []);
  clock.resume();
  await settle();
  t.deepEqual(heard.b, ['held']);
});

test('a reset reaches both ends', async (t) => {
  const { network, heard, settle } = await connect();
  network.streams[0].reset();
  await settle();
  t.deepEqual(heard, { a: ['closed'], b: ['closed'] });
});

test('a killed process resets its streams', async (t) => {
  const { b, heard, settle } = await connect();
  b.exit('killed');
  await settle();
  t.deepEqual(heard.a, ['closed']);
});

test('power loss is silent until the host is back', async (t) => {
  const { scheduler, network, b, dialled, heard, settle } = await connect();
  b.losePower();
  dialled.send(Buffer.from('lost'));
  await settle();
  t.deepEqual(heard.a, []);
  network.attach('b', scheduler.clock());
  await settle();
  t.deepEqual(heard, { a: ['closed'], b: [] });
});
