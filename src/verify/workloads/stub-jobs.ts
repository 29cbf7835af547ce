/** Transactional producers that use nothing but the generated stubs, as the protos tell them to. */
import type { Sent, UnaryMethodName } from '../../api/grpc/contract.ts';
import { KeelsonError } from '../../model/errors.ts';
import type { Life, Living } from './lives.ts';
import { Membership } from './membership.ts';
import { logOf, seenRecords, type Target } from './records.ts';
import { leave, poll, subscriptionOf } from './stub-members.ts';
import {
  beginCommit,
  planOutputs,
  planWrite,
  startProducer,
  TRANSACTION_TIMEOUT_MS,
  type PlannedWrite,
} from './transaction-notes.ts';
import { produceRequest, wireRecords } from './writers.ts';

const COMMITTER_THINK_MS = 600;
const NEVER_REACHED = 2 ** 40;

/** After `stop` the producer is fenced, or does not know what became of its transaction. */
type Ending = 'committed' | 'aborted' | 'stop';

function endingOf(result: unknown): Ending {
  if (!(result instanceof KeelsonError)) return 'committed';
  const isOver =
    result.outcome === 'unknown' || result.retriable || result.code === 'PRODUCER_FENCED';
  return isOver ? 'stop' : 'aborted';
}

class StubProducer {
  readonly #life: Life;
  readonly #producer: string;
  #sequence = 0;

  static async open(life: Life): Promise<StubProducer | undefined> {
    const opened = await startProducer(life, (request) =>
      life.insist(() => life.stub().call('OpenTransactionalProducer', request)),
    );
    return opened && new StubProducer(life, opened.producer);
  }

  private constructor(life: Life, producer: string) {
    this.#life = life;
    this.#producer = producer;
  }

  /** In one call, or in many. */
  run(plan: (transaction: string) => PlannedWrite[], cursor = ''): Promise<Ending> {
    const sequence = this.#sequence++;
    const name = `${this.#life.name}#${sequence}`;
    const claim = { producer: this.#producer, sequence };
    return this.#life.random.chance(0.5)
      ? this.#transact(name, claim, plan(name), cursor)
      : this.#stepThrough(name, claim, plan(name), cursor);
  }

  async #transact(name: string, claim: object, planned: PlannedWrite[], cursor: string) {
    const life = this.#life;
    const writes = topicsOf(planned).map((topic) => ({
      topic,
      records: planned
        .filter(({ target }) => target.topic === topic)
        .flatMap(({ target, records }) => wireRecords(target, records)),
    }));
    // A condition that cannot hold aborts the call midway. With no commit noted, none of it may be seen.
    const last = planned.at(-1)!.target;
    const isDoomed =
      life.slips(0.15) &&
      planned.every(({ target }) => target.topic !== last.topic || target === last);
    const conditioned = writes.map((write) =>
      isDoomed && write.topic === last.topic ? { ...write, expectedOffset: NEVER_REACHED } : write,
    );
    const commit = isDoomed ? [] : beginCommit(life, name, planned);
    const transacting = this.#insist('Transact', { ...claim, writes: conditioned, cursor });
    return endingOf(await life.settle(commit, transacting));
  }

  async #stepThrough(name: string, claim: object, planned: PlannedWrite[], cursor: string) {
    const life = this.#life;
    const topics = topicsOf(planned);
    const begun = await life.call('Begin', this.#insist('BeginTransaction', { ...claim, topics }));
    if (begun instanceof KeelsonError) return endingOf(begun);
    const { transaction } = begun;
    const abort = async (): Promise<Ending> => {
      const result = await life.call('Abort', this.#insist('AbortTransaction', { transaction }));
      return endingOf(result) === 'stop' ? 'stop' : 'aborted';
    };
    for (const [sequence, { target, records, append }] of planned.entries()) {
      const send = produceRequest(target, records, { transaction, sequence });
      // A write that is given up after one attempt may still arrive, after the abort.
      const sending = life.slips(0.1) ? send(life.stub()) : life.insist(() => send(life.stub()));
      if ((await life.settle([append], sending)) instanceof KeelsonError) return abort();
    }
    if (life.slips(0.12)) return abort();
    if (life.slips(0.03)) await life.sleep(TRANSACTION_TIMEOUT_MS * (0.8 + life.random.fraction()));
    const commit = beginCommit(life, name, planned);
    const committing = this.#insist('CommitTransaction', { transaction, cursor });
    return endingOf(await life.settle(commit, committing));
  }

  #insist<Name extends UnaryMethodName>(method: Name, request: Sent<Name, 'request'>) {
    return this.#life.insist(() => this.#life.stub().call(method, request));
  }
}

const topicsOf = (writes: readonly PlannedWrite[]) => [
  ...new Set(writes.map(({ target }) => target.topic)),
];

/** Polls, and commits its outputs with the cursor. After an abort it rewinds, or keeps the cursor before. */
export const stubJob: Living = async (life, targets) => {
  const producer = await StubProducer.open(life);
  const subscription = subscriptionOf(life);
  const membership = new Membership(life, targets);
  let cursor = '';
  let rewind = false;
  while (producer && (await life.next())) {
    const response = await poll(life, { subscription, cursor, rewind });
    if (response instanceof KeelsonError) {
      if (response.retriable) continue;
      break;
    }
    for (const { partition, offset, records } of response.partitions) {
      membership.positions.set(partition, offset);
      membership.consume(partition, records);
    }
    const inputs = response.partitions.flatMap(({ records }) => records);
    if (inputs.length > 0) await life.dawdle();
    const plan = (transaction: string) => planOutputs(life, targets, inputs, { transaction });
    const ending = inputs.length > 0 ? await producer.run(plan, response.cursor) : 'committed';
    if (ending === 'stop') break;
    // After two aborts this may keep a cursor that never committed, which the node must refuse.
    rewind = ending === 'aborted' && life.random.chance(0.5);
    if (ending === 'committed' || rewind) ({ cursor } = response);
  }
  await leave(life, cursor);
};

/**
 * Writes to these topics, and reads the first of them after each commit. Nobody else may write to
 * that one, or their open transactions would hide the commit.
 */
export const stubCommitter =
  (...topics: string[]): Living =>
  async (life, targets) => {
    const { random } = life;
    const producer = await StubProducer.open(life);
    const positions = new Map<Target, number>();
    while (producer && (await life.next(COMMITTER_THINK_MS))) {
      const chosen = topics.map((topic) => random.pick(life.partitionsOf(targets, topic)));
      const ending = await producer.run((transaction) =>
        chosen.map((target) => planWrite(life, target, { transaction })),
      );
      if (ending === 'stop') return;
      const target = chosen[0]!;
      const from = positions.get(target) ?? 0;
      await life.attempt({ type: 'read', log: logOf(target), from, toEnd: true }, async () => {
        const request = { ...target, offset: from, stopAtEnd: true };
        const responses = await life.stub().collect('Read', request);
        positions.set(target, responses.at(-1)?.nextOffset ?? from);
        return { records: seenRecords(responses.flatMap(({ records }) => records)) };
      });
    }
  };
