export interface Codec<Value> {
  encode(value: Value): Buffer;
  decode(bytes: Uint8Array): Value;
}

interface MessageType {
  encode(message: never): { finish(): Uint8Array };
  decode(bytes: Uint8Array): object;
}

/** For a protobuf message that has the fields of `Value`, by the same names. */
export function codecOf<Value>(type: MessageType): Codec<Value> {
  return {
    encode: (value) => type.encode(value as never).finish() as Buffer,
    decode: (bytes) => plain(type.decode(bytes)) as Value,
  };
}

/**
 * A decoded message inherits its default fields, so a spread would lose them, and its bytes are
 * views, which would keep a whole batch alive. This copy has neither fault, and no nulls.
 */
function plain(value: unknown): unknown {
  if (typeof value !== 'object') return value;
  if (Array.isArray(value)) return value.map(plain);
  if (value instanceof Uint8Array) return Buffer.from(value);
  const copy: Record<string, unknown> = {};
  for (const name in value) {
    const field: unknown = value[name as keyof object];
    if (field !== null) copy[name] = plain(field);
  }
  return copy;
}
