/** Checks that a bank's ledger neither makes nor loses money. */
import type { LedgerEntry, Operation } from '../history.ts';
import { anomaly, type Anomaly } from './anomaly.ts';
import { groupBy } from './group-by.ts';
import type { ObservedLog } from './observed-log.ts';

interface Posting extends LedgerEntry {
  readonly offset: number;
  readonly append: Operation<'append'>;
}

export function* checkBank(logs: readonly ObservedLog[]): Iterable<Anomaly> {
  const ledgers = logs.filter(({ appends }) => appends.some(({ entry }) => entry));
  // Until all of it has been read back, an entry that is missing may only not have been seen.
  if (ledgers.some(({ finalReads }) => finalReads.length === 0)) return;
  const postings = ledgers.flatMap((log) =>
    log.appends.flatMap((append): Posting[] => {
      const offset = log.landing(append)?.offset;
      return append.entry && offset !== undefined ? [{ ...append.entry, offset, append }] : [];
    }),
  );
  for (const [transfer, own] of groupBy(postings, (posting) => posting.transfer)) {
    const total = own.reduce((sum, { change }) => sum + change, 0);
    if (transfer === undefined || total === 0) continue;
    const explanation = `Transfer ${transfer} changed the bank’s total by ${total}.`;
    yield anomaly('wrong-total', explanation, ...own.slice(0, 6).map(({ append }) => append));
  }
  for (const [account, own] of groupBy(postings, (posting) => posting.account)) {
    let before: Posting | undefined;
    let due = 0;
    for (const posting of own.sort((left, right) => left.offset - right.offset)) {
      due += posting.change;
      const { balance = due } = posting;
      if (balance !== due) {
        const explanation = `Account ${account} should hold ${due}, but its entry says ${balance}.`;
        yield anomaly('wrong-balance', explanation, before?.append, posting.append);
      }
      [before, due] = [posting, balance];
    }
  }
}
