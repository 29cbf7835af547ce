/** What the benchmark needs of three running brokers, whoever made them. */
import type { SecureContext } from 'node:tls';
import type { SettingTexts } from '../../src/model/settings.ts';
import type { Consumers } from '../wire/consumers.ts';
import type { Protocol } from '../wire/protocol.ts';

export interface Broker {
  readonly id: number;
  readonly kafka: string;
  readonly grpc?: string;
  /** What a client connects with, if the broker needs TLS. */
  tls?: SecureContext | undefined;
  /** Undefined unless it is running. */
  readonly pid: number | undefined;
  /** Launches at once, and resolves when it serves clients. */
  start(): Promise<void>;
  kill(): Promise<void>;
  /** A clean stop, which rejects if it fails. */
  stop?(): Promise<void>;
  /** Starts a CPU profile. The result ends it, and writes it to the file. */
  profile?(): Promise<(file: string) => Promise<void>>;
  /** Sends a message to the module that was preloaded into it, and gives the answer. */
  tell?(message: object): Promise<unknown>;
  /** The end of what it has warned of. */
  warnings?(): string;
}

export interface Cluster {
  /** Holds the data of all of its brokers. */
  readonly folder: string;
  readonly brokers: readonly Broker[];
  /** For writes. Topics are managed and read back over Kafka's protocol, on every system. */
  readonly protocol: Protocol;
  readonly consumers: Consumers;
  /** For every topic that is created. */
  readonly topicSettings?: SettingTexts;
}

export const BROKER_COUNT = 3;

export const addressesOf = ({ brokers }: Cluster, protocol: 'kafka' | 'grpc'): string =>
  brokers.map((broker) => broker[protocol]).join();

export function brokerById({ brokers }: Cluster, id: number): Broker {
  const broker = brokers.find((each) => each.id === id);
  if (!broker) throw new Error(`There is no broker ${id}.`);
  return broker;
}
