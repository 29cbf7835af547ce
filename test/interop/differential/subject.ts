/** One of the two brokers, which takes symbolic requests and gives replies that can be compared. */
import { createHash } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { Metadata } from '../../../src/api/kafka/messages/cluster.ts';
import { AlterConfigs, DescribeConfigs } from '../../../src/api/kafka/messages/configs.ts';
import { Fetch } from '../../../src/api/kafka/messages/data.ts';
import { InitProducerId } from '../../../src/api/kafka/messages/transactions.ts';
import { BATCH_PREFIX_BYTES, declaredBytesAt } from '../../../src/model/batch-header.ts';
import { topicSettingTable } from '../../../src/model/settings.ts';
import { KafkaClient } from '../../support/kafka-client.ts';

const MARKER = { resourceType: 2, resourceName: 'marker' };
const [TOPIC_SOURCE, CLUSTER_SOURCE, DEFAULT_SOURCE] = [1, 3, 5];

/** An id that no topic has, and that is the same for both brokers. */
const unknownId = (name) => createHash('md5').update(name).digest('base64url');

/** What no two brokers have in common: prose, addresses, and the quorum's own history. */
const incomparable = new Set([
  'errorMessage',
  'recordErrors',
  'port',
  'listeners',
  'clusterId',
  'replicaDirectoryId',
  'logEndOffset',
  'lastFetchTimestamp',
  'lastCaughtUpTimestamp',
]);

/** Whether a field is one in which Keelson differs on purpose. */
function isExcused(name, struct) {
  if (name === 'logAppendTimeMs') return struct.errorCode === 0;
  if (name === 'logStartOffset') return Boolean(struct.errorCode);
  if (name === 'abortedTransactions') return struct.records.length === 0;
  return 'currentVoters' in struct && (name === 'highWatermark' || name === 'leaderEpoch');
}

/** Settings that only Kafka has are left out, and so are the chains of defaults behind a setting. */
const sharedItems = {
  configs: ({ name }) => name in topicSettingTable,
  synonyms: ({ source }) => source === TOPIC_SOURCE,
};

const isChange = ({ name }) => /^(Create|Delete|Alter|Incremental)/.test(name);

export class Subject {
  readonly #client;
  #idsByName = new Map();
  readonly #namesById = new Map([['', '']]);
  #sessionId = 0;
  #marks = 0;

  constructor(client) {
    this.#client = client;
  }

  static async connect(address) {
    const subject = new Subject(await KafkaClient.connect(address));
    await subject.#client.createTopic(MARKER.resourceName);
    // Kafka fetches its first block of producer ids only when it is asked for one.
    while ((await subject.#client.call(InitProducerId, { transactionTimeoutMs: 1000 })).errorCode)
      await setTimeout(10);
    return subject;
  }

  async answer({ api, version, request }) {
    const response = await this.#client.call(api, this.#concrete(request), version);
    if (isChange(api)) await this.#settle();
    if (api === Fetch && request.sessionEpoch === 0) this.#sessionId = response.sessionId;
    return this.#comparable(response);
  }

  /** Kafka applies a change after it has replied, and in order: so it has, once two later ones show. */
  async #settle() {
    for (let round = 0; round < 2; round++) {
      const value = String(1_000_000 + ++this.#marks);
      await this.#client.call(AlterConfigs, {
        resources: [{ ...MARKER, configs: [{ name: 'segment.ms', value }] }],
      });
      const resources = [{ ...MARKER, configurationKeys: ['segment.ms'] }];
      while (
        (await this.#client.call(DescribeConfigs, { resources })).results[0].configs[0]?.value !==
        value
      )
        await setTimeout(2);
    }
    const { topics } = await this.#client.call(Metadata, { topics: null });
    this.#idsByName = new Map(topics.map(({ name, topicId }) => [name, topicId]));
    for (const { name, topicId } of topics) {
      if (!this.#namesById.has(topicId)) this.#namesById.set(topicId, `${name}#${this.#marks}`);
    }
  }

  #concrete(value) {
    if (value === '@session') return this.#sessionId;
    if (typeof value === 'string' && value.startsWith('@'))
      return this.#idsByName.get(value.slice(1)) ?? unknownId(value);
    if (Array.isArray(value)) return value.map((item) => this.#concrete(item));
    if (value?.constructor !== Object) return value;
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, this.#concrete(item)]),
    );
  }

  #comparable(value, key = '') {
    if (key === 'topicId') return this.#namesById.get(value) ?? 'unknown';
    // Kafka's controller sets min.insync.replicas for the whole cluster by itself.
    if (key === 'configSource' && value === CLUSTER_SOURCE) return DEFAULT_SOURCE;
    if (key === 'sessionId') return value !== 0;
    if (key === 'producerId') return value >= 0;
    if (Buffer.isBuffer(value)) return wholeBatches(value);
    if (Array.isArray(value)) {
      const items = value.filter(sharedItems[key] ?? (() => true));
      return inOneOrder(mergeTopics(items).map((item) => this.#comparable(item)));
    }
    if (value?.constructor !== Object) return value;
    const kept = Object.entries(value).filter(
      ([name]) => !incomparable.has(name) && !isExcused(name, value),
    );
    return Object.fromEntries(kept.map(([name, item]) => [name, this.#comparable(item, name)]));
  }
}

const inOneOrder = (items) =>
  items
    .map((item) => [JSON.stringify(item), item])
    .toSorted(([one], [other]) => one.localeCompare(other))
    .map(([, item]) => item);

/** A response may list a topic more than once. */
function mergeTopics(items) {
  const list = ['partitions', 'partitionResponses'].find((name) => items[0]?.[name]);
  if (!list) return items;
  const byTopic = new Map();
  for (const item of items) {
    const key = JSON.stringify({ ...item, [list]: undefined });
    byTopic.set(key, { ...item, [list]: [...(byTopic.get(key)?.[list] ?? []), ...item[list]] });
  }
  return [...byTopic.values()];
}

/** Kafka may end with the start of a batch that did not fit. */
function wholeBatches(bytes) {
  const batches = [];
  for (
    let at = 0;
    at + BATCH_PREFIX_BYTES <= bytes.length && at + declaredBytesAt(bytes, at) <= bytes.length;
  ) {
    batches.push(bytes.toString('base64', at, (at += declaredBytesAt(bytes, at))));
  }
  return batches;
}
