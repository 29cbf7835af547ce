/** Drives examples/typescript/bank.ts, and audits its ledger. */
import { fileURLToPath } from 'node:url';
import { json, text } from '../../src/client/index.ts';
import { launch, outputOf } from '../interop/peers/program.ts';
import { numbered } from './reading.ts';

const ACCOUNTS = numbered(20).map((number) => `account-${number}`);
const OPENING_BALANCE = 100;
const formats = { key: text, value: json() };

/** `ended` rejects if the program fails, and so also if it is killed. */
export function startExample(t, name, ...args) {
  const script = fileURLToPath(new URL(`../../examples/typescript/${name}.js`, import.meta.url));
  const child = launch({ program: process.execPath, args: [script, ...args] });
  t.teardown(() => child.kill('SIGKILL'));
  const ended = outputOf(child);
  ended.catch(() => {});
  return { child, ended };
}

export async function openBank(client) {
  for (const topic of ['orders', 'ledger']) await client.createTopic(topic, { partitions: 4 });
  const producer = await client.producer('orders', { serializers: formats });
  const auditor = client.consumer({ topics: ['ledger'], deserializers: formats });
  const amounts = new Map();
  const entries = [];
  /** Every order gets one entry, and every debit one more. */
  let owed = 0;
  const order = (key, value) => {
    amounts.set(value.id, value.amount);
    owed++;
    producer.write({ key, value });
  };
  for (const account of ACCOUNTS) order(account, { id: account, amount: OPENING_BALANCE });

  return {
    transfer(count) {
      for (let left = count; left > 0; left--) {
        const number = amounts.size;
        const [from, to] = [number * 7, number * number].map((each) => ACCOUNTS[each % 19]);
        order(from, { id: `transfer-${number}`, to, amount: 1 + ((number * 13) % 60) });
      }
    },

    /** Resolves when the ledger has as many entries as the orders so far call for. */
    async settle() {
      await producer.flush();
      while (entries.length < owed) {
        const records = await auditor.poll({ timeoutMs: 90_000 });
        if (records.length === 0)
          throw new Error(`The ledger stopped at ${entries.length} of ${owed} entries.`);
        entries.push(...records);
        owed += records.filter(({ value }) => value.change < 0).length;
      }
    },

    /** Once the workers have stopped. */
    async audit(t) {
      entries.push(...(await auditor.poll({ timeoutMs: 300 })));
      const balances = new Map();
      const changes = new Map([...amounts.keys()].map((id) => [id, []]));
      const slips = entries.filter(({ key, value: { id, change, balance } }) => {
        const expected = (balances.get(key) ?? 0) + change;
        balances.set(key, balance);
        changes.get(id).push(change);
        return balance !== expected || balance < 0;
      });
      t.deepEqual(slips, [], 'each balance follows from the one before');
      const notOnce = [...changes].filter(([id, made]) => {
        const amount = amounts.get(id);
        const allowed = ACCOUNTS.includes(id) ? [`${amount}`] : ['0', `${-amount},${amount}`];
        return !allowed.includes(made.toSorted((left, right) => left - right).join());
      });
      t.deepEqual(notOnce, [], 'each order is applied or declined, once');
      t.is(
        [...balances.values()].reduce((sum, each) => sum + each),
        ACCOUNTS.length * OPENING_BALANCE,
      );
      t.true(
        entries.filter(({ value }) => value.change < 0).length > amounts.size / 10,
        'money moved',
      );
    },
  };
}
