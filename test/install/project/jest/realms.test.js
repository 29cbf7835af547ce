// Jest gives a test file globals of its own, which are not those that Keelson sees.
const { Client, KeelsonError, text } = require('keelson');
const { startCluster } = require('keelson/server');

jest.setTimeout(60_000);

let cluster, client;
beforeAll(async () => {
  cluster = await startCluster({ topics: ['events'] });
  client = new Client({ bootstrap: cluster.grpc });
});
afterAll(async () => {
  await client.close();
  await cluster.stop();
});

test('dates, bytes, codecs and errors pass between them, under fake timers', async () => {
  jest.useFakeTimers();
  for (const compression of ['gzip', 'snappy', 'lz4', 'zstd']) {
    const producer = await client.producer('events', { compression });
    await producer.send({ value: new TextEncoder().encode(compression) });
    await producer.close();
  }
  const consumer = client.consumer({ topics: ['events'], deserializers: { value: text } });
  expect((await consumer.poll())[0]).toMatchObject({ offset: 0, value: 'gzip' });
  await consumer.close();
  expect(await client.findOffset('events', 0, new Date(0))).toBe(0);
  await client.trimTopic('events', { before: new Date(0) });
  await expect(client.describeTopic('missing')).rejects.toThrow(KeelsonError);
  jest.useRealTimers();
});

test.each([{ secure: true }, { faults: true }])('a cluster starts with %j', async (options) => {
  const other = await startCluster({ ...options, topics: ['events'] });
  const guest = new Client({ bootstrap: other.grpc, ...other.admin });
  expect(await guest.append('events', 0, [{ value: 'hello' }])).toBe(0);
  await guest.close();
  await other.stop();
});

test('a model may keep its state in a set', () => {
  const { checkHistory } = require('keelson/verify');
  const seen = {
    initial: new Set(),
    step(names, { name, input, output }) {
      if (name === 'add') return new Set(names).add(input);
      return output === names.size ? names : undefined;
    },
  };
  const action = { type: 'action', model: 'seen', key: 'k', client: 'a', outcome: 'ok' };
  const history = [
    { ...action, invoked: 0, completed: 1, name: 'add', input: 'x' },
    { ...action, invoked: 2, completed: 3, name: 'count', output: 1 },
  ];
  expect(checkHistory(history, { models: { seen } })).toEqual([]);
});
