/**
 * Seeded requests, valid and invalid, about a few topics. An id that only a broker can know is
 * written as `@name` for a topic's, and `@session` for the fetch session's.
 *
 * Each reply is passed to `next`, so that the requests can stay clear of the differences that
 * docs/kafka-compatibility.md lists.
 */
import {
  DescribeCluster,
  DescribeQuorum,
  Metadata,
} from '../../../src/api/kafka/messages/cluster.ts';
import {
  AlterConfigs,
  DescribeConfigs,
  IncrementalAlterConfigs,
  ListConfigResources,
} from '../../../src/api/kafka/messages/configs.ts';
import {
  Fetch,
  ListOffsets,
  OffsetForLeaderEpoch,
  Produce,
} from '../../../src/api/kafka/messages/data.ts';
import {
  CreatePartitions,
  CreateTopics,
  DeleteTopics,
  DescribeTopicPartitions,
} from '../../../src/api/kafka/messages/topics.ts';
import { InitProducerId } from '../../../src/api/kafka/messages/transactions.ts';
import { producerIdOf } from '../../../src/model/batch-header.ts';
import { seededRandom } from '../../../src/verify/simulator/seeded-random.ts';
import { seededBatch } from './batches.ts';

const TOPIC = 2;
const timeoutMs = 30_000;

