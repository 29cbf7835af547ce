/** The brokers' own limits, under a client that costs next to nothing. */
import { writeFloor } from '../floor/floors.ts';
import { underLoad, type Load, type Shape } from '../load.ts';
import { quantile } from '../statistics.ts';
import type { Cluster } from '../systems/cluster.ts';
import { Topic } from '../topic.ts';
import { brokerCosts, sameClient, type Figures, type Row, type WantsMore } from './row.ts';

const STRETCH_SECONDS = 1.5;
const BREAK_IN_REQUESTS = 500_000;

/** Then a new topic takes over, so that warming up does not fill the disk. */
const MAX_BYTES_PER_TOPIC = 1.5e9;

// Kafka serves one request of a connection at a time, so load is spread over several.
// oxfmt-ignore
export const shapes = {
  chatty: { partitions: 48, connections: 96, window: 1, batchesPerRequest: 1, recordsPerBatch: 1, recordBytes: 200 },
  wide: { partitions: 300, connections: 12, window: 2, batchesPerRequest: 100, recordsPerBatch: 10, recordBytes: 100 },
  bulk: { partitions: 6, connections: 12, window: 2, batchesPerRequest: 1, recordsPerBatch: 256, recordBytes: 1024 },
  single: { partitions: 1, connections: 1, window: 1, batchesPerRequest: 1, recordsPerBatch: 1, recordBytes: 200 },
  uneven: { partitions: 33, connections: 9, window: 5, batchesPerRequest: 11, recordsPerBatch: 3, recordBytes: 2999 },
} satisfies Record<string, Shape>;

/**
 * From the first acknowledgement on every connection to the measured interval. The first seconds
 * of hundreds of new partitions are slow, for Kafka above all.
 */
export const leadInSeconds = ({ partitions }: Shape): number => (partitions > 100 ? 2 : 0.5);

async function stretch(load: Load, seconds: number) {
  const [startMs, before, cpuBefore] = [performance.now(), load.recordCount(), process.cpuUsage()];
  load.takeLatenciesMs();
  // A stall lengthens the stretch, so that every figure has records to rest on.
  do await load.run(seconds);
  while (load.recordCount() === before);
  const recordCount = load.recordCount() - before;
  const { user, system } = process.cpuUsage(cpuBefore);
  return {
    recordCount,
    rate: (recordCount * 1000) / (performance.now() - startMs),
    clientMicroseconds: user + system,
    latenciesMs: load.takeLatenciesMs(),
  };
}

type Stretch = Awaited<ReturnType<typeof stretch>>;

type Surround = (topic: Topic, load: () => Promise<void>) => Promise<void>;

export function warmUpWith(shape: Shape, surround: Surround = (_, load) => load()) {
  return async (cluster: Cluster, wantsMore: WantsMore): Promise<void> => {
    for (let more = true; more;) {
      const topic = await new Topic(cluster, shape.partitions).create();
      await surround(topic, () =>
        underLoad(topic, shape, async (load) => {
          while (more && load.recordCount() * shape.recordBytes < MAX_BYTES_PER_TOPIC) {
            more = wantsMore((await stretch(load, STRETCH_SECONDS)).rate, STRETCH_SECONDS);
          }
        }),
      );
      await topic.delete();
    }
  };
}

/**
 * What every new cluster runs before its first row. The chatty shape takes a JVM the longest.
 * Compilers go by how often code has run, so a slow machine gets more time, up to `mostSeconds`.
 */
export async function breakIn(
  cluster: Cluster,
  leastSeconds: number,
  mostSeconds: number,
): Promise<void> {
  let seconds = 0;
  let requests = 0;
  await warmUpWith(shapes.chatty)(cluster, (rate, stretchSeconds) => {
    seconds += stretchSeconds;
    requests += rate * stretchSeconds;
    return seconds < (requests < BREAK_IN_REQUESTS ? mostSeconds : leastSeconds);
  });
}

type Headline = (done: Pick<Stretch, 'rate' | 'latenciesMs'>, shape: Shape) => Figures;

const recordRate: Headline = ({ rate }) => ({ 'records/s': rate });
const byteRate: Headline = ({ rate }, { recordBytes }) => ({ 'MB/s': (rate * recordBytes) / 1e6 });
const latency: Headline = ({ latenciesMs }) => ({
  'median ms': quantile(latenciesMs, 0.5),
  'p99 ms': quantile(latenciesMs, 0.99),
});

function row(name: keyof typeof shapes, headline: Headline, systems: Row['systems']): Row {
  const shape = shapes[name];
  return {
    name,
    description:
      `pre-encoded requests: partitions ${shape.partitions}, connections ${shape.connections} with ${shape.window} in flight, ` +
      `batches × records × bytes ${shape.batchesPerRequest} × ${shape.recordsPerBatch} × ${shape.recordBytes}`,
    systems,
    warmUp: warmUpWith(shape),
    floor: async ({ nodes, seconds }) => headline(await writeFloor(nodes, shape, seconds), shape),

    async run(round) {
      const topic = await new Topic(round.cluster, shape.partitions).create();
      const figures = await underLoad(topic, shape, async (load) => {
        await load.run(leadInSeconds(shape));
        let done!: Stretch;
        const interval = await round.measure(async () => {
          done = await stretch(load, round.seconds);
        });
        return {
          ...headline(done, shape),
          ...brokerCosts(interval, done.recordCount),
          'client CPU µs/record': done.clientMicroseconds / done.recordCount,
        };
      });
      await topic.delete();
      return figures;
    },
  };
}

const unsynced = ['keelson-grpc', 'keelson-kafka', 'kafka-default', 'kafka-tuned'] as const;

export const preEncodedRows: readonly Row[] = [
  row('chatty', recordRate, [...unsynced, 'kafka-syncing']),
  row('single', latency, [...unsynced, 'kafka-syncing']),
  { ...row('wide', recordRate, unsynced), leastWarmUpSeconds: 12 },
  { ...row('bulk', byteRate, unsynced), leastWarmUpSeconds: 12 },
];

export const unevenRow = row('uneven', byteRate, sameClient);

/** To be read beside the rows that they are named after. */
export const tlsRows: readonly Row[] = [
  row('chatty', recordRate, sameClient),
  row('bulk', byteRate, sameClient),
].map((plain) => ({
  ...plain,
  name: `tls-${plain.name}`,
  description: `${plain.name}, with mutual TLS on every connection, and ACLs`,
  setup: { tls: true },
  floor: undefined,
}));
