import { wire } from '#generated/internal';
import type { ClusterImage } from '../metadata/image.ts';
import { failure, success, type Failure, type Reply, type Result } from '../model/errors.ts';
import type { TopicPartition } from '../model/group-operations.ts';
import { NO_NODE } from '../model/ids.ts';
import type { Appended, Operations } from '../model/operations.ts';
import type { ProducerDescription } from '../model/transaction-operations.ts';
import { decodeFailure, encodeFailure } from '../peers/calls.ts';
import type { Clock } from '../platform/ports.ts';
import type { PartitionServer } from './local-partitions.ts';
import type { NodeCalls } from './node-calls.ts';
import type { Replicas } from './replicas.ts';
import { isPassing, type Retries } from './retries.ts';
import { missingPartition } from './router.ts';

export interface ErrandOptions {
  readonly nodeId: number;
  readonly image: ClusterImage;
  readonly clock: Clock;
  readonly calls: NodeCalls;
  readonly retries: Retries;
  readonly replicas: Replicas;
  /** Takes markers, which no client may write. */
  readonly local: PartitionServer;
  /** Takes records, and checks them as any client's. */
  readonly append: Operations['append'];
}

/** It appends the batch, or with none, describes the partition's producers. A repeat is harmless. */
export interface Errand extends TopicPartition {
  readonly batch?: Buffer | undefined;
  readonly expectedOffset?: number | undefined;
  readonly unchanged?: ProducerDescription | undefined;
}

export interface Round {
  readonly errands: readonly Errand[];
  /** Set if the batches hold records, and not markers. */
  readonly content?: { readonly transactionalId: string; readonly turn: number };
  readonly deadlineMs: number;
}

export type Report = wire.TransactionReports.Report;
type Reporting = (report: wire.TransactionReports.Report.$Properties) => void;

const SERVICE = 'transaction-errands';

/** Takes what a transaction asks of its partitions to their leaders, in one call for each node. */
export class Errands {
  readonly #options: ErrandOptions;

  constructor(options: ErrandOptions) {
    this.#options = options;
    options.calls.serve(SERVICE, (payload, deadlineMs, reply) =>
      this.#serve(payload, deadlineMs, reply),
    );
  }

  /** Gives each errand's result, in order. It waits out changes of leader until the deadline. */
  run(round: Round, done: (results: Result<Report>[]) => void): void {
    const { retries, clock } = this.#options;
    const results: Result<Report>[] = [];
    let left = round.errands.length;
    let again: number[] = [];
    const retry = () => {
      const places = again;
      again = [];
      this.#send(round, places, settle);
    };
    const settle = (place: number, result: Result<Report>) => {
      const hasTime = !retries.isClosed && clock.monotonicMs() < round.deadlineMs;
      if (!result.ok && isPassing(result) && hasTime) {
        again.push(place);
        return retries.add(retry);
      }
      results[place] = result;
      if (--left === 0) done(results);
    };
    if (left === 0) done(results);
    else this.#send(round, [...round.errands.keys()], settle);
  }

  #send(round: Round, all: number[], settle: (place: number, result: Result<Report>) => void) {
    const { image, calls } = this.#options;
    const byLeader = new Map<number, number[]>();
    for (const place of all) {
      const { topicId, partition } = round.errands[place]!;
      const topic = image.topicsById.get(topicId);
      const leader = topic?.partitions[partition]?.leader;
      if (leader === undefined) settle(place, missingPartition(image, topicId, partition));
      else if (leader === NO_NODE) {
        settle(place, failure('NOT_LEADER', `${topic!.name}/${partition} has no leader.`));
      } else if (!byLeader.get(leader)?.push(place)) byLeader.set(leader, [place]);
    }
    for (const [leader, places] of byLeader) {
      const errands = places.map((place) => round.errands[place]!);
      const payload = wire.TransactionErrands.encode({ errands, ...round.content }).finish();
      calls.call(leader, SERVICE, payload as Buffer, round.deadlineMs, (answer) => {
        if (!answer.ok) return places.forEach((place) => settle(place, answer));
        wire.TransactionReports.decode(answer.value).reports.forEach((report, nth) => {
          settle(places[nth]!, report.failure ? decodeFailure(report.failure) : success(report));
        });
      });
    }
  }

  #serve(payload: Buffer, deadlineMs: number, reply: Reply<Buffer>): void {
    const round = wire.TransactionErrands.decode(payload);
    const reports: wire.TransactionReports.Report.$Properties[] = [];
    let left = round.errands.length;
    round.errands.forEach((errand, nth) =>
      this.#do(errand, round, deadlineMs, (report) => {
        reports[nth] = report;
        if (--left > 0) return;
        reply(success(wire.TransactionReports.encode({ reports }).finish() as Buffer));
      }),
    );
  }

  #do(
    errand: wire.TransactionErrands.Errand,
    { transactionalId, turn }: wire.TransactionErrands,
    deadlineMs: number,
    report: Reporting,
  ): void {
    const { nodeId, replicas, local, clock } = this.#options;
    const { topicId, partition, unchanged } = errand;
    const refuse = (why: Failure) => report({ failure: encodeFailure(why) });
    const replica = replicas.get(topicId, partition);
    if (replica?.state.leader !== nodeId || replica.partition.needsReplay) {
      return refuse(failure('NOT_LEADER', `Node ${nodeId} does not lead that partition now.`));
    }
    const { producers, log } = replica.partition;
    if (!errand.batch) return report({ producers: producers.describe() });
    if (unchanged && !producers.describe().some((now) => standsAs(now, unchanged))) {
      return refuse(failure('CONCURRENT_TRANSACTIONS', 'The producer has written meanwhile.'));
    }
    const request = {
      topicId,
      partition,
      batch: errand.batch as Buffer,
      acks: 'all' as const,
      expectedOffset: unchanged ? log.endOffset : (errand.expectedOffset ?? undefined),
      transaction: transactionalId ? { transactionalId, enrols: false, turn } : undefined,
      timeoutMs: deadlineMs - clock.monotonicMs(),
      forward: false,
    };
    const appended: Reply<Appended> = (result) =>
      result.ok ? report({ baseOffset: result.value.baseOffset }) : refuse(result);
    if (request.transaction) this.#options.append(request, appended);
    else local.append(request, deadlineMs, appended);
  }
}

const standsAs = (a: ProducerDescription, b: ProducerDescription) =>
  a.id === b.id &&
  a.transactionStartOffset === b.transactionStartOffset &&
  a.lastSequence === b.lastSequence;
