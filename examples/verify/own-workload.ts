/**
 * A workload of your own: clients draw tickets from a partition's offsets, and a model judges them.
 *
 *     node dist/examples/verify/own-workload.js OUT_DIR
 */
import { resultOf, simulate, summaryOf, writeSeed, type Role, type Workload } from 'keelson/verify';
import counter from './counter-model.ts';

const customer: Role = async (worker, targets, pace) => {
  const { client, random } = worker;
  const { topic, partition } = targets[0]!;
  const action = { type: 'action', model: 'counter-model', key: topic } as const;
  // `attempt` records the call, and whether it succeeded, surely failed or may have happened.
  const take = () =>
    worker.attempt({ ...action, name: 'take' }, async () => ({
      output: await client.append(topic, partition, [{ value: worker.name }]),
    }));
  const read = () =>
    worker.attempt({ ...action, name: 'read' }, async () => ({
      output: await client.findOffset(topic, partition, 'end'),
    }));
  while (await pace.next()) await random.pick([take, read])();
};

const tickets: Workload = {
  name: 'tickets',
  quota: { faults: 8, acknowledged: 200 },
  models: { 'counter-model': counter },
  topics: (_random, drawReplicaCount) => [
    { name: 'tickets', partitions: 1, replicas: drawReplicaCount(), isOpaque: true },
  ],
  cast: () => ({ roles: { customer } }),
};

const simulation = await simulate(1, { workload: tickets, concurrency: 8 });
const result = resultOf(simulation, ['node', ...process.argv.slice(1)]);
await writeSeed(process.argv[2] ?? 'tickets', result, simulation.events);
console.log(summaryOf(result));
process.exitCode = result.verdict === 'valid' ? 0 : 1;
