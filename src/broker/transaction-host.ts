/** What a node does on behalf of its transaction coordinators. */
import type { TransactionHost } from '../actors/transaction/events.ts';
import { commandCodecs } from '../groups/commands.ts';
import type { ClusterImage } from '../metadata/image.ts';
import { offsetCountOf } from '../model/batch-header.ts';
import { checkIntact } from '../model/batch-validation.ts';
import { success, type Failure, type Result } from '../model/errors.ts';
import type { TopicPartition } from '../model/group-operations.ts';
import { encodeMarker, makeTransactional } from '../model/markers.ts';
import type { Operations } from '../model/operations.ts';
import type { Clock, Logger } from '../platform/ports.ts';
import type { Command } from '../transactions/commands.ts';
import type { Retries } from './retries.ts';
import type { Errands, Round } from './transaction-errands.ts';

interface Options {
  readonly image: ClusterImage;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly retries: Retries;
  readonly errands: Errands;
  readonly operations: () => Pick<Operations, 'groups' | 'newProducerId'>;
}

type Enrolled = Parameters<TransactionHost['writeContent']>[1];

/** How long one attempt at a transaction's markers may take. */
const MARKER_ATTEMPT_MS = 3000;

export function transactionHost(options: Options): TransactionHost {
  const { image, clock, logger, retries, errands, operations } = options;

  async function writeBatches(
    { transactionalId, writes }: Command<'transact'>,
    { producer, turn }: Enrolled,
    deadlineMs: number,
  ): Promise<Result<number[]>> {
    // Each partition's nth batch goes in the nth wave, so that no retry can change their order.
    const waves: number[][] = [];
    const written = new Map<string, { batches: number; records: number }>();
    for (const [place, { topicId, partition, batch }] of writes.entries()) {
      const damage = checkIntact(batch);
      if (damage) return damage;
      const key = `${topicId}/${partition}`;
      const { batches, records } = written.get(key) ?? { batches: 0, records: 0 };
      written.set(key, { batches: batches + 1, records: records + offsetCountOf(batch) });
      makeTransactional(batch, producer, records | 0);
      (waves[batches] ??= []).push(place);
    }
    const baseOffsets: number[] = [];
    for (const places of waves) {
      const content = { transactionalId, turn };
      const round: Round = { errands: places.map((place) => writes[place]!), content, deadlineMs };
      const results = await new Promise<Result<{ baseOffset: number }>[]>((resolve) =>
        errands.run(round, resolve),
      );
      for (const [nth, result] of results.entries()) {
        if (!result.ok) return result;
        baseOffsets[places[nth]!] = result.value.baseOffset;
      }
    }
    return success(baseOffsets);
  }

  async function writeOffsets(
    { transactionalId, consumed }: Command<'transact'>,
    { producer, turn }: Enrolled,
    deadlineMs: number,
  ): Promise<Failure | undefined> {
    if (!consumed) return undefined;
    const { id: producerId, epoch: producerEpoch } = producer;
    const result = await operations().groups.commitOffsets({
      ...commandCodecs.commit.request.decode(consumed.commit),
      groupId: consumed.groupId,
      transaction: { transactionalId, producerId, producerEpoch, enrols: false, turn },
      timeoutMs: deadlineMs - clock.monotonicMs(),
      forward: true,
    });
    return result.ok ? result.value.values().next().value : result;
  }

  return {
    newProducerId: (timeoutMs) => operations().newProducerId(timeoutMs),

    writeMarkers(marker, partitions, isWanted, done) {
      const batch = encodeMarker(marker, clock.now());
      const attempt = (unmarked: readonly TopicPartition[]) => {
        if (!isWanted() || retries.isClosed) return;
        const round = {
          errands: unmarked.map(({ topicId, partition }) => ({ topicId, partition, batch })),
          deadlineMs: clock.monotonicMs() + MARKER_ATTEMPT_MS,
        };
        errands.run(round, (results) => {
          const left = unmarked.filter(
            ({ topicId }, nth) => !results[nth]!.ok && !image.deletedTopics.has(topicId),
          );
          if (left.length === 0) return done();
          logger.debug('transaction.markers-retried', { producerId: marker.producer.id });
          retries.add(() => attempt(left));
        });
      };
      attempt(partitions);
    },

    async writeContent(command, enrolled, deadlineMs) {
      const [batches, refusal] = await Promise.all([
        writeBatches(command, enrolled, deadlineMs),
        writeOffsets(command, enrolled, deadlineMs),
      ]);
      return refusal ?? batches;
    },
  };
}
