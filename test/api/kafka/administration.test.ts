import test from 'ava';
import {
  AlterConfigs,
  DescribeConfigs,
  IncrementalAlterConfigs,
  ListConfigResources,
} from '../../../src/api/kafka/messages/configs.ts';
import {
  CreatePartitions,
  CreateTopics,
  DeleteTopics,
  DescribeTopicPartitions,
} from '../../../src/api/kafka/messages/topics.ts';
import { describeNodeSettings } from '../../../src/api/kafka/setting-descriptions.ts';
import { unwrap } from '../../../src/model/errors.ts';
import {
  nodeSettingTable,
  parseNodeSettings,
  topicSettingTable,
} from '../../../src/model/settings.ts';
import { startCluster } from '../../../src/server/index.ts';
import { KafkaClient, versionsOf } from '../../support/kafka-client.ts';

const TOPIC = 2;
const BROKER = 4;

let cluster;
let client;

test.before(async () => {
  cluster = await startCluster({ settings: { 'log.roll.ms': 60_000 } });
  client = await KafkaClient.connect(cluster.kafka[0]);
});

test.after.always(() => cluster?.stop());

const configs = (settings) => Object.entries(settings).map(([name, value]) => ({ name, value }));
const errorsIn = (results) => results.map(({ errorCode }) => errorCode);

async function describe(
  resourceType,
  resourceName,
  { configurationKeys, ...options } = {},
  version = 4,
) {
  const resources = [{ resourceType, resourceName, configurationKeys }];
  const [result] = (await client.call(DescribeConfigs, { resources, ...options }, version)).results;
  return {
    ...result,
    settings: Object.fromEntries(result.configs.map((config) => [config.name, config])),
  };
}

async function ownSettings(topic) {
  const own = (await describe(TOPIC, topic)).configs.filter(
    ({ configSource }) => configSource === 1,
  );
  return Object.fromEntries(own.map(({ name, value }) => [name, value]));
}

async function alter(
  api,
  resourceName,
  configs,
  { resourceType = TOPIC, validateOnly, version } = {},
) {
  const resources = [{ resourceType, resourceName, configs }];
  return (await client.call(api, { resources, validateOnly }, version)).responses[0];
}

test('every version creates a topic, once', async (t) => {
  for (const version of versionsOf(CreateTopics)) {
    const name = `created-${version}`;
    t.like(await client.createTopic(name, { version, validateOnly: true }), { errorCode: 0 });
    const created = await client.createTopic(name, {
      version,
      numPartitions: 2,
      configs: configs({ 'segment.ms': '5' }),
    });
    t.like(created, { errorCode: 0, errorMessage: null, numPartitions: version < 5 ? -1 : 2 });
    t.is(
      created.configs.find((config) => config.name === 'segment.ms')?.value,
      version < 5 ? undefined : '5',
    );
    t.is((await client.describeTopic(name)).partitions.length, 2);
    t.like(await client.createTopic(name, { version }), { errorCode: 36 });
  }
});

const on = (partitionIndex, ...brokerIds) => ({ partitionIndex, brokerIds });

for (const [what, fields, errorCode] of [
  ['replication factor 3 on one broker', { replicationFactor: 3 }, 38],
  ['no partitions', { numPartitions: 0 }, 37],
  ['an unknown setting', { configs: configs({ colour: 'red' }) }, 40],
  ['a setting with no value', { configs: configs({ 'segment.ms': null }) }, 40],
  ['an assignment beside a count', { numPartitions: 1, assignments: [on(0, 1)] }, 42],
  ['an assignment with a gap', { assignments: [on(0, 1), on(2, 1)] }, 39],
  ['an assignment to an unknown broker', { assignments: [on(0, 9)] }, 39],
] as const) {
  test(`a topic with ${what} is refused with error ${errorCode}`, async (t) => {
    const refusal = await client.createTopic('refused', fields);
    t.is(refusal.errorCode, errorCode);
    t.truthy(refusal.errorMessage);
    t.like(await client.describeTopic('refused'), { errorCode: 3 });
  });
}

