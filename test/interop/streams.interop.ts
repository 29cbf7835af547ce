import { join } from 'node:path';
import test from 'ava';
import { javaProgram, KAFKA_STREAMS } from './peers/java-program.ts';
import { startPipeline, supervise, until } from './pipeline.ts';

const lineAt = (number) => `every w${number % 7} x${number % 13} y${(number * number) % 11}`;

test('a Kafka Streams word count is exact through a broker kill and its own', async (t) => {
  const pipeline = await startPipeline(t, { input: 'lines', output: 'counts', valueAt: lineAt });
  const { client, bootstrap, dir, fed } = pipeline;
  const args = [bootstrap, join(dir, 'streams')];
  const app = supervise(t, await javaProgram('WordCount', args, { artifacts: [KAFKA_STREAMS] }));
  const countedLines = async () =>
    (await pipeline.read()).filter(([word]) => word === 'every').length;
  async function untilItMovesOn() {
    const goal = fed.length + 50;
    await until('more lines are counted', async () => (await countedLines()) >= goal);
  }

  await untilItMovesOn();
  const [{ transactionalId }] = await client.listTransactions();
  const { coordinator } = await client.describeTransaction(transactionalId);
  process.kill(await pipeline.pidOf(coordinator), 'SIGKILL');
  await untilItMovesOn();
  t.is(app.starts, 1, 'it outlived the broker');
  // Its successor must restore the counts from the changelog.
  app.child.kill('SIGKILL');
  await untilItMovesOn();
  await pipeline.stopFeeding();

  const words = fed.flatMap((line) => line.split(' '));
  await until('all is counted', async () => (await pipeline.read()).length >= words.length);
  const expected = {};
  for (const word of words) (expected[word] ??= []).push(String(expected[word].length + 1));
  const counts = {};
  for (const [word, count] of await pipeline.read()) (counts[word] ??= []).push(count);
  t.deepEqual(counts, expected);
});
