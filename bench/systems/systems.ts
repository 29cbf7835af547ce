/** The systems that are compared. Each is a way to use a deployment, which two of them may share. */
import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { SettingTexts } from '../../src/model/settings.ts';
import { formatKafka, type KafkaOptions } from '../../test/interop/peers/kafka-cluster.ts';
import { grpcConsumers } from '../wire/grpc-consumers.ts';
import { grpcProtocol } from '../wire/grpc-protocol.ts';
import { kafkaConsumers } from '../wire/kafka-consumers.ts';
import { kafkaProtocol } from '../wire/kafka-protocol.ts';
import { BROKER_COUNT, type Broker, type Cluster } from './cluster.ts';
import { keelsonBrokers, type KeelsonOptions } from './keelson.ts';
import { mutualTls } from './mutual-tls.ts';

export interface Deployment {
  /** The least load after which its compiler has done its work. */
  readonly warmUpSeconds: number;
  brokers(folder: string, options: KeelsonOptions, secure?: SettingTexts): Promise<Broker[]>;
}

interface System {
  readonly deployment: Deployment;
  readonly use: Pick<Cluster, 'protocol' | 'consumers' | 'topicSettings'>;
}

const keelson: Deployment = { warmUpSeconds: 15, brokers: keelsonBrokers };

/** Or a deleted topic would be written back to the disk while the next system is measured. */
const PROMPT_DELETION = { 'log.segment.delete.delay.ms': 250, 'log.initial.task.delay.ms': 1000 };

/** At the default of 15 s, a compaction's time would mostly be the wait for it to begin. */
export const CLEANER_BACKOFF_MS = 250;

const OVER_TLS = {
  'listener.security.protocol.map': 'PLAINTEXT:SSL,CONTROLLER:SSL',
  'inter.broker.listener.name': 'PLAINTEXT',
};

const kafka = (settings: KafkaOptions['settings']): Deployment => ({
  warmUpSeconds: 45,
  async brokers(folder, _options, secure) {
    const { nodes } = await formatKafka({
      nodes: BROKER_COUNT,
      parent: folder,
      settings: { ...PROMPT_DELETION, ...settings, ...(secure && { ...secure, ...OVER_TLS }) },
    });
    return nodes.map((node) => Object.assign(node, { kafka: node.address }));
  },
});

const tunedKafka = kafka({
  'replica.fetch.wait.max.ms': 10,
  'socket.send.buffer.bytes': -1,
  'socket.receive.buffer.bytes': -1,
  'replica.socket.receive.buffer.bytes': -1,
  'num.network.threads': 2,
  'num.io.threads': 2,
  // Slept whenever a transaction follows another at once.
  'add.partitions.to.txn.retry.backoff.ms': 1,
  'log.cleaner.backoff.ms': CLEANER_BACKOFF_MS,
});

const overKafka = { protocol: kafkaProtocol, consumers: kafkaConsumers };

export const systems = {
  'keelson-grpc': {
    deployment: keelson,
    use: { protocol: grpcProtocol, consumers: grpcConsumers },
  },
  'keelson-kafka': { deployment: keelson, use: overKafka },
  'kafka-default': { deployment: kafka({}), use: overKafka },
  'kafka-tuned': { deployment: tunedKafka, use: overKafka },
  // The topic's name for `log.flush.interval.messages`.
  'kafka-syncing': {
    deployment: tunedKafka,
    use: { ...overKafka, topicSettings: { 'flush.messages': '1' } },
  },
} satisfies Record<string, System>;

export type SystemName = keyof typeof systems;

export const systemNames = Object.keys(systems) as SystemName[];

export const isKeelson = (name: SystemName): boolean => name.startsWith('keelson');

/** Its brokers have yet to be started. */
export async function prepareCluster(
  name: SystemName,
  scratch: string,
  options: KeelsonOptions,
  needsTls = false,
): Promise<Cluster> {
  const folder = await mkdtemp(join(scratch, `${name}-`));
  const { deployment, use } = systems[name];
  const tls = needsTls ? await mutualTls(folder) : undefined;
  const brokers = await deployment.brokers(folder, options, tls?.settings);
  for (const broker of brokers) broker.tls = tls?.client;
  return { folder, brokers, ...use };
}

export async function startBrokers({ brokers }: Cluster): Promise<void> {
  await Promise.all(brokers.map((broker) => broker.start()));
}

export async function destroyCluster({ brokers, folder }: Cluster): Promise<void> {
  await Promise.all(brokers.map((broker) => broker.kill()));
  await rm(folder, { recursive: true });
}
