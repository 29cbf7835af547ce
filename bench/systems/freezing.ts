/**
 * An idle cluster takes about a tenth of a core, so one that waits for its turn is frozen. It keeps
 * its compiled code, and is under no load.
 */
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Metadata } from '../../src/api/kafka/messages/cluster.ts';
import { eventually } from '../waiting.ts';
import { ask } from '../wire/kafka-protocol.ts';
import { BROKER_COUNT, type Cluster } from './cluster.ts';
import { findController } from './controller.ts';

/** For the timers that ran out meanwhile to fire, and fence whom they will. */
const WAKING_MS = 500;

const frozen = new WeakSet<Cluster>();

function signal({ brokers }: Cluster, name: NodeJS.Signals): void {
  for (const { pid } of brokers) if (pid !== undefined) process.kill(pid, name);
}

export function freeze(cluster: Cluster): void {
  frozen.add(cluster);
  signal(cluster, 'SIGSTOP');
}

/** Resolves when it has a controller, and every broker sees all of them unfenced. */
export async function thaw(cluster: Cluster): Promise<void> {
  if (!frozen.delete(cluster)) return;
  signal(cluster, 'SIGCONT');
  await sleep(WAKING_MS);
  await findController(cluster);
  await eventually('the brokers to rejoin', async () => {
    for (const broker of cluster.brokers) {
      const { brokers } = await ask(broker, Metadata, 12, { topics: [] });
      assert.equal(brokers.length, BROKER_COUNT);
    }
  });
}
