/** The systems that are compared. Each has a cluster of its own. */
import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { SettingTexts } from '../../src/model/settings.ts';
import { formatKafka, type KafkaOptions } from '../../test/interop/peers/kafka-cluster.ts';
import type { Consumers } from '../wire/consumers.ts';
import { grpcConsumers } from '../wire/grpc-consumers.ts';
import { grpcProtocol } from '../wire/grpc-protocol.ts';
import { kafkaConsumers } from '../wire/kafka-consumers.ts';
import { kafkaProtocol } from '../wire/kafka-protocol.ts';
import type { Protocol } from '../wire/protocol.ts';
import { BROKER_COUNT, type Broker, type Cluster } from './cluster.ts';
import { keelsonBrokers, type KeelsonOptions } from './keelson.ts';
import { mutualTls } from './mutual-tls.ts';

interface System {
  readonly protocol: Protocol;
  readonly consumers: Consumers;
  /** The least load after which its compiler has done its work. */
  readonly warmUpSeconds: number;
  brokers(folder: string, options: KeelsonOptions, secure?: SettingTexts): Promise<Broker[]>;
}

const keelson = (protocol: Protocol, consumers: Consumers): System => ({
  protocol,
  consumers,
  warmUpSeconds: 8,
  brokers: keelsonBrokers,
});

/** Or a deleted topic would be written back to the disk while the next system is measured. */
const PROMPT_DELETION = { 'log.segment.delete.delay.ms': 250, 'log.initial.task.delay.ms': 1000 };

const OVER_TLS = {
  'listener.security.protocol.map': 'PLAINTEXT:SSL,CONTROLLER:SSL',
  'inter.broker.listener.name': 'PLAINTEXT',
};

const kafka = (settings: KafkaOptions['settings']): System => ({
  protocol: kafkaProtocol,
  consumers: kafkaConsumers,
  warmUpSeconds: 45,
  async brokers(folder, _options, secure) {
    process.env.TMPDIR = folder;
    const { nodes } = await formatKafka({
      nodes: BROKER_COUNT,
      settings: { ...PROMPT_DELETION, ...settings, ...(secure && { ...secure, ...OVER_TLS }) },
    });
    return nodes.map((node) => Object.assign(node, { kafka: node.address }));
  },
});

const TUNING = {
  'replica.fetch.wait.max.ms': 10,
  'socket.send.buffer.bytes': -1,
  'socket.receive.buffer.bytes': -1,
  'replica.socket.receive.buffer.bytes': -1,
  'num.network.threads': 2,
  'num.io.threads': 2,
  // Slept whenever a transaction follows another at once.
  'add.partitions.to.txn.retry.backoff.ms': 1,
};

export const systems = {
  'keelson-grpc': keelson(grpcProtocol, grpcConsumers),
  'keelson-kafka': keelson(kafkaProtocol, kafkaConsumers),
  'kafka-default': kafka({}),
  'kafka-tuned': kafka(TUNING),
  'kafka-syncing': kafka({ ...TUNING, 'log.flush.interval.messages': 1 }),
};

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
  const system = systems[name];
  const { protocol, consumers } = system;
  const tls = needsTls ? await mutualTls(folder) : undefined;
  const brokers = await system.brokers(folder, options, tls?.settings);
  for (const broker of brokers) broker.tls = tls?.client;
  return { folder, protocol, consumers, brokers };
}

export async function startBrokers({ brokers }: Cluster): Promise<void> {
  await Promise.all(brokers.map((broker) => broker.start()));
}

export async function destroyCluster({ brokers, folder }: Cluster): Promise<void> {
  await Promise.all(brokers.map((broker) => broker.kill()));
  await rm(folder, { recursive: true });
}
