import type { TopicState } from '../../../model/cluster.ts';
import { KeelsonError, unwrap } from '../../../model/errors.ts';
import type { Operations } from '../../../model/operations.ts';
import { findOffset } from '../../grpc/offsets.ts';
import { enforce } from '../../grpc/requests.ts';
import {
  base64,
  call,
  flag,
  int32,
  int64,
  listOf,
  optional,
  READ_TIMEOUT_MS,
  shape,
  text,
} from './call.ts';
import { obstacleTo } from './obstacles.ts';
import { PAGE_ROWS } from './paging.ts';
import { PartitionScan, type Search } from './partition-scan.ts';
import { DETAIL_CUTS, LIST_CUTS, type ShownRecord } from './shown-record.ts';
import { throughGrpc } from './through-grpc.ts';
import { findTopic } from './topic-calls.ts';

/** How many partitions one search may merge. */
const MAX_PARTITIONS = 64;
const CONCURRENT_SCANS = 4;
/** A search that finds little answers after about this long, and says what is left of it. */
const SEARCH_MS = 400;

const bytesOf = (encoded: string | undefined) =>
  encoded === undefined ? null : Buffer.from(encoded, 'base64');

async function judge(
  { inspection }: Operations,
  topic: TopicState,
  partition: number,
  records: readonly { offset: number; producerId: number }[],
) {
  const request = { topicId: topic.id, partition, records };
  return unwrap(
    await inspection.judgeRecords(topic.partitions[partition]!.leader, request, READ_TIMEOUT_MS),
  );
}

async function addFates(
  operations: Operations,
  topic: TopicState,
  { found, where }: PartitionScan,
  isRaw: boolean,
) {
  const records = found.filter(({ isTransactional, marker }) => isTransactional && !marker);
  const asked = records.map(({ offset, producer }) => ({ offset, producerId: producer.id }));
  const fates =
    isRaw && records.length > 0
      ? await judge(operations, topic, where.partition, asked)
      : undefined;
  records.forEach((record, at) => (record.fate = fates ? fates[at] : 'committed'));
}

/** A page by time, in which each partition keeps its own order. What does not fit goes back to its scan. */
function merge(scans: readonly PartitionScan[], { isBackward, filter }: Search): ShownRecord[] {
  const taken = scans.map(() => 0);
  const rank = (at: number) => scans[at]!.found[taken[at]!]!.timestampMs * (isBackward ? -1 : 1);
  const records: ShownRecord[] = [];
  while (records.length < PAGE_ROWS) {
    const unspent = [...scans.keys()].filter((at) => taken[at]! < scans[at]!.found.length);
    // A scan that ran out of time may have the next record. A filter's matches do not wait for it.
    const isCutShort = ({ left }: PartitionScan, at: number) =>
      left.from < left.to && !unspent.includes(at);
    if (unspent.length === 0 || (!filter && scans.some(isCutShort))) break;
    const next = unspent.reduce((best, at) => (rank(at) < rank(best) ? at : best));
    records.push(scans[next]!.found[taken[next]!++]!);
  }
  scans.forEach((scan, at) => scan.keep(taken[at]!));
  return records;
}

