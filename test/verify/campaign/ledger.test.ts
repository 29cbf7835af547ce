import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { Ledger } from '../../../src/verify/campaign/ledger.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';

const recipe = { workload: ['log'] };
const counts = { operations: 1, acknowledged: 1, faults: 1, simulatedMs: 1, rarePaths: {} };

test('a ledger keeps the last run of each seed, and drops a line that a kill cut', async (t) => {
  const folder = scratchFolder(t);
  await (await Ledger.open(folder, recipe)).add({ ...counts, seed: 1, verdict: 'invalid' });
  appendFileSync(join(folder, 'campaign.jsonl'), '{"seed":2,"verd');
  await (await Ledger.open(folder, recipe)).add({ ...counts, seed: 1, verdict: 'valid' });
  const { summaries } = await Ledger.open(folder, recipe);
  t.deepEqual([...summaries], [[1, { ...counts, seed: 1, verdict: 'valid' }]]);
});

test('a ledger refuses other flags, and names a damaged line', async (t) => {
  const folder = scratchFolder(t);
  await Ledger.open(folder, recipe);
  await t.throwsAsync(Ledger.open(folder, { ...recipe, faults: [] }), {
    message: /other flags \(--workload log\)/,
  });
  appendFileSync(join(folder, 'campaign.jsonl'), '{"seed":2}\n');
  await t.throwsAsync(Ledger.open(folder, recipe), { message: /damaged at line 2/ });
});
