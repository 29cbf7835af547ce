import { producerEpochOf, producerIdOf } from '../model/batch-header.ts';
import { errorTable, failure, success, type Failure, type Reply } from '../model/errors.ts';
import type { OffsetTransaction, TopicPartition } from '../model/group-operations.ts';
import { isMarker, isTransactional } from '../model/markers.ts';
import type * as op from '../model/operations.ts';
import type { Clock, Logger } from '../platform/ports.ts';
import { byTopic } from '../transactions/enrolment.ts';
import type { PartitionServer } from './local-partitions.ts';
import type { Replicas } from './replicas.ts';
import type { TransactionCalls } from './transaction-calls.ts';

interface Options {
  readonly nodeId: number;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly replicas: Replicas;
  readonly local: PartitionServer;
  readonly calls: TransactionCalls;
}

type Claim = TopicPartition & OffsetTransaction;

interface Write {
  readonly claim: Claim;
  readonly deadlineMs: number;
  /** Gets the turn for which the coordinator vouches, if it had to. */
  readonly pass: (turn: number | undefined) => void;
  readonly refuse: (why: Failure) => void;
}

/** Writes that one call to a coordinator can verify: the first of each of these lines. */
interface Inquiry {
  readonly first: Write;
  readonly lines: Map<string, Write[]>;
}

const unclaimed = failure('INVALID_REQUEST', 'A transactional batch needs a transactional id.');

const lineOf = ({ topicId, partition, producerId }: Claim) =>
  `${topicId}/${partition}/${producerId}`;

/**
 * Stands before this node's replicas, and has the coordinator enrol or verify a transaction's first
 * write to each. The write goes on with the turn that was vouched for, and the leader compares that
 * with its markers as it appends. So a marker that lands meanwhile, under any leader, cancels it.
 */
export class TransactionGate implements PartitionServer {
  readonly #options: Options;
  /** A producer's writes to one partition, in order, while the first is being verified. */
  readonly #lines = new Map<string, Write[]>();
  readonly #inquiries = new Map<string, Inquiry>();

  constructor(options: Options) {
    this.#options = options;
  }

