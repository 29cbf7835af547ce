/**
 * A bank that applies each transfer exactly once, however many workers run, crash or freeze.
 *
 *     node dist/examples/typescript/bank.js 127.0.0.1:7090
 *
 * It reads orders from the topic `orders`, keyed by account, and writes to `ledger`. A transfer's
 * two accounts may belong to different workers, so the debit sends on a deposit, in its transaction.
 */
import { Client, json, text } from 'keelson';

interface Order {
  readonly id: string;
  readonly amount: number;
  /** Left out, it is a deposit. */
  readonly to?: string;
}

interface Entry {
  readonly id: string;
  /** 0 for a transfer that the account could not cover. */
  readonly change: number;
  readonly balance: number;
}

const stop = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort());

await using client = new Client({ bootstrap: process.argv[2] ?? '127.0.0.1:7090' });

await client.process<string, Order, string, Order | Entry, number>({
  group: 'bank',
  topics: ['orders'],
  changelog: 'balances',
  deserializers: { key: text, value: json() },
  serializers: { key: text, value: json() },
  // Short, so that another worker soon takes over from one that is dead or frozen.
  sessionTimeoutMs: 3000,
  processingTimeoutMs: 5000,
  transactionTimeoutMs: 5000,
  signal: stop.signal,

  async each({ key: account, value: order, offset }, { state, send }) {
    if (account === null || order === null) throw new Error(`Order ${offset} is incomplete.`);
    const { id, amount, to } = order;
    const before = state.get(account) ?? 0;
    const isCovered = to === undefined || amount <= before;
    const change = isCovered ? (to === undefined ? amount : -amount) : 0;
    state.set(account, before + change);
    await send({ topic: 'ledger', key: account, value: { id, change, balance: before + change } });
    if (isCovered && to !== undefined)
      await send({ topic: 'orders', key: to, value: { id, amount } });
  },
});