export const recordCalls = {
  recordSource: call({ topic: text }, async ({ topic: name }, { operations }) => {
    const { id, partitions } = await findTopic(operations, name);
    const writeObstacle = obstacleTo(operations, 'Write', 'topic', name);
    return {
      topicId: id,
      partitionCount: partitions.length,
      maxMerged: MAX_PARTITIONS,
      writeObstacle,
    };
  }),

  /** A page of records from some ranges. To go on, ask again with each range that is `left`. */
  records: call(
    {
      topic: text,
      ranges: listOf(
        shape({ partition: int32, from: optional(int64), to: optional(int64) }),
        MAX_PARTITIONS,
      ),
      /** Takes the place of each `from`. */
      sinceMs: optional(int64),
      isBackward: flag,
      filter: text,
      isRaw: flag,
    },
    async ({ topic: name, ranges, sinceMs, ...wanted }, context) => {
      const { operations, clock } = context;
      enforce(operations.access.check('Read', 'topic', name));
      const topic = await findTopic(
        operations,
        name,
        Math.max(0, ...ranges.map(({ partition }) => partition)),
      );
      const search = {
        ...wanted,
        limit: PAGE_ROWS,
        cuts: LIST_CUTS,
        untilMs: clock.monotonicMs() + SEARCH_MS,
      };
      const failures: { partition: number; message: string }[] = [];
      const refusals: KeelsonError[] = [];
      const scans = new Set<PartitionScan>();
      /** One partition that cannot be read does not hide the others. */
      const attempt = (scan: PartitionScan, step: Promise<void>) =>
        step.catch((error: unknown) => {
          if (!(error instanceof KeelsonError)) throw error;
          scans.delete(scan);
          refusals.push(error);
          failures.push({ partition: scan.where.partition, message: error.message });
        });

      await Promise.all(
        ranges.map(({ partition, from, to }) => {
          const where = { topicId: topic.id, partition };
          const scan = new PartitionScan(where, search, context);
          scans.add(scan);
          const timed = { ...where, isolation: 'uncommitted', timeoutMs: READ_TIMEOUT_MS } as const;
          const first = async () =>
            sinceMs === undefined
              ? from
              : (await findOffset(operations, timed, { timestampMs: sinceMs })).offset;
          return attempt(
            scan,
            first().then((offset) => scan.open({ from: offset, to })),
          );
        }),
      );
      const waiting = [...scans].values();
      const work = async () => {
        for (const scan of waiting) {
          await attempt(
            scan,
            scan.run().then(() => addFates(operations, topic, scan, search.isRaw)),
          );
        }
      };
      await Promise.all(Array.from({ length: CONCURRENT_SCANS }, work));
      if (scans.size === 0 && refusals[0]) throw refusals[0];
      return {
        records: merge([...scans], search),
        partitions: [...scans].map(({ where, left, readable }) => ({
          partition: where.partition,
          left,
          readable,
        })),
        failures,
      };
    },
  ),

  record: call(
    { topic: text, partition: int32, offset: int64 },
    async ({ topic: name, partition, offset }, context) => {
      const topic = await findTopic(context.operations, name, partition);
      const search = {
        isBackward: false,
        limit: 1,
        filter: '',
        isRaw: true,
        cuts: DETAIL_CUTS,
        untilMs: Infinity,
      };
      const scan = new PartitionScan({ topicId: topic.id, partition }, search, context);
      await scan.open({ from: offset, to: offset + 1 });
      await scan.run();
      await addFates(context.operations, topic, scan, true);
      if (scan.found[0]) return scan.found[0];
      throw new KeelsonError(
        'OFFSET_OUT_OF_RANGE',
        `${name}/${partition} has no record at offset ${offset}.`,
      );
    },
  ),

  /** For records that were open when the page got them. */
  fates: call(
    {
      topic: text,
      partition: int32,
      records: listOf(shape({ offset: int64, producerId: int64 }), 1000),
    },
    async ({ topic, partition, records }, { operations }) =>
      judge(operations, await findTopic(operations, topic, partition), partition, records),
  ),

  produce: call(
    {
      topic: text,
      partition: optional(int32),
      key: optional(base64),
      value: optional(base64),
      headers: listOf(shape({ key: text, value: text }), 1000),
    },
    async ({ topic, partition, key, value, ...request }, context) => {
      const headers = request.headers.map((header) => ({
        key: header.key,
        value: Buffer.from(header.value),
      }));
      const records = [{ partition, key: bytesOf(key), value: bytesOf(value), headers }];
      const [written] = (await throughGrpc('Produce', { topic, records }, context)).results;
      return { partition: written!.partition!, offset: written!.offset! };
    },
  ),
};
