/**
 * One of the two brokers, for steps in which a client goes by what it was told: its member id, its
 * producer id, its epochs. Those differ between the brokers, so each party keeps its own clients.
 */
import { setTimeout } from 'node:timers/promises';
import { FindCoordinator } from '../../../src/api/kafka/messages/groups.ts';
import { batchOf, KafkaClient } from '../../support/kafka-client.ts';
import { joinConsumerGroup } from '../../support/kafka-coordinated.ts';

/** Kafka says these while it loads a coordinator or writes markers, where Keelson waits. */
const passing = /"(partitionE|e)rrorCode":(14|15|16|51)\b/;

/** What no two brokers have in common. */
const incomparable = new Set([
  'errorMessage',
  'port',
  'logDir',
  'totalBytes',
  'usableBytes',
  'heartbeatIntervalMs',
  'groupEpoch',
  'assignmentEpoch',
  'memberEpoch',
  'lastTimestamp',
  'transactionStartTimeMs',
]);

const isBrokersChoice = new Set(['memberId', 'leader', 'topicId', 'producerId']);

/** The records are from 1970 and the markers from today. Kafka fetches from one segment at a time. */
const configs = [
  { name: 'retention.ms', value: '-1' },
  { name: 'segment.ms', value: String(2 ** 50) },
];

export function comparable(value, key = '') {
  if (isBrokersChoice.has(key))
    return value === null || value === '' || value === -1 ? 'none' : 'some';
  if (Buffer.isBuffer(value)) return String(value);
  if (Array.isArray(value)) {
    const items = value.map((item) => comparable(item));
    return items.toSorted((one, other) => JSON.stringify(one).localeCompare(JSON.stringify(other)));
  }
  if (value?.constructor !== Object) return value;
  const kept = Object.entries(value).filter(([name]) => !incomparable.has(name));
  return Object.fromEntries(kept.map(([name, item]) => [name, comparable(item, name)]));
}

/** If it waits in vain, that shows in what the two parties then see. */
export async function until(condition) {
  for (let tries = 0; tries < 1000; tries++, await setTimeout(5)) if (await condition()) return;
}

async function connect(address) {
  const client = await KafkaClient.connect(address);
  const callOnce = client.call.bind(client);
  client.call = async (...request) => {
    let response;
    await until(async () => !passing.test(JSON.stringify((response = await callOnce(...request)))));
    return response;
  };
  return client;
}

/** Its topic has two partitions, of which the first has one record. `spare` is a second connection. */
export async function joinParty(t, address, name) {
  const [client, spare] = [await connect(address), await connect(address)];
  t.teardown(() => [client, spare].forEach(({ wire }) => wire.end()));
  for (const keyType of [0, 1])
    await client.call(FindCoordinator, { keyType, coordinatorKeys: [name] });
  const { topicId } = await client.createTopic(name, { numPartitions: 2, configs });
  await until(async () => (await client.produce(name, batchOf('first'))).errorCode === 0);
  await until(async () => (await client.listOffset(name, -1, { partition: 1 })).errorCode === 0);
  // Kafka's group coordinator hears of the topic last.
  await until(async () => {
    const joined = await joinConsumerGroup(client, `probe-${name}`, {
      subscribedTopicNames: [name],
    });
    return joined.assignment?.topicPartitions.length > 0;
  });
  return { client, spare, topic: { name, topicId }, members: new Map(), producers: new Map() };
}
