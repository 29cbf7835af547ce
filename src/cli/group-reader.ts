import {
  OffsetGapError,
  type Client,
  type Consumer,
  type ConsumerRecord,
} from '../client/index.ts';
import { KeelsonError } from '../model/errors.ts';
import { interruption } from './interruption.ts';
import { findSpans, type ReadFlags, type Span } from './topic-reader.ts';

interface GroupFlags extends ReadFlags {
  readonly group: string;
  readonly exitAtEnd?: boolean;
  /** How many records to take, at most. */
  readonly limit: number;
}

/** Resolves to false if the records could not be passed on. */
type TakeRecords = (records: readonly ConsumerRecord[], partition: number) => Promise<boolean>;

const POLL_RECORDS = 10_000;
const END_CHECK_MS = 100;
/** A command that is killed keeps its partitions for this long. */
const SESSION_TIMEOUT_MS = 10_000;
/** How long an interrupted command waits for its output to be read. */
const PRINT_GRACE_MS = 2000;

/** Reads a topic as one member of a group. A record is committed only after it was passed on. */
export async function readInGroup(
  client: Client,
  topic: string,
  flags: GroupFlags,
  take: TakeRecords,
): Promise<void> {
  const { group, from, isolation, exitAtEnd } = flags;
  if (from !== 'start' && from !== 'end') {
    const message =
      'With --group, --from is start or end. To move a group, use "keelson group seek".';
    throw new KeelsonError('INVALID_REQUEST', message);
  }
  const spans = await findSpans(client, topic, flags);
  const signal = interruption();
  const consumer = client.consumer({
    group,
    from,
    isolation,
    topics: [topic],
    clientId: 'keelson consume',
    maxPollRecords: POLL_RECORDS,
    sessionTimeoutMs: SESSION_TIMEOUT_MS,
  });
  // Output that nobody reads would keep the process for ever. It is not finished, so not committed.
  const abandonOutput = () => {
    if (process.stdout.writableLength > 0) void consumer.close().finally(() => process.exit(1));
  };
  signal.addEventListener('abort', () => setTimeout(abandonOutput, PRINT_GRACE_MS).unref());
  try {
    for (let isDone = false, { limit: allowed } = flags; !isDone;) {
      const records = await consumer.poll({
        signal,
        timeoutMs: exitAtEnd ? END_CHECK_MS : undefined,
      });
      for (const run of byPartition(records.slice(0, allowed))) {
        if (!(await take(run, run[0]!.partition))) return;
      }
      if (records.length >= allowed) {
        await giveBack(consumer, records.slice(allowed));
        break;
      }
      allowed -= records.length;
      if (!exitAtEnd || consumer.epoch === undefined) continue;
      const left = spansLeft(consumer, spans);
      isDone =
        left.length === 0 ||
        (records.length === 0 && (await othersHaveRead(client, group, topic, left)));
    }
    await consumer.commit();
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof OffsetGapError)) throw error;
    const advice = `To carry on from there, use "keelson group seek" with --to start --partition ${error.partition}.`;
    throw new KeelsonError(error.code, `${error.message} ${advice}`);
  } finally {
    await consumer.close();
  }
}

/** Records that were polled but not taken must not be committed. */
async function giveBack(consumer: Consumer, records: readonly ConsumerRecord[]): Promise<void> {
  const firsts = new Map(records.toReversed().map((record) => [record.partition, record]));
  for (const { topic, partition, offset } of firsts.values()) {
    await consumer.seek({ topic, partition }, offset);
  }
}

function* byPartition(records: readonly ConsumerRecord[]): Iterable<readonly ConsumerRecord[]> {
  for (let from = 0, to = 1; from < records.length; to++) {
    if (records[to]?.partition === records[from]!.partition) continue;
    yield records.slice(from, to);
    from = to;
  }
}

/** Those that this member has not read to their end. */
function spansLeft(consumer: Consumer, spans: readonly Span[]): Span[] {
  const positions = new Map(consumer.positions.map(({ partition, offset }) => [partition, offset]));
  return spans.filter(({ partition, from, until }) => (positions.get(partition) ?? from) < until);
}

/** A member that stopped at the end of its own share would miss that of one which has died. */
async function othersHaveRead(client: Client, group: string, topic: string, spans: Span[]) {
  const committed = await client.committedOffsets(group, { topics: [topic] });
  const offsets = new Map(committed.map(({ partition, offset }) => [partition, offset]));
  return spans.every(({ partition, until }) => (offsets.get(partition) ?? 0) >= until);
}
