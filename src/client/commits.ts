import { KeelsonError } from '../model/errors.ts';
import type { CallOptions } from './cancellation.ts';
import { isLapse } from './consumer-errors.ts';
import type { ConsumerSettings } from './consumer-options.ts';
import { nameOf, type HeldPartition } from './held-partition.ts';
import type { Holdings } from './holdings.ts';
import type { Nodes } from './nodes.ts';

export interface Commit {
  readonly held: HeldPartition;
  readonly offset: number;
  readonly metadata?: string | undefined;
}

/** What a transaction needs of the consumer whose input it handles. */
export interface TransactionInput {
  /** The offsets after all that has been handed out. Throws if some of it can never be committed. */
  claim(): { readonly fields: ReturnType<Commits['fieldsOf']>; committed(): void };
  /** The transaction has aborted, so its input is handed out again. */
  rewind(): void;
  /** Nobody knows whether the input was committed, so to read on could skip or repeat it. */
  halt(error: KeelsonError): void;
}

/** A consumer's commits, one at a time and in the order asked for. */
export class Commits {
  readonly #nodes: Nodes;
  readonly #settings: ConsumerSettings;
  readonly #holdings: Holdings;
  #last: Promise<unknown> = Promise.resolve();
  #isInTransaction = false;
  #overlap: KeelsonError | undefined;

  constructor(nodes: Nodes, settings: ConsumerSettings, holdings: Holdings) {
    this.#nodes = nodes;
    this.#settings = settings;
    this.#holdings = holdings;
  }

  /** Resolves when every commit so far has its outcome. */
  get idle(): Promise<unknown> {
    return this.#last;
  }

  /** Those of the partitions in which `offsetOf` gives something new. */
  news(partitions: readonly HeldPartition[], offsetOf: (held: HeldPartition) => number): Commit[] {
    return partitions
      .map((held) => ({ held, offset: offsetOf(held) }))
      .filter(({ held, offset }) => offset !== held.committedOffset || held.seekCount > 0);
  }

  fieldsOf(commits: readonly Commit[]) {
    const { group, isMember } = this.#settings;
    if (group === undefined) {
      throw new KeelsonError('INVALID_GROUP_ID', 'A consumer with no group has nowhere to commit.');
    }
    // With a cursor and no offsets, the node would commit all that it has sent.
    if (commits.length === 0) return {};
    const offsets = commits.map(({ held, offset, metadata }) => ({
      ...nameOf(held),
      offset,
      metadata,
    }));
    return isMember ? { cursor: this.#holdings.cursor, offsets } : { group, offsets };
  }

  /** Unless the consumer means to go back, an attempt that arrives late cannot undo a later one. */
  store(commits: readonly Commit[], options?: CallOptions): Promise<void> {
    const fields = this.fieldsOf(commits);
    const onlyForward = commits.every(({ held }) => held.seekCount === 0);
    const committed = this.#noteOf(commits);
    const stored = this.#last.then(async () => {
      if (commits.length === 0) return;
      await this.#nodes.request('Commit', { ...fields, onlyForward }, 'idempotent', options);
      committed();
    });
    this.#last = stored.catch(() => {});
    return stored;
  }

  /** A lapse or an outage only means that the records are committed later, or read again. */
  async storeIfPossible(commits: readonly Commit[]): Promise<void> {
    await this.store(commits).catch((error: KeelsonError) => {
      if (!isLapse(error) && !error.retriable && error.code !== 'UNKNOWN_TOPIC') throw error;
    });
  }

  inputOfTransactions(halt: TransactionInput['halt']): TransactionInput {
    const holdings = this.#holdings;
    if (this.#settings.autoCommit || this.#settings.group === undefined) {
      const message = 'The consumer of a transaction needs a group, and autoCommit: false.';
      throw new KeelsonError('INVALID_REQUEST', message);
    }
    // Either could commit the other's input, or have it handed out again.
    if (this.#isInTransaction) {
      const message =
        'A consumer serves one transaction at a time. Await each, with a new consumer.';
      halt((this.#overlap = new KeelsonError('INVALID_TRANSACTION_STATE', message)));
      throw this.#overlap;
    }
    this.#isInTransaction = true;
    return {
      claim: () => {
        if (this.#overlap) throw this.#overlap;
        if (holdings.isRewound) {
          const message =
            'The consumer was rewound by an abort, so its old records would be handled twice. Poll it again.';
          throw new KeelsonError('INVALID_TRANSACTION_STATE', message);
        }
        if (holdings.hasForfeited) {
          const message = 'A partition has passed to another member since its records were read.';
          throw new KeelsonError('STALE_MEMBER_EPOCH', message);
        }
        const commits = this.news(holdings.all, ({ position }) => position);
        const note = this.#noteOf(commits);
        const committed = () => {
          this.#isInTransaction = false;
          note();
        };
        return { fields: this.fieldsOf(commits), committed };
      },
      rewind: () => {
        this.#isInTransaction = false;
        holdings.isRewound ||=
          holdings.hasForfeited ||
          holdings.all.some((held) => held.uncommittedOffset !== undefined);
        holdings.rewind(({ uncommittedOffset }) => uncommittedOffset);
        for (const held of holdings.all) held.uncommittedOffset = undefined;
        holdings.hasForfeited = false;
      },
      halt,
    };
  }

  /** Returns what takes note that they have been committed. */
  #noteOf(commits: readonly Commit[]): () => void {
    const seekCounts = commits.map(({ held }) => held.seekCount);
    return () =>
      commits.forEach(({ held, offset }, index) => held.committed(offset, seekCounts[index]!));
  }
}
