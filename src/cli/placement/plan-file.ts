/** Plans in the JSON format of Kafka's reassignment tool. */
import { KeelsonError } from '../../model/errors.ts';
import type { NamedPartition, PlannedMove } from '../../model/placement-operations.ts';

export interface Target extends NamedPartition {
  readonly replicas: readonly number[];
}

const isId = (value: unknown): value is number =>
  Number.isInteger(value) && (value as number) >= 0 && (value as number) < 2 ** 31;

const fieldsOf = (value: unknown) => (value ?? {}) as Partial<Record<string, unknown>>;

export const toPlan = (moves: readonly PlannedMove[]) => ({
  version: 1,
  partitions: moves.map(({ topic, partition, from, to }) => ({
    topic,
    partition,
    replicas: to,
    from,
  })),
});

export function parsePlan(bytes: Uint8Array, path: string): Target[] {
  const refusal = (why: string) => new KeelsonError('INVALID_REQUEST', `${path} ${why}.`);
  let parsed: unknown;
  try {
    parsed = JSON.parse(new TextDecoder().decode(bytes));
  } catch (error) {
    const why = (error as Error).message.replaceAll(/\p{Cc}+/gu, ' ');
    throw refusal(`is not JSON in UTF-8: ${why}`);
  }
  const { version = 1, partitions } = fieldsOf(parsed);
  if (version !== 1) throw refusal(`has version ${JSON.stringify(version)}, and only 1 is known`);
  if (!Array.isArray(partitions)) throw refusal('has no list of "partitions"');

  const seen = new Set<string>();
  return partitions.map((entry: unknown, index) => {
    const { topic, partition, replicas, log_dirs: folders } = fieldsOf(entry);
    const needs = (what: string) => refusal(`needs ${what} in entry ${index + 1} of "partitions"`);
    if (typeof topic !== 'string') throw needs('a "topic" in quotes');
    if (!isId(partition)) throw needs('a whole number as "partition"');
    if (!Array.isArray(replicas) || !replicas.every(isId))
      throw needs('a list of node ids as "replicas"');
    if ([folders ?? []].flat().some((folder) => folder !== 'any')) {
      throw needs('"any" for all "log_dirs", since a node has one data folder,');
    }
    if (seen.size === seen.add(`${topic}/${partition}`).size) {
      throw refusal(`names partition ${partition} of ${JSON.stringify(topic)} twice`);
    }
    return { topic, partition, replicas };
  });
}