  append(request: op.AppendRequest, deadlineMs: number, reply: Reply<op.Appended>): void {
    const { local, replicas } = this.#options;
    const { topicId, partition, batch, transaction } = request;
    if (!isTransactional(batch) || isMarker(batch)) return local.append(request, deadlineMs, reply);
    if (!transaction) return reply(unclaimed);
    const producer = { producerId: producerIdOf(batch), producerEpoch: producerEpochOf(batch) };
    const claim = { ...transaction, ...producer, topicId, partition };
    if (producer.producerId < 0) {
      return reply(failure('INVALID_RECORD', 'A transactional batch needs a producer id.'));
    }
    if (replicas.get(topicId, partition)?.partition.producers.findDuplicate(batch)) {
      return local.append(request, deadlineMs, reply);
    }
    this.#enter({
      claim,
      deadlineMs,
      pass: (turn) =>
        local.append({ ...request, transaction: { ...transaction, turn } }, deadlineMs, reply),
      refuse: (why) => reply(errorTable[why.code].retriable ? unverified(why) : why),
    });
  }

  fetch(request: op.FetchRequest, deadlineMs: number, reply: Reply<op.Fetched>): void {
    this.#options.local.fetch(request, deadlineMs, reply);
  }

  findOffset(request: op.OffsetRequest, deadlineMs: number, reply: Reply<op.FoundOffset>): void {
    this.#options.local.findOffset(request, deadlineMs, reply);
  }

  /** The same for a group's coordinator. On success it may append, but only from within `reply`. */
  readonly admit = (claim: Claim, deadlineMs: number, reply: Reply<void>): void => {
    const { topicId, partition, producerId, producerEpoch } = claim;
    const pass = (turn: number | undefined) => {
      const producers = this.#options.replicas.get(topicId, partition)?.partition.producers;
      if (!producers) return reply(failure('NOT_COORDINATOR', 'The coordinator has stopped.'));
      reply(producers.checkTransaction(producerId, producerEpoch, turn) ?? success(undefined));
    };
    const refuse = (why: Failure) =>
      reply(errorTable[why.code].retriable ? unverified(why, 'COORDINATOR_NOT_AVAILABLE') : why);
    this.#enter({ claim, deadlineMs, pass, refuse });
  };

  #enter(write: Write): void {
    const line = this.#lines.size > 0 ? this.#lines.get(lineOf(write.claim)) : undefined;
    if (line) line.push(write);
    else if (this.#needsVerifying(write.claim)) this.#inquire([write]);
    else write.pass(write.claim.turn);
  }

  #needsVerifying({ topicId, partition, producerId, producerEpoch, turn }: Claim): boolean {
    const { nodeId, replicas } = this.#options;
    const replica = turn === undefined ? replicas.get(topicId, partition) : undefined;
    if (replica?.state.leader !== nodeId) return false;
    const { producers, needsReplay } = replica.partition;
    return needsReplay || producers.needsVerifying(producerId, producerEpoch);
  }

  /** One request may bring first writes for many partitions, so those of one turn share a call. */
  #inquire(line: Write[]): void {
    const first = line[0]!;
    const { transactionalId, producerId, producerEpoch, enrols } = first.claim;
    const lineKey = lineOf(first.claim);
    // One partition that is not enrolled must not fail the others.
    const key = `${producerId}/${producerEpoch}/${enrols || lineKey}/${transactionalId}`;
    if (this.#inquiries.size === 0) this.#options.clock.defer(this.#ask);
    const inquiry = this.#inquiries.get(key) ?? { first, lines: new Map<string, Write[]>() };
    this.#inquiries.set(key, inquiry);
    inquiry.lines.set(lineKey, line);
    this.#lines.set(lineKey, line);
  }

  readonly #ask = (): void => {
    const { calls, clock, logger } = this.#options;
    const inquiries = [...this.#inquiries.values()];
    this.#inquiries.clear();
    for (const { first, lines } of inquiries) {
      const { transactionalId, producerId: id, producerEpoch: epoch, enrols } = first.claim;
      const firsts = Array.from(lines.values(), (line) => line[0]!);
      const deadlineMs = firsts.reduce((least, next) => Math.min(least, next.deadlineMs), Infinity);
      const topics = byTopic(firsts.map(({ claim }) => claim));
      calls.send(
        { kind: 'enrol', transactionalId, producer: { id, epoch }, topics, enrols },
        { timeoutMs: deadlineMs - clock.monotonicMs(), forward: true },
        (result) => {
          if (!result.ok) logger.debug('transaction.write-refused', { transactionalId });
          for (const [key, line] of lines) this.#open(key, line, result);
        },
      );
    }
  };

  /** The writes of the same epoch share the verdict, so that none overtakes one that was refused. */
  #open(key: string, line: Write[], verdict: Parameters<Reply<{ turn: number }>>[0]): void {
    const { producerEpoch, transactionalId } = line[0]!.claim;
    let done = 0;
    // It grows meanwhile if an answer leads to another write, which so keeps its place in the order.
    for (const length = line.length; done < length; done++) {
      const { claim, pass, refuse } = line[done]!;
      if (claim.producerEpoch !== producerEpoch || claim.transactionalId !== transactionalId) break;
      if (verdict.ok) pass(verdict.value.turn);
      else refuse({ ...verdict, outcome: 'failed' });
    }
    if (done < line.length) this.#inquire(line.slice(done));
    else this.#lines.delete(key);
  }
}

/** A writer knows nothing of coordinators, so it gets a refusal that it knows how to wait out. */
function unverified({ message }: Failure, code: Failure['code'] = 'NOT_ENOUGH_REPLICAS'): Failure {
  return failure(code, `The transaction’s coordinator could not vouch for the write. ${message}`);
}
