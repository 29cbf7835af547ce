import { isUtf8 } from 'node:buffer';
import type { Bytes } from './inputs.ts';

/** Never sees a null or missing key or value, which is written as null. */
export interface Serializer<Value> {
  serialize(value: Value, topic: string): Bytes;
}

/** Never sees a null key or value, which is read as null. It throws to reject a record. */
export interface Deserializer<Value> {
  deserialize(bytes: Buffer, topic: string): Value;
}

export interface Serializers<Key, Value> {
  readonly key?: Serializer<Key> | undefined;
  readonly value?: Serializer<Value> | undefined;
}

export interface Deserializers<Key, Value> {
  readonly key?: Deserializer<Key> | undefined;
  readonly value?: Deserializer<Value> | undefined;
}

function strictUtf8(bytes: Buffer): string {
  const decoded = bytes.toString();
  // Node puts this character in place of bytes that are not UTF-8.
  if (decoded.includes('\uFFFD') && !isUtf8(bytes)) throw new TypeError('It is not UTF-8.');
  return decoded;
}

export const text: Serializer<string> & Deserializer<string> = {
  serialize: (value) => value,
  deserialize: strictUtf8,
};

/** `check` sees each value that is read, and throws if it is not a `Value`. */
export function json<Value>(
  check = (parsed: unknown) => parsed as Value,
): Serializer<Value> & Deserializer<Value> {
  return {
    serialize(value) {
      const encoded = JSON.stringify(value) as string | undefined;
      // Written as null, it would delete its key from a compacted topic.
      if (encoded === undefined) throw new TypeError(`A ${typeof value} has no JSON form.`);
      return encoded;
    },
    deserialize: (bytes) => check(JSON.parse(strictUtf8(bytes))),
  };
}