export function* seededRequests(seed: number, count: number) {
  const random = seededRandom(seed);
  const integer = (min, max) => random.integer(min, max);
  const chance = (probability) => random.chance(probability);
  const pick = <Item>(items: Item[]) => random.pick(items);
  const names = ['a', 'b', 'c'].map((letter) => `seed${seed}-${letter}`);
  const rarely = (odd, usual) => (chance(0.1) ? random.pick([...odd]) : usual);
  const some = <Item>(items: Item[], most) => random.shuffle(items).slice(0, integer(1, most));
  const someTopics = (): string[] => some(rarely([[...names, 'bad name']], names), 2);
  const somePartitions = (): number[] => some(rarely([[0, 1, 5, -1]], [0, 1]), 2);
  const leaderEpoch = () => rarely([1], pick([-1, 0]));
  // Recent enough for Kafka's retention to leave the records alone.
  const startMs = Date.now() - 60_000;
  const time = () => startMs + integer(0, 20);
  const existing = new Set();
  /** The idempotent producer's last batch in each partition. */
  const lastWritten = new Map();
  let sessionEpoch = 0;
  let sessionVersion;

  const goodSetting = () =>
    pick([
      { name: 'max.message.bytes', value: pick(['400', '100000']) },
      { name: 'segment.ms', value: '86400000' },
      { name: 'segment.bytes', value: '2000000' },
      { name: 'min.insync.replicas', value: '1' },
      { name: 'retention.ms', value: '-1' },
      { name: 'min.cleanable.dirty.ratio', value: '0.25' },
      { name: 'cleanup.policy', value: pick(['delete', 'compact']) },
    ]);
  const badSettings = [
    { name: 'colour', value: 'red' },
    { name: 'segment.ms', value: 'soon' },
    { name: 'segment.ms', value: '0' },
    { name: 'segment.ms', value: null },
  ];

  const batch = (place) => seededBatch(random, seed, time, lastWritten.get(place));

  const fetchTopics = () =>
    some(names, 2).map((name) => ({
      topic: name,
      topicId: `@${name}`,
      partitions: somePartitions().map((partition) => ({
        partition,
        currentLeaderEpoch: leaderEpoch(),
        fetchOffset: rarely([-1, 10_000], integer(0, 4)),
        partitionMaxBytes: 1 << 20,
      })),
    }));

  /** Each API with its weight, and what makes a request of it. */
  const makers = [
    [
      Produce,
      10,
      () => ({
        acks: rarely([2], pick([1, -1])),
        timeoutMs,
        topicData: some(names, 2).map((name) => ({
          name,
          topicId: `@${name}`,
          partitionData: somePartitions().map((index) => ({
            index,
            records: [batch(`${name} ${index}`)],
          })),
        })),
      }),
    ],
    [
      Fetch,
      4,
      () => {
        const topics = fetchTopics();
        for (const { partitions } of topics)
          for (const one of partitions) one.partitionMaxBytes = pick([0, 300, 1 << 20]);
        return {
          maxWaitMs: pick([0, 5]),
          minBytes: pick([0, 1]),
          maxBytes: pick([0, 1 << 20, 1 << 20]),
          isolationLevel: integer(0, 1),
          topics,
        };
      },
    ],
    [
      Fetch,
      4,
      () => {
        if (chance(0.15)) sessionEpoch = 0;
        if (sessionEpoch === 0) sessionVersion = integer(7, 18);
        const forgotten = pick(names);
        return {
          version: sessionVersion,
          maxWaitMs: 0,
          minBytes: 1,
          sessionId: '@session',
          sessionEpoch: sessionEpoch > 0 && chance(0.05) ? 999 : sessionEpoch++,
          topics: sessionEpoch <= 1 || chance(0.4) ? fetchTopics() : [],
          forgottenTopicsData: chance(0.2)
            ? [{ topic: forgotten, topicId: `@${forgotten}`, partitions: [0] }]
            : [],
        };
      },
    ],
    [
      ListOffsets,
      4,
      () => ({
        replicaId: -1,
        isolationLevel: integer(0, 1),
        timeoutMs,
        topics: someTopics().map((name) => ({
          name,
          partitions: rarely([[0, 0]], somePartitions()).map((partitionIndex) => ({
            partitionIndex,
            currentLeaderEpoch: leaderEpoch(),
            timestamp: chance(0.5) ? time() : integer(-7, -1),
          })),
        })),
      }),
    ],
    [
      OffsetForLeaderEpoch,
      1,
      () => ({
        topics: someTopics().map((topic) => ({
          topic,
          partitions: somePartitions().map((partition) => ({
            partition,
            currentLeaderEpoch: leaderEpoch(),
            leaderEpoch: integer(-1, 1),
          })),
        })),
      }),
    ],
    [
      Metadata,
      2,
      (version) => {
        const byId = version >= 12 && chance(0.4);
        return {
          topics: byId
            ? some(names, 2).map((name) => ({ topicId: `@${name}` }))
            : rarely(
                [null, []],
                someTopics().map((name) => ({ name })),
              ),
          includeClusterAuthorizedOperations: chance(0.5),
          includeTopicAuthorizedOperations: !byId && chance(0.5),
        };
      },
    ],
    [
      CreateTopics,
      2,
      () => {
        const on = (partitionIndex, ...brokerIds) => ({ partitionIndex, brokerIds });
        const unset = { numPartitions: -1, replicationFactor: -1 };
        const odd = [
          { numPartitions: 0 },
          { replicationFactor: pick([0, 3]) },
          { configs: [pick(badSettings)] },
          { assignments: [on(0, 1)] },
          {
            ...unset,
            assignments: pick([
              [on(1, 1)],
              [on(0, 9)],
              [on(0, 1, 1)],
              [on(0)],
              [on(1, 1), on(0, 1)],
            ]),
          },
          unset,
        ];
        const topics = rarely([[names[0], names[0]]], someTopics()).map((name) => ({
          name,
          numPartitions: 2,
          replicationFactor: 1,
          configs: chance(0.5) ? [goodSetting()] : [],
          ...(chance(0.6) && name !== 'bad name' && !existing.has(name) && pick(odd)),
        }));
        return { topics, timeoutMs, validateOnly: chance(0.15) };
      },
    ],
    [
      DeleteTopics,
      0.5,
      () => {
        const name = rarely(['bad name'], pick(names));
        const topics = [
          rarely([{}, { name, topicId: `@${name}` }], pick([{ name }, { topicId: `@${name}` }])),
        ];
        return { topics, topicNames: rarely([[name, name]], [name]), timeoutMs };
      },
    ],
    [
      CreatePartitions,
      1,
      () => ({
        topics: someTopics().map((name) => ({
          name,
          count: integer(0, 4),
          assignments: chance(0.3) ? [{ brokerIds: [rarely([9], 1)] }] : null,
        })),
        timeoutMs,
        validateOnly: chance(0.3),
      }),
    ],
    [
      DescribeTopicPartitions,
      1,
      () => ({
        topics: some([...names, 'bad name'], 4).map((name) => ({ name })),
        responsePartitionLimit: pick([0, 2, 3, 2000]),
        cursor: chance(0.4) ? { topicName: pick(names), partitionIndex: integer(-1, 3) } : null,
      }),
    ],
    [
      DescribeConfigs,
      1,
      () => ({
        resources: someTopics().map((resourceName) => ({
          resourceType: rarely([4], TOPIC),
          resourceName,
          configurationKeys: pick([null, [], ['segment.ms', 'colour']]),
        })),
        includeSynonyms: chance(0.5),
      }),
    ],
    ...[AlterConfigs, IncrementalAlterConfigs].map((api) => [
      api,
      0.7,
      () => {
        const resourceName = pick(names);
        const isBad = existing.has(resourceName) && chance(0.3);
        const setting = {
          ...(isBad ? pick(badSettings) : goodSetting()),
          configOperation: existing.has(resourceName)
            ? rarely([2, 3], isBad ? 0 : pick([0, 0, 1]))
            : 0,
        };
        const resource = {
          resourceType: rarely([0], TOPIC),
          resourceName,
          configs: rarely([[setting, setting], []], [setting]),
        };
        return { resources: [resource], validateOnly: chance(0.2) };
      },
    ]),
    [ListConfigResources, 0.3, () => ({ resourceTypes: some([TOPIC, 3, 4, 16, 32], 2) })],
    [
      DescribeCluster,
      0.3,
      () => ({ includeClusterAuthorizedOperations: chance(0.5), endpointType: rarely([2, 3], 1) }),
    ],
    [
      DescribeQuorum,
      0.3,
      () => ({
        topics: [
          {
            topicName: rarely(names, '__cluster_metadata'),
            partitions: [{ partitionIndex: rarely([1], 0) }],
          },
        ],
      }),
    ],
    [
      InitProducerId,
      0.3,
      () => ({
        transactionTimeoutMs: 1000,
        producerId: pick([-1, 5]),
        producerEpoch: pick([-1, 0]),
      }),
    ],
  ];

  const lots = makers.flatMap((maker) => Array(Math.round(10 * maker[1])).fill(maker));
  const first = names.slice(0, 2).map((name) => ({ name, numPartitions: 2, replicationFactor: 1 }));
  const opening = { api: CreateTopics, version: 7, request: { topics: first, timeoutMs } };
  takeNote(opening, yield opening);
  for (let made = 0; made < count; made++) {
    const [api, , make] = pick(lots);
    const drawn = integer(...api.versions);
    const { version = drawn, ...request } = make(drawn);
    takeNote({ api, request }, yield { api, version, request });
  }

  function takeNote({ api, request }, reply) {
    const succeeded = (results) => results.filter(({ errorCode }) => errorCode === 0);
    if (api === CreateTopics && !request.validateOnly) {
      for (const { name } of succeeded(reply.topics)) existing.add(name);
    } else if (api === DeleteTopics) {
      for (const { name } of succeeded(reply.responses)) {
        existing.delete(name);
        sessionEpoch = 0;
        for (const place of lastWritten.keys())
          if (place.startsWith(name)) lastWritten.delete(place);
      }
    } else if (api === Produce) {
      for (const { name, partitionData } of request.topicData) {
        const results = reply.responses.find((topic) =>
          (topic.name || topic.topicId).startsWith(name),
        );
        for (const { index } of succeeded(results?.partitionResponses ?? [])) {
          const [written] = partitionData.find((one) => one.index === index).records;
          if (producerIdOf(written) === seed) lastWritten.set(`${name} ${index}`, written);
        }
      }
    }
  }
}
