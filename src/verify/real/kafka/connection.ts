/** KafkaJS, which is optional, set up so that a call makes one attempt and ends soon. */
import type { Cluster, Consumer, ConsumerConfig, Kafka, SASLOptions } from 'kafkajs';
import type { ConnectionOptions } from 'node:tls';
import { securityOf, type SecurityOptions } from '../../../client/security.ts';
import { KeelsonError, type Outcome } from '../../../model/errors.ts';

export type SaslMechanism = 'plain' | 'scram-sha-256' | 'scram-sha-512';

export interface KafkaAddress {
  /** The `host:port` of one or more brokers. */
  readonly brokers: readonly string[];
  readonly security?: SecurityOptions | undefined;
  /** For a user and password. The default is `scram-sha-256`. */
  readonly sasl?: SaslMechanism | undefined;
}

export interface Connection {
  readonly kafka: Kafka;
  readonly library: typeof import('kafkajs');
}

export const REQUEST_TIMEOUT_MS = 8000;
const CALL_TIMEOUT_MS = 15_000;

/** For what can be repeated with no harm. */
export const QUICK_RETRIES = { retries: 8, initialRetryTime: 30, maxRetryTime: 500 };

export async function connectionTo(address: KafkaAddress): Promise<Connection> {
  const { brokers, security = {}, sasl: mechanism = 'scram-sha-256' } = address;
  const { default: library } = await import('kafkajs').catch((cause: unknown) => {
    const message = 'Driving a Kafka cluster takes KafkaJS. Install it with "npm install kafkajs".';
    throw new KeelsonError('INVALID_REQUEST', message, 'failed', { cause });
  });
  const { tls } = securityOf(security);
  const { user: username, password } = security;
  const ssl: ConnectionOptions | undefined = tls && {
    secureContext: tls.context,
    ...(tls.serverName !== undefined && { servername: tls.serverName }),
  };
  const kafka = new library.Kafka({
    clientId: 'keelson-verify',
    brokers: [...brokers],
    ssl,
    sasl: username === undefined ? undefined : ({ mechanism, username, password } as SASLOptions),
    logLevel: library.logLevel.NOTHING,
    connectionTimeout: 3000,
    requestTimeout: REQUEST_TIMEOUT_MS,
    retry: QUICK_RETRIES,
  });
  return { kafka, library };
}

/** KafkaJS hands a consumer's connections and metadata to its assigners, and to nobody else. */
export function openConsumer(
  { kafka, library }: Connection,
  config: ConsumerConfig,
): { consumer: Consumer; cluster: Cluster } {
  let cluster: Cluster | undefined;
  const consumer = kafka.consumer({
    allowAutoTopicCreation: false,
    retry: { ...QUICK_RETRIES, restartOnFailure: () => Promise.resolve(false) },
    ...config,
    partitionAssigners: [
      (given) => {
        ({ cluster } = given);
        return library.PartitionAssigners.roundRobin(given);
      },
    ],
  });
  return { consumer, cluster: cluster! };
}

/** No error of Kafka's is taken to prove that a write failed: even `NOT_LEADER_OR_FOLLOWER` does not. */
export async function guarded<Value>(
  call: Promise<Value>,
  outcome: Outcome = 'unknown',
): Promise<Value> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(reject, CALL_TIMEOUT_MS, new Error('KafkaJS did not answer in time.'));
  });
  try {
    return await Promise.race([call, late]);
  } catch (cause) {
    if (cause instanceof KeelsonError) throw cause;
    throw new KeelsonError('UNAVAILABLE', describe(cause as Error), outcome, { cause });
  } finally {
    clearTimeout(timer);
  }
}

/** A failure to create or delete topics keeps its causes in a list. */
function describe({ message, errors = [] }: Error & { errors?: Error[] }): string {
  return [message, ...new Set(errors.map((error) => error.message))].join(': ');
}
