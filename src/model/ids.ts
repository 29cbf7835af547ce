import { failure, type Failure } from './errors.ts';

/** Stands for "nobody" where a node id is expected, as in Kafka. */
export const NO_NODE = -1;

/** The epoch of an empty log. */
export const NO_EPOCH = -1;

/** Sixteen random bytes in unpadded base64url, as Kafka prints them. Names topics, disks and clusters. */
export type Uuid = string;

export function newUuid(random: { bytes(length: number): Buffer }): Uuid {
  const id = random.bytes(16).toString('base64url');
  // A leading dash would read as an option on a command line.
  return id.startsWith('-') ? newUuid(random) : id;
}

const MAX_TOPIC_NAME_LENGTH = 249;

export function checkTopicName(name: string): Failure | undefined {
  const refuse = (why: string) => failure('INVALID_TOPIC', `Topic name ${quote(name)} ${why}.`);
  if (name === '') return refuse('is empty');
  if (name.length > MAX_TOPIC_NAME_LENGTH) {
    return refuse(`is longer than ${MAX_TOPIC_NAME_LENGTH} characters`);
  }
  if (name === '.' || name === '..') return refuse('is a path');
  if (!/^[\w.-]+$/.test(name)) {
    return refuse('may hold only ASCII letters, digits, ".", "_" and "-"');
  }
  return undefined;
}

/** A caller's text for a message: quoted, escaped and cut short. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}
