/** The brokers' own limits, under a client that costs next to nothing. */
import { underLoad, type Load, type Shape } from '../load.ts';
import { quantile } from '../statistics.ts';
import { systemNames } from '../systems/systems.ts';
import { Topic } from '../topic.ts';
import { brokerCosts, type Figures, type Row } from './row.ts';

/** From the first acknowledgement on every connection to the measured interval. */
const LEAD_IN_SECONDS = 0.5;

const STRETCH_SECONDS = 2;

/** Then a new topic takes over, so that warming up does not fill the disk. */
const MAX_BYTES_PER_TOPIC = 2e9;

// Kafka serves one request of a connection at a time, so load is spread over several.
// oxfmt-ignore
export const shapes = {
  chatty: { partitions: 48, connections: 96, window: 1, batchesPerRequest: 1, recordsPerBatch: 1, recordBytes: 200 },
  wide: { partitions: 300, connections: 12, window: 2, batchesPerRequest: 100, recordsPerBatch: 10, recordBytes: 100 },
  bulk: { partitions: 6, connections: 12, window: 2, batchesPerRequest: 1, recordsPerBatch: 256, recordBytes: 1024 },
  single: { partitions: 1, connections: 1, window: 1, batchesPerRequest: 1, recordsPerBatch: 1, recordBytes: 200 },
} satisfies Record<string, Shape>;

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

export function warmUpWith(shape: Shape): Row['warmUp'] {
  return async (cluster, wantsMore) => {
    for (let more = true; more;) {
      const topic = await new Topic(cluster, shape.partitions).create();
      await underLoad(topic, shape, async (load) => {
        while (more && load.recordCount() * shape.recordBytes < MAX_BYTES_PER_TOPIC) {
          more = wantsMore((await stretch(load, STRETCH_SECONDS)).rate, STRETCH_SECONDS);
        }
      });
      await topic.delete();
    }
  };
}

function row(name: keyof typeof shapes, headline: (stretch: Stretch) => Figures): Row {
  const shape = shapes[name];
  return {
    name,
    description:
      `partitions ${shape.partitions}, connections ${shape.connections} with ${shape.window} in flight, ` +
      `batches × records × bytes ${shape.batchesPerRequest} × ${shape.recordsPerBatch} × ${shape.recordBytes}`,
    systems: systemNames,

    warmUp: warmUpWith(shape),

    async run(round) {
      const topic = await new Topic(round.cluster, shape.partitions).create();
      const figures = await underLoad(topic, shape, async (load) => {
        await load.run(LEAD_IN_SECONDS);
        let done!: Stretch;
        const interval = await round.measure(async () => {
          done = await stretch(load, round.seconds);
        });
        return {
          ...headline(done),
          ...brokerCosts(interval, done.recordCount),
          'client CPU µs/record': done.clientMicroseconds / done.recordCount,
        };
      });
      await topic.delete();
      return figures;
    },
  };
}

export const preEncodedRows: readonly Row[] = [
  row('chatty', ({ rate }) => ({ 'records/s': rate })),
  row('wide', ({ rate }) => ({ 'records/s': rate })),
  row('bulk', ({ rate }) => ({ 'MB/s': (rate * shapes.bulk.recordBytes) / 1e6 })),
  {
    ...row('single', ({ latenciesMs }) => ({
      'median ms': quantile(latenciesMs, 0.5),
      'p99 ms': quantile(latenciesMs, 0.99),
    })),
    rivals: ['kafka-syncing'],
  },
];

/** To be read beside the rows that they are named after. */
export const tlsRows: readonly Row[] = preEncodedRows
  .filter(({ name }) => name === 'chatty' || name === 'bulk')
  .map((plain) => ({
    ...plain,
    name: `tls-${plain.name}`,
    description: `${plain.name}, with mutual TLS on every connection`,
    needsTls: true,
  }));
