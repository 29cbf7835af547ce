import test from 'ava';
import { plantedBugs, simulate } from '../../src/verify/index.ts';

for (const [name, { area, anomalies, seeds, ...options }] of Object.entries(plantedBugs)) {
  test.serial(`${area}: ${name} is caught within ${seeds} seeds (quick)`, async (t) => {
    for (let seed = 1; seed <= seeds; seed++) {
      const found = (await simulate(seed, options)).anomalies.find(({ kind }) =>
        anomalies.includes(kind),
      );
      if (!found) continue;
      t.log(`Seed ${seed} shows ${found.kind}.`);
      const unplanted = await simulate(seed, { workload: options.workload });
      return t.deepEqual(unplanted.anomalies, [], 'Without the bug, the same seed shows nothing.');
    }
    t.fail(`No seed showed ${anomalies.join(' or ')}.`);
  });
}
