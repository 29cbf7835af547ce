import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import test from 'ava';
import { keelson, until } from '../support/command-line.ts';
import { stubAt, valuesOf } from '../support/grpc-stub.ts';
import { startKeelson } from './keelson-cluster.ts';
import { IDLE_TIMEOUT_MS, startHaproxy } from './peers/haproxy.ts';
import { launch, run } from './peers/program.ts';
import { stubExamples } from './peers/stub-examples.ts';

function start(t, command) {
  const child = launch(command);
  const running = { child, lines: [], complaints: [], ended: once(child, 'close') };
  createInterface(child.stdout).on('line', (line) => running.lines.push(line));
  createInterface(child.stderr).on('line', (line) => running.complaints.push(line));
  t.teardown(() => {
    child.kill('SIGKILL');
    if (!t.passed) t.log(child.spawnargs.join(' '), running.complaints.slice(-20));
  });
  return running;
}

const sorted = (lines: string[]) => lines.toSorted();

const describeGroup = (stub, group) => stub.call('DescribeGroup', { group }).catch(() => undefined);

async function hasCaughtUp(stub, group) {
  const partitions = (await describeGroup(stub, group))?.partitions ?? [];
  return partitions.length > 0 && partitions.every(({ lag }) => lag === 0);
}

const hasMembers = async (stub, group, count) => {
  const described = await describeGroup(stub, group);
  return described?.members.length === count && (count === 0 || described.group.state === 'Stable');
};

for (const [language, example] of Object.entries(stubExamples)) {
  test(`the ${language} examples share a group through a round-robin proxy with a short idle timeout (quick)`, async (t) => {
    const { nodes } = await startKeelson(t);
    const stub = stubAt(t, nodes[0].grpc);
    await stub.call('CreateTopic', { topic: 'events', partitionCount: 4 });
    const proxy = await startHaproxy(t, nodes);
    const written = [];
    const produce = async () => {
      const lines = Array.from(
        { length: 250 },
        (_, index) => `këy ${index}\t${written.length + index}`,
      );
      written.push(...lines);
      await run(await example('produce', proxy, 'events'), `${lines.join('\n')}\n`);
      await until(() => hasCaughtUp(stub, 'readers'));
    };

    const streamer = start(t, await example('consume', proxy, 'events', 'readers'));
    await produce();
    const poller = start(t, await example('poll', proxy, 'events', 'readers'));
    await until(() => hasMembers(stub, 'readers', 2));
    const { epoch } = await describeGroup(stub, 'readers');
    const complaintCount = () => streamer.complaints.length + poller.complaints.length;
    const earlierComplaints = complaintCount();
    await sleep(1.5 * IDLE_TIMEOUT_MS);
    await produce();
    t.is(complaintCount(), earlierComplaints, 'the proxy cut no call');
    t.like(await describeGroup(stub, 'readers'), { epoch });

    for (const { child, ended } of [streamer, poller])
      t.deepEqual(await (child.kill('SIGINT'), ended), [0, null]);
    t.true(await hasMembers(stub, 'readers', 0));
    t.true(poller.lines.length > 0 && streamer.lines.length > 250);
    t.deepEqual(sorted([...streamer.lines, ...poller.lines]), sorted(written));
  });
}

const ACCOUNTS = 20;

type Transfer = { id: number; from: string; to: string; amount: number };