test('a topic that a request names twice is not created, and the others are', async (t) => {
  const topics = ['twice', 'once', 'twice'].map((name) => ({
    name,
    numPartitions: 1,
    replicationFactor: 1,
  }));
  t.deepEqual(errorsIn((await client.call(CreateTopics, { topics })).topics), [42, 0]);
  t.like(await client.describeTopic('twice'), { errorCode: 3 });
});

test('every version deletes a topic by name, and the last one by id', async (t) => {
  const remove = async (request, version) =>
    (await client.call(DeleteTopics, { timeoutMs: 0, ...request }, version)).responses;
  for (const version of versionsOf(DeleteTopics)) {
    await client.createTopic('deleted');
    const request = { topicNames: ['deleted'], topics: [{ name: 'deleted' }] };
    t.like(await remove(request, version), [{ name: 'deleted', errorCode: 0 }]);
    t.like(await remove(request, version), [{ name: 'deleted', errorCode: 3 }]);
  }
  const { topicId } = await client.createTopic('deleted');
  t.deepEqual(errorsIn(await remove({ topics: [{ name: 'deleted', topicId }, {}] })), [42, 42]);
  t.like(await remove({ topics: [{ topicId }] }), [{ name: 'deleted', topicId, errorCode: 0 }]);
  t.like(await remove({ topics: [{ topicId }] }), [{ name: null, topicId, errorCode: 100 }]);
});

test('every version adds partitions, and none removes any', async (t) => {
  await client.createTopic('grown');
  const grow = async (topic, fields, version) =>
    (
      await client.call(
        CreatePartitions,
        { topics: [{ name: 'grown', ...topic }], timeoutMs: 5000, ...fields },
        version,
      )
    ).results[0].errorCode;
  for (const version of versionsOf(CreatePartitions))
    t.is(await grow({ count: version + 2 }, {}, version), 0);
  t.is(await grow({ count: 6, assignments: [{ brokerIds: [1] }] }), 0);
  t.is(await grow({ count: 9 }, { validateOnly: true }), 0);
  t.is(await grow({ count: 7, assignments: [{ brokerIds: [9] }] }), 39);
  t.is(await grow({ count: 2 }), 37);
  t.is(await grow({ name: 'missing', count: 2 }), 3);
  t.is((await client.describeTopic('grown')).partitions.length, 6);
});

test('DescribeTopicPartitions pages through topics in the order of their names', async (t) => {
  await client.createTopic('page-b', { numPartitions: 3 });
  await client.createTopic('page-a', { numPartitions: 2 });
  const topics = ['page-c', 'page-b', 'page-a'].map((name) => ({ name }));
  const pages = [];
  let cursor = null;
  do {
    const page = await client.call(DescribeTopicPartitions, {
      topics,
      responsePartitionLimit: 2,
      cursor,
    });
    pages.push(
      page.topics.map(({ name, errorCode, partitions }) => [
        name,
        errorCode,
        partitions.map(({ partitionIndex }) => partitionIndex),
      ]),
    );
    cursor = page.nextCursor;
  } while (cursor);
  t.deepEqual(pages, [
    [['page-a', 0, [0, 1]]],
    [['page-b', 0, [0, 1]]],
    [
      ['page-b', 0, [2]],
      ['page-c', 3, []],
    ],
  ]);
  const stray = await client.call(DescribeTopicPartitions, {
    topics,
    cursor: { topicName: 'other', partitionIndex: 0 },
  });
  t.deepEqual(errorsIn(stray.topics), [42, 42, 42]);
});

