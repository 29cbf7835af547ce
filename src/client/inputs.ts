/** What callers pass in, checked: protobuf would turn a NaN or a fraction into some other number. */
import { isDate } from 'node:util/types';
import { wire } from '../api/grpc/contract.ts';
import { KeelsonError } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import type { NewRecord, RecordHeader } from '../model/records.ts';

/** Text is written as UTF-8. Left out, it is null. */
export type Bytes = string | Uint8Array | null | undefined;

export interface TopicPartition {
  readonly topic: string;
  readonly partition: number;
}

export interface PartitionOffset extends TopicPartition {
  /** The next to read. */
  readonly offset: number;
}

export interface RecordInput<Key = Bytes, Value = Bytes> {
  readonly key?: Key | null | undefined;
  readonly value?: Value | null | undefined;
  readonly headers?: readonly { readonly key: string; readonly value?: Bytes }[] | undefined;
  /** Left out, it is the present. As in Kafka, -1 means that it has none. */
  readonly timestampMs?: number | undefined;
}

/** Whose disks must hold a write before it is acknowledged: every in-sync replica's, or fewer. */
export type Acks = 'all' | 'leader' | 'none';

/** Stands for the offset of a record that was not acknowledged as written. */
export const NO_OFFSET = -1;

export const MAX_INT32 = 2 ** 31 - 1;

const NO_TIMESTAMP = -1;

const NO_HEADERS: readonly RecordHeader[] = [];

const wireAcks = {
  all: wire.Acks.ACKS_ALL,
  leader: wire.Acks.ACKS_LEADER,
  none: wire.Acks.ACKS_NONE,
};

export const acksToWire = (acks: Acks): number =>
  wireAcks[oneOf('acks', acks, ['all', 'leader', 'none'])];

export function toNewRecord(input: RecordInput, nowMs: number): NewRecord {
  return {
    key: toBytes(input.key),
    value: toBytes(input.value),
    headers: input.headers?.map(toHeader) ?? NO_HEADERS,
    timestampMs: wholeNumber(
      'timestampMs',
      input.timestampMs ?? nowMs,
      Number.MAX_SAFE_INTEGER,
      NO_TIMESTAMP,
    ),
  };
}

function toHeader({ key, value }: NonNullable<RecordInput['headers']>[number]): RecordHeader {
  if (typeof key === 'string') return { key, value: toBytes(value) };
  throw new KeelsonError('INVALID_RECORD', 'A header’s key must be text.');
}

function toBytes(input: Bytes): Uint8Array | null {
  if (input === undefined || input === null) return null;
  if (typeof input === 'string') return Buffer.from(input);
  if (input instanceof Uint8Array) return input;
  throw new KeelsonError(
    'INVALID_RECORD',
    'A key or value must be text, a Uint8Array or null, or have a serializer.',
  );
}

export function wholeNumber(name: string, value: number, max = MAX_INT32, min = 0): number {
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  const message = `${name} must be a whole number from ${min} to ${max}, not ${quote(String(value))}.`;
  throw new KeelsonError('INVALID_REQUEST', message);
}

export const offsetNumber = (name: string, value: number): number =>
  wholeNumber(name, value, Number.MAX_SAFE_INTEGER);

export function oneOf<Choice extends string>(
  name: string,
  value: Choice,
  choices: readonly Choice[],
): Choice {
  if (choices.includes(value)) return value;
  const message = `${name} must be one of ${choices.join(', ')}, not ${quote(String(value))}.`;
  throw new KeelsonError('INVALID_REQUEST', message);
}

/** A place in a partition: one of its ends, or the first record at or after a time. */
export type Place = 'start' | 'end' | Date;

export function placeToWire(place: Place): { position: number } | { timestampMs: number } {
  if (isDate(place)) return { timestampMs: offsetNumber('A time in ms', place.getTime()) };
  return { position: positionToWire(place) };
}

export function positionToWire(end: 'start' | 'end'): number {
  const atStart = oneOf('A position', end, ['start', 'end']) === 'start';
  return atStart ? wire.Position.POSITION_START : wire.Position.POSITION_END;
}

export const placeOrOffsetToWire = (name: string, at: Place | number) =>
  typeof at === 'number' ? { offset: offsetNumber(name, at) } : placeToWire(at);

/** Whether a reader also sees the records of open and aborted transactions. */
export type Isolation = 'read_committed' | 'read_uncommitted';

export const isolationToWire = (isolation: Isolation = 'read_committed'): number =>
  oneOf('isolation', isolation, ['read_committed', 'read_uncommitted']) === 'read_committed'
    ? wire.Isolation.ISOLATION_READ_COMMITTED
    : wire.Isolation.ISOLATION_READ_UNCOMMITTED;

export function parseBootstrap(bootstrap: string | readonly string[]): string[] {
  const addresses = [bootstrap].flat().join(',').split(',');
  return addresses.map((written) => {
    const [address, port] = /^(?:[\w.-]+|\[[\da-f:.]+\]):(\d{1,5})$/i.exec(written.trim()) ?? [];
    if (address && Number(port) >= 1 && Number(port) <= 65_535) return address;
    throw new KeelsonError(
      'INVALID_REQUEST',
      `Bootstrap address ${quote(written)} is not host:port.`,
    );
  });
}
