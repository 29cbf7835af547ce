/**
 * A worker reads `number from to amount` from `transfers`, in the group `bank`. In one transaction it
 * writes a debit and a credit to `entries`, each keyed by its account, and commits its offsets. It
 * prints `open` once the entries are written, waits a moment, and prints `committed` after the commit.
 * After an error it aborts and reads those transfers again; if it cannot, it exits.
 */
import test from 'ava';
import { python } from './peers/clients.ts';
import { javaProgram } from './peers/java-program.ts';
import { startPipeline, supervise, until } from './pipeline.ts';

const ACCOUNTS = 10;

const workers = {
  'the Java client': (...args) => javaProgram('BankWorker', args),
  librdkafka: (...args) => python('confluent_bank_worker.py', args),
};

const transferAt = (number) =>
  `${number} a${number % ACCOUNTS} a${(number * 7 + 3) % ACCOUNTS} ${1 + ((number * 31) % 97)}`;

/** Each strikes while `worker` has a transaction open, and resolves once the pipeline has moved on. */
const faults = {
  async killWorker({ worker }) {
    await worker.says('open');
    worker.child.kill('SIGKILL');
    await worker.says('committed');
  },
  async freezeWorker({ worker, client, isOpen }) {
    do {
      worker.child.kill('SIGCONT');
      await worker.says('open');
      worker.child.kill('SIGSTOP');
    } while (!(await isOpen()));
    // It wakes as a zombie, with its partitions gone.
    await until('it lapses', async () => (await client.describeGroup('bank')).members.length < 2);
    worker.child.kill('SIGCONT');
    await worker.says('committed');
  },
  async killCoordinator({ worker, coordinatorPid, restartBrokers }) {
    const pid = await coordinatorPid();
    await worker.says('open');
    process.kill(pid, 'SIGKILL');
    await worker.says('committed');
    await restartBrokers();
  },
  async freezeCoordinator({ worker, client, coordinatorPid }) {
    const pid = await coordinatorPid();
    await worker.says('open');
    process.kill(pid, 'SIGSTOP');
    try {
      await until('it is fenced', async () =>
        (await client.describeCluster()).brokers.some(({ fenced }) => fenced),
      );
    } finally {
      process.kill(pid, 'SIGCONT');
    }
    await worker.says('committed');
  },
};

async function runBank(t, commandOf, chosenFaults) {
  const pipeline = await startPipeline(t, {
    input: 'transfers',
    output: 'entries',
    valueAt: transferAt,
  });
  const { client, bootstrap, fed } = pipeline;
  const worker = supervise(t, await commandOf(bootstrap, 'teller-1'));
  const other = supervise(t, await commandOf(bootstrap, 'teller-2'));
  await Promise.all([worker.says('committed'), other.says('committed')]);
  const describe = () => client.describeTransaction('teller-1');
  const isOpen = async () => (await describe()).state === 'Ongoing';
  const coordinatorPid = async () => pipeline.pidOf((await describe()).coordinator);
  for (const fault of chosenFaults)
    await faults[fault]({ ...pipeline, worker, isOpen, coordinatorPid });
  await pipeline.stopFeeding();
  await pipeline.untilConsumed('bank');

  const entries = await pipeline.read();
  const expected = fed.flatMap((transfer) => {
    const [number, from, to, amount] = transfer.split(' ');
    return [`${from} ${number} -${amount}`, `${to} ${number} ${amount}`];
  });
  const sorted = (lines) => lines.toSorted((a, b) => a.localeCompare(b));
  t.deepEqual(sorted(entries.map((entry) => entry.join(' '))), sorted(expected));
  t.is(
    entries.reduce((total, [, value]) => total + Number(value.split(' ')[1]), 0),
    0,
  );
  const written = await pipeline.read({ isolation: 'read_uncommitted' });
  t.true(written.length > entries.length, 'some transaction was aborted');
  t.log(`${fed.length} transfers, ${written.length - entries.length} aborted entries`);
}

for (const [name, commandOf] of Object.entries(workers)) {
  test(`a bank on ${name} applies each transfer once, as workers and brokers die and freeze`, (t) =>
    runBank(t, commandOf, Object.keys(faults)));
}

test('a bank on librdkafka applies each transfer once through two kills (quick)', (t) =>
  runBank(t, workers.librdkafka, ['killWorker', 'killCoordinator']));