/** Its `stub` is the test's own way in, so it must be at a node that is running. */
async function openBank(t, nodes) {
  const bank = { stub: stubAt(t, nodes[0].grpc), transfers: [] as Transfer[] };
  for (const topic of ['transfers', 'ledger'])
    await bank.stub.call('CreateTopic', { topic, partitionCount: 4 });
  const producer = launch(
    await stubExamples.Python(
      'produce',
      `ipv4:${nodes.map(({ grpc }) => grpc).join()}`,
      'transfers',
    ),
  );
  t.teardown(() => producer.kill('SIGKILL'));
  producer.stderr.resume();

  return Object.assign(bank, {
    /** A hundred at a time, as the producer sends them. */
    transfer() {
      for (let count = 0; count < 100; count++) {
        const id = bank.transfers.length;
        const transfer = {
          id,
          from: `a${id % ACCOUNTS}`,
          to: `a${(id * 7 + 3) % ACCOUNTS}`,
          amount: 1 + (id % 97),
        };
        bank.transfers.push(transfer);
        producer.stdin.write(`${transfer.from}\t${JSON.stringify(transfer)}\n`);
      }
    },
    settle: () =>
      until(async () => {
        const partitions = (await describeGroup(bank.stub, 'bank'))?.partitions ?? [];
        return (
          partitions.reduce((sum, each) => sum + each.committedOffset, 0) >= bank.transfers.length
        );
      }),
    /** Every entry is expected once, so the total, and each account, is right if these are equal. */
    async audit() {
      const partitions = await Promise.all(
        [0, 1, 2, 3].map((each) => bank.stub.records('ledger', each)),
      );
      const entries = partitions
        .flat()
        .map((record) => ({ account: String(record.key), ...JSON.parse(valuesOf([record])[0]) }));
      t.is(
        entries.reduce((total, { amount }) => total + amount, 0),
        0,
      );
      t.deepEqual(
        entries
          .map(({ transfer, account, amount }) => `${transfer} ${account} ${amount}`)
          .toSorted(),
        bank.transfers
          .flatMap(({ id, from, to, amount }) => [
            `${id} ${from} ${-amount}`,
            `${id} ${to} ${amount}`,
          ])
          .toSorted(),
      );
    },
  });
}

test('the Python bank applies each transfer once through a round-robin proxy, past a killed worker (quick)', async (t) => {
  const { nodes } = await startKeelson(t);
  const bank = await openBank(t, nodes);
  const command = await stubExamples.Python('bank', await startHaproxy(t, nodes), 'one');
  const first = start(t, command);
  bank.transfer();
  await bank.settle();
  for (let round = 0; round < 20; round++) bank.transfer();
  first.child.kill('SIGKILL');
  start(t, command);
  await bank.settle();
  await bank.audit();
});

test('the Python bank keeps its total while workers and brokers are killed and frozen', async (t) => {
  const { dir, nodes } = await startKeelson(t);
  const bank = await openBank(t, nodes);
  const target = `ipv4:${nodes.map(({ grpc }) => grpc).join()}`;
  const worker = async (name) => start(t, await stubExamples.Python('bank', target, name));
  const workers = { a: await worker('a'), b: await worker('b'), c: await worker('c') };
  const membersAre = (count) => until(() => hasMembers(bank.stub, 'bank', count));

  /** The fault strikes while transfers flow, and the bank must catch up with it in place. */
  async function during(fault) {
    const flow = setInterval(() => bank.transfer(), 50);
    await sleep(500)
      .then(fault)
      .finally(() => clearInterval(flow));
    bank.transfer();
    await bank.settle();
  }
  async function strike(signal, describe) {
    const { coordinator } = await describe();
    const victim = nodes.find(({ id }) => id === coordinator);
    bank.stub = stubAt(t, nodes.find((node) => node !== victim).grpc);
    await during(() => process.kill(victim.pid, signal));
    return victim;
  }
  const isWhole = async ({ name }) =>
    (await bank.stub.call('DescribeTopic', { topic: name })).partitions.every(
      ({ isr }) => isr.length === 3,
    );
  const healed = () =>
    until(async () =>
      (await Promise.all((await bank.stub.call('ListTopics')).topics.map(isWhole))).every(Boolean),
    );

  await membersAre(3);
  await during(async () => {
    workers.a.child.kill('SIGKILL');
    workers.a = await worker('a');
  });

  // One sleeps through its session, and joins again. Another wakes to find that it has a successor.
  await during(() => workers.b.child.kill('SIGSTOP'));
  await during(() => workers.b.child.kill('SIGCONT') && membersAre(3));
  const zombie = workers.c;
  await during(async () => {
    zombie.child.kill('SIGSTOP');
    workers.c = await worker('c');
  });
  await during(() => zombie.child.kill('SIGCONT') && zombie.ended);
  t.regex(zombie.complaints.join(), /FAILED_PRECONDITION/);

  const frozen = await strike('SIGSTOP', () => bank.stub.call('DescribeGroup', { group: 'bank' }));
  await during(() => process.kill(frozen.pid, 'SIGCONT'));
  await healed();
  await strike('SIGKILL', () =>
    bank.stub.call('DescribeTransaction', { transactionalId: 'bank-a' }),
  );
  await during(async () => t.like(await keelson('cluster up', ['--dir', dir]), { status: 0 }));

  t.deepEqual(
    Object.values(workers).map(({ child }) => child.exitCode),
    [null, null, null],
  );
  await bank.audit();
});
