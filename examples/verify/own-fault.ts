/**
 * A fault of your own: a node whose links come and go, among the crashes that Keelson brings.
 *
 *     node dist/examples/verify/own-fault.js
 */
import { runCampaign, type Fault } from 'keelson/verify';

/** It returns what mends it, or undefined if it found nothing to hit. */
const flap: Fault = async ({ cluster, victim, random }) => {
  if (cluster.nodes.length === 1) return undefined;
  for (let flaps = random.integer(2, 6); flaps > 0; flaps--) {
    const reconnect = cluster.separate([victim]);
    await cluster.sleep(random.integer(10, 300));
    reconnect();
    await cluster.sleep(random.integer(10, 100));
  }
  return cluster.separate([victim]);
};

const { verdict, seeds, rarePaths } = await runCampaign({
  seeds: 3,
  workload: 'register',
  ownFaults: { flap },
  // Without this list, it would join the usual faults.
  faults: ['flap', 'crash'],
});
const flaps = rarePaths.find(({ event }) => event === 'fault.flap')?.times;
console.log(`${seeds} seeds with ${flaps} flaps: ${verdict}`);
process.exitCode = verdict === 'valid' ? 0 : 1;
