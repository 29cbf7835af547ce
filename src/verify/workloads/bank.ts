/** The pipeline of examples/typescript/bank.ts: a debit sends its deposit on, in the same transaction. */
import { processingJob } from './client-members.ts';
import { coordinatorSettings, drainInput, offsetReader } from './groups.ts';
import { lives } from './lives.ts';
import { INPUT } from './membership.ts';
import { streamReader } from './readers.ts';
import { resultOf } from './recorder.ts';
import { logOf, seenRecords, type Target } from './records.ts';
import { planWrite } from './transaction-notes.ts';
import { awaitStability, fenceProducers, notePipelines } from './transactions.ts';
import type { Worker } from './worker.ts';
import { only, type Role, type Workload } from './workload.ts';
import { produceRequest } from './writers.ts';

const LEDGER = 'ledger';
const ACCOUNTS = 6;

interface Order {
  readonly account: number;
  readonly amount: number;
  /** Left out, it is a deposit. */
  readonly to?: number;
  /** Of a deposit that is the second half of a transfer. */
  readonly transfer?: string;
}

const labelOf = (order: Order) => `${JSON.stringify(order)}=`;

function homeOf(worker: Worker, targets: readonly Target[], topic: string, account: number) {
  const partitions = worker.partitionsOf(targets, topic);
  return partitions[account % partitions.length]!;
}

function place(worker: Worker, targets: readonly Target[], order: Order) {
  const target = homeOf(worker, targets, INPUT, order.account);
  const { append, records } = worker.newWrite(target, 1, labelOf(order));
  return worker.attempt(append, () => produceRequest(target, records, {})(worker.stub()));
}

const teller: Role = async (worker, targets, pace) => {
  const { random } = worker;
  while (await pace.next()) {
    const [account, to] = [random.integer(1, ACCOUNTS), random.integer(1, ACCOUNTS)];
    const amount = random.integer(1, 50);
    await place(
      worker,
      targets,
      random.chance(0.3) ? { account, amount } : { account, amount, to },
    );
  }
};

const clerk = processingJob((life, targets, record, balances) => {
  const value = seenRecords([record])[0]![1];
  const [label = '', id] = value.split('=');
  const { account, amount, to, transfer } = JSON.parse(label) as Order;
  const before = balances.get(String(account)) ?? 0;
  const isCovered = to === undefined || amount <= before;
  const change = to === undefined ? amount : isCovered ? -amount : 0;
  balances.set(String(account), before + change);
  const entry = {
    transfer: to === undefined ? transfer : id,
    account: String(account),
    change,
    balance: before + change,
  };
  const ledger = homeOf(life, targets, LEDGER, account);
  const writes = [planWrite(life, ledger, { source: { value, role: 'entry' }, entry })];
  if (to === undefined || !isCovered) return writes;
  const deposit = labelOf({ account: to, amount, transfer: id! });
  const source = { value, role: 'deposit' };
  return [...writes, planWrite(life, homeOf(life, targets, INPUT, to), { source }, deposit)];
});

/** Tellers order deposits and transfers, and clerks that crash and freeze keep the balances. */
export const bankWorkload: Workload = {
  name: 'bank',
  quota: { faults: 8, acknowledged: 200, byType: { append: 40, consume: 40 } },
  rarePaths: ['transaction.decision-inherited', 'group.member-lapsed'],
  settings: coordinatorSettings,
  topics: (random, drawReplicaCount) => [
    { name: INPUT, partitions: random.integer(1, 3), replicas: drawReplicaCount() },
    { name: LEDGER, partitions: random.integer(1, 2), replicas: drawReplicaCount() },
  ],
  cast: () => ({
    soloists: { setup: notePipelines(['entry']) },
    roles: {
      tellerA: teller,
      tellerB: teller,
      reader: only([LEDGER], streamReader),
      offsets: offsetReader,
    },
    consumers: { clerkA: lives([clerk]), clerkB: lives([clerk]) },
    async drain(auditor, targets) {
      // An order whose outcome is unknown lands before these, or never.
      for (const target of auditor.partitionsOf(targets, INPUT)) {
        const order = { account: target.partition, amount: 0 };
        await auditor.demand(`${logOf(target)} takes an order`, async () =>
          resultOf(await place(auditor, targets, order)),
        );
      }
      // The second round is for the deposits that the first sends on.
      for (let round = 0; round < 2; round++) {
        await awaitStability(auditor, targets);
        await drainInput(auditor, targets);
      }
    },
    settle: fenceProducers,
  }),
};
