/** Group members and transactional producers, as the raw requests that real clients send. */
import {
  ConsumerGroupHeartbeat,
  Heartbeat,
  JoinGroup,
  SyncGroup,
} from '../../src/api/kafka/messages/membership.ts';
import {
  OffsetCommit,
  OffsetFetch,
  TxnOffsetCommit,
} from '../../src/api/kafka/messages/offsets.ts';
import {
  AddOffsetsToTxn,
  AddPartitionsToTxn,
  EndTxn,
  InitProducerId,
} from '../../src/api/kafka/messages/transactions.ts';
import { makeTransactional } from '../../src/model/markers.ts';
import { batchOf } from './kafka-client.ts';
import { kafkaScenario } from './kafka-scenario.ts';

/** One partition each keeps a scenario quick. */
export const ONE_COORDINATOR = {
  'offsets.topic.num.partitions': '1',
  'transaction.state.log.num.partitions': '1',
};

/** The script gets a client of a single node, which has an empty topic of two partitions. */
export const onCoordinator = (t, script) =>
  kafkaScenario(t, { voters: 1, settings: ONE_COORDINATOR }, async (cluster, connect) => {
    const client = connect();
    const { name, topicId } = await client.createTopic('topic', { numPartitions: 2 });
    await script({ client, topic: { name, topicId }, cluster, connect });
  });

export const joinRequest = (groupId, fields = {}) => ({
  groupId,
  memberId: '',
  sessionTimeoutMs: 10_000,
  rebalanceTimeoutMs: 20_000,
  protocolType: 'connect',
  protocols: [{ name: 'default', metadata: Buffer.from('opaque') }],
  ...fields,
});

export class ClassicMember {
  memberId = '';
  generationId = -1;

  constructor(client, groupId, fields = {}) {
    Object.assign(this, { client, groupId, fields });
  }

  get claim() {
    const { groupId, memberId, generationId } = this;
    return { groupId, memberId, generationId, groupInstanceId: this.fields.groupInstanceId };
  }

  async join(version = 9) {
    const request = joinRequest(this.groupId, { ...this.fields, memberId: this.memberId });
    const joined = await this.client.call(JoinGroup, request, version);
    this.memberId = joined.memberId;
    this.generationId = joined.generationId;
    return joined.errorCode === 79 ? this.join(version) : joined;
  }

  /** `shares` maps member ids to text. */
  sync(shares = {}, version = 5) {
    const assignments = Object.entries(shares).map(([memberId, text]) => ({
      memberId,
      assignment: Buffer.from(text),
    }));
    const protocol = { protocolType: 'connect', protocolName: 'default' };
    return this.client.call(SyncGroup, { ...this.claim, ...protocol, assignments }, version);
  }

  async heartbeat(version = 4) {
    return (await this.client.call(Heartbeat, this.claim, version)).errorCode;
  }
}

export const joinConsumerGroup = (client, groupId, fields = {}, version = 1) =>
  client.call(
    ConsumerGroupHeartbeat,
    {
      groupId,
      memberId: 'one',
      memberEpoch: 0,
      rebalanceTimeoutMs: 20_000,
      subscribedTopicNames: ['topic'],
      topicPartitions: [],
      ...fields,
    },
    version,
  );

/** The error of a commit to partition 0. With a transactional id, it is a TxnOffsetCommit. */
export async function commit(client, topic, committedOffset, { version, ...fields }) {
  const topics = [{ ...topic, partitions: [{ partitionIndex: 0, committedOffset }] }];
  const api = fields.transactionalId ? TxnOffsetCommit : OffsetCommit;
  const request = {
    memberId: '',
    generationIdOrMemberEpoch: fields.generationId,
    topics,
    ...fields,
  };
  return (await client.call(api, request, version)).topics[0].partitions[0].errorCode;
}

/** One group's part of the response, in whichever form the version has. */
export async function fetchOffsets(client, groupId, topics, { version = 10, ...fields } = {}) {
  const response = await client.call(
    OffsetFetch,
    { groupId, topics, groups: [{ groupId, topics }], ...fields },
    version,
  );
  return response.groups[0] ?? response;
}

export const committed = async (client, groupId, topic, options) =>
  (await fetchOffsets(client, groupId, [{ ...topic, partitionIndexes: [0] }], options)).topics[0]
    .partitions[0];

/** Its calls give an error code. `protocol` is 1 or 2. */
export class TransactionalProducer {
  #sequences = [0, 0];

  constructor(client, transactionalId, protocol, topic = 'topic') {
    Object.assign(this, { client, protocol, topic, claim: { transactionalId } });
  }

  static async start(client, transactionalId, protocol = 2, fields = {}) {
    const producer = new TransactionalProducer(client, transactionalId, protocol);
    const errorCode = await producer.init(fields);
    if (errorCode) throw new Error(`InitProducerId failed with ${errorCode}.`);
    return producer;
  }

  async init({ version, ...fields } = {}) {
    const request = { ...this.claim, transactionTimeoutMs: 60_000, ...fields };
    return this.#goOnAs(await this.client.call(InitProducerId, request, version));
  }

  async addPartitions(partitions, version = 3) {
    const request = {
      v3AndBelowTransactionalId: this.claim.transactionalId,
      v3AndBelowProducerId: this.claim.producerId,
      v3AndBelowProducerEpoch: this.claim.producerEpoch,
      v3AndBelowTopics: [{ name: this.topic, partitions }],
    };
    const { resultsByTopicV3AndBelow } = await this.client.call(
      AddPartitionsToTxn,
      request,
      version,
    );
    return resultsByTopicV3AndBelow[0].resultsByPartition.map((one) => one.partitionErrorCode);
  }

  async addOffsets(groupId, version = 3) {
    return (await this.client.call(AddOffsetsToTxn, { ...this.claim, groupId }, version)).errorCode;
  }

  /** Writes without enrolling. */
  async produce(values, { partition = 0, version = this.protocol === 2 ? 12 : 9 } = {}) {
    const { transactionalId, producerId: id, producerEpoch: epoch } = this.claim;
    const batch = makeTransactional(batchOf(values), { id, epoch }, this.#sequences[partition]);
    const { errorCode } = await this.client.produce(this.topic, batch, {
      transactionalId,
      partition,
      version,
    });
    if (!errorCode) this.#sequences[partition] += [values].flat().length;
    return errorCode;
  }

  async send(values, partition = 0) {
    const [errorCode] = this.protocol === 1 ? await this.addPartitions([partition]) : [0];
    return errorCode || this.produce(values, { partition });
  }

  async end(committed, version = this.protocol === 2 ? 5 : 3) {
    return this.#goOnAs(await this.client.call(EndTxn, { ...this.claim, committed }, version));
  }

  #goOnAs({ errorCode, producerId, producerEpoch }) {
    if (!errorCode && producerId !== -1) {
      this.claim = { ...this.claim, producerId, producerEpoch };
      this.#sequences = [0, 0];
    }
    return errorCode;
  }
}