test('DescribeConfigs gives every setting of a topic with its default and its true source', async (t) => {
  await client.createTopic('described', { configs: configs({ 'segment.bytes': '4096' }) });
  for (const version of versionsOf(DescribeConfigs)) {
    const { settings } = await describe(TOPIC, 'described', { includeSynonyms: true }, version);
    t.deepEqual(
      Object.keys(settings),
      Object.keys(topicSettingTable).filter((name) => name !== 'mirror.source'),
    );
    t.like(settings, {
      'segment.bytes': {
        value: '4096',
        configSource: 1,
        readOnly: false,
        configType: version < 3 ? 0 : 3,
        synonyms: [
          { name: 'segment.bytes', value: '4096', source: 1 },
          { name: 'log.segment.bytes', value: '1073741824', source: 5 },
        ],
      },
      'segment.ms': { value: '60000', configSource: 4, configType: version < 3 ? 0 : 5 },
      'min.insync.replicas': { value: '1', configSource: 5, documentation: null },
    });
  }
  const chosen = await describe(TOPIC, 'described', {
    configurationKeys: ['segment.ms', 'colour'],
    includeDocumentation: true,
  });
  t.deepEqual(
    chosen.configs.map(({ name, documentation }) => [name, documentation]),
    [['segment.ms', topicSettingTable['segment.ms'].meaning]],
  );
  t.like(await describe(TOPIC, 'missing'), { errorCode: 3 });
});

test('a broker describes its own settings, and refuses to alter them', async (t) => {
  const { settings } = await describe(BROKER, '1');
  t.deepEqual(Object.keys(settings), Object.keys(nodeSettingTable));
  t.like(settings, {
    'log.roll.ms': { value: '60000', configSource: 4, readOnly: true },
    'num.partitions': { value: '1', configSource: 5 },
    'default.replication.factor': { value: '1', configSource: 5 },
  });
  t.regex(settings.listeners.value, /^GRPC:.*,PEER:/);
  t.like(await describe(BROKER, '2'), { errorCode: 42 });
  for (const api of [AlterConfigs, IncrementalAlterConfigs]) {
    const refusal = await alter(api, '1', configs({ 'num.partitions': '2' }), {
      resourceType: BROKER,
    });
    t.is(refusal.errorCode, 42);
    t.regex(refusal.errorMessage, /reads its settings when it starts/);
  }
});

test('the voters are described as they are written', (t) => {
  const name = 'controller.quorum.voters';
  const described = describeNodeSettings(unwrap(parseNodeSettings({ [name]: '1@a:1,2@b:2' })));
  t.like(
    described.find((setting) => setting.name === name),
    { value: '1@a:1,2@b:2', configType: 7 },
  );
});

test('AlterConfigs replaces all that was set', async (t) => {
  await client.createTopic('replaced', { configs: configs({ 'segment.bytes': '4096' }) });
  for (const version of versionsOf(AlterConfigs)) {
    const settings = { 'segment.ms': `${version + 1}` };
    t.like(await alter(AlterConfigs, 'replaced', configs(settings), { version }), { errorCode: 0 });
    t.deepEqual(await ownSettings('replaced'), settings);
  }
});

test('IncrementalAlterConfigs changes only what it names, all or nothing', async (t) => {
  await client.createTopic('altered', {
    configs: configs({ 'segment.bytes': '4096', 'max.message.bytes': '100' }),
  });
  const change = async (changes, options) =>
    (await alter(IncrementalAlterConfigs, 'altered', changes, options)).errorCode;
  const set = (name, value, configOperation = 0) => ({ name, value, configOperation });
  t.is(await change([set('segment.ms', '5'), set('segment.bytes', null, 1)], { version: 0 }), 0);
  t.is(await change([set('segment.ms', '6')], { validateOnly: true }), 0);
  t.is(await change([set('segment.ms', '7'), set('segment.bytes', 'large')]), 40);
  t.is(await change([set('segment.ms', '8'), set('segment.ms', '9')]), 42);
  t.is(await change([set('segment.ms', null)]), 42);
  t.is(await change([set('segment.ms', '1', 2)]), 40);
  t.deepEqual(await ownSettings('altered'), { 'max.message.bytes': '100', 'segment.ms': '5' });
});

test('ListConfigResources lists the kinds that were asked for', async (t) => {
  await client.createTopic('listed');
  const list = (resourceTypes, version) =>
    client.call(ListConfigResources, { resourceTypes }, version);
  t.deepEqual((await list([BROKER])).configResources, [
    { resourceName: '1', resourceType: BROKER },
  ]);
  t.true((await list([])).configResources.some(({ resourceName }) => resourceName === 'listed'));
  t.deepEqual((await list([], 0)).configResources, []);
  t.like(await list([3]), { errorCode: 35 });
});
