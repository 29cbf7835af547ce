import test from 'ava';
import { throttleRate } from '../../src/cli/placement/flags.ts';
import { parsePlan, toPlan } from '../../src/cli/placement/plan-file.ts';

const target = { topic: 'events', partition: 0, replicas: [3, 1] };
const parse = (text, encoding) => parsePlan(Buffer.from(text, encoding), 'plan.json');
const planOf = (...partitions) => JSON.stringify({ version: 1, partitions }, null, 2);

test('a plan reads the same from Kafka’s tool, a dry run and a Windows editor', (t) => {
  const texts = [
    planOf({ ...target, log_dirs: ['any', 'any'] }),
    JSON.stringify(toPlan([{ topic: 'events', partition: 0, from: [1, 2], to: [3, 1] }])),
    `\uFEFF${planOf(target).replaceAll('\n', '\r\n')}\r\n`,
  ];
  for (const text of texts) t.deepEqual(parse(text), [target]);
});

test('a bad plan is refused with its cause', (t) => {
  const cases = [
    [`Proposed partition reassignment configuration\n${planOf(target)}`, /not JSON.*Proposed/],
    ['{"version":1,"topics":[{"topic":"events"}]}', /no list of "partitions"/],
    ['null', /no list of "partitions"/],
    ['{"version":2,"partitions":[]}', /version 2/],
    [planOf(target, { ...target, partition: '1' }), /"partition" in entry 2/],
    [planOf({ ...target, replicas: '3,1' }), /"replicas" in entry 1/],
    [planOf({ ...target, log_dirs: ['/data', 'any'] }), /one data folder/],
    [planOf(target, target), /partition 0 of "events" twice/],
  ];
  for (const [text, message] of cases) t.throws(() => parse(text), { message });
  t.throws(() => parse(`\uFEFF${planOf(target)}`, 'utf16le'), { message: /not JSON in UTF-8/ });
});

test('a rate is in bytes, with or without a unit', (t) => {
  const texts = ['1000', '50MB', '1.5 GiB/s', '64k', 'default'];
  t.deepEqual(texts.map(throttleRate), [1000, 50e6, 1.5 * 2 ** 30, 64_000, 0]);
  for (const text of ['0', '-1', '50Mb', '50mbit', '']) t.throws(() => throttleRate(text));
});
