import { Client } from '../../client/index.ts';
import type { SeenRecord } from '../history.ts';
import { Stub } from '../workloads/stub.ts';
import { orRefusal } from '../workloads/recorder.ts';
import { logOf, SETUP_TIMEOUT_MS, type Theatre } from './theatre.ts';
import { AUDITOR } from './trace/recorder.ts';

const REST_MS = 500;

/** Mends everything, lets all that is under way end, and reads each topic from each replica. */
export async function audit(theatre: Theatre): Promise<void> {
  const { cluster, recorder, topics } = theatre;
  if (topics.length === 0) return;
  recorder.add({
    kind: 'narration',
    text: 'The audit: every fault is mended, and each replica is read back. The checkers then judge the history, which is all that the clients asked and were told.',
  });
  for (const mend of theatre.mends.splice(0)) mend();
  await cluster.start();
  for (const member of theatre.members) await member.finish();
  await cluster.until('every replica is in sync', () =>
    topics.every((topic) => {
      const state = cluster.partition(topic);
      return state?.isr.length === cluster.nodes.length && state.doubted.length === 0;
    }),
  );

  const host = cluster.clientHost(AUDITOR);
  const client = new Client(host);
  // One that stays open would hide all that was written after it began.
  for (const id of theatre.transactionalIds) await orRefusal(client.abortTransaction(id));
  // A coordinator puts off the record that says that a transaction is complete.
  await cluster.sleep(REST_MS);
  for (const group of theatre.groups) {
    for (const { topic, offset } of await client.committedOffsets(group)) {
      const request = { type: 'committed-offset', log: logOf(topic), group } as const;
      await theatre.attempt(AUDITOR, request, () => Promise.resolve({ offset }));
    }
  }
  for (const topic of topics) {
    const endOffset = await client.findOffset(topic, 0, 'end');
    for (const { id: node, endpoints } of cluster.nodes) {
      const stub = new Stub(host, endpoints.grpc, SETUP_TIMEOUT_MS);
      await theatre.attempt(AUDITOR, { type: 'final-read', log: logOf(topic), node }, async () => {
        const responses = await stub.collect('Read', { topic, endOffset, fromFollower: true });
        const stored = responses.flatMap(({ records }) => records);
        return { records: stored.map((one): SeenRecord => [one.offset, String(one.value)]) };
      });
    }
  }
}
