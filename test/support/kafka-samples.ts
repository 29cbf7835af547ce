/** Arbitrary messages, drawn from their schemas. */
import fc from 'fast-check';

const signed = (bits) => fc.integer({ min: -(2 ** (bits - 1)), max: 2 ** (bits - 1) - 1 });

export const anyScalars = {
  bool: fc.boolean(),
  int8: signed(8),
  int16: signed(16),
  uint16: fc.nat(0xffff),
  int32: signed(32),
  int64: fc.maxSafeInteger(),
  float64: fc.double({ noNaN: true, noDefaultInfinity: true }),
  uuid: fc.oneof(
    fc.constant(''),
    fc
      .uint8Array({ minLength: 15, maxLength: 15 })
      .map((bytes) => Buffer.from([1, ...bytes]).toString('base64url')),
  ),
  string: fc.string({ unit: 'binary' }),
  bytes: fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  records: fc.array(
    fc.nat(1500).map((length) => Buffer.alloc(length, length)),
    { maxLength: 3 },
  ),
};

/** A draft that gives every field of that version. */
export function anyMessage(fields, version, scalars = anyScalars) {
  function any(type) {
    if (typeof type === 'string') return scalars[type];
    if (type.element) return fc.array(any(type.element), { maxLength: 3 });
    return anyMessage(type.fields, version, scalars);
  }
  const present = Object.entries(fields)
    .filter(([, { layout }]) => layout.since <= version && version <= layout.until)
    .map(([name, { layout }]) => {
      const value =
        layout.nullableSince <= version ? fc.option(any(layout.type)) : any(layout.type);
      return [name, layout.tag === undefined ? value : fc.option(value, { nil: undefined })];
    });
  return fc.record(Object.fromEntries(present), { noNullPrototype: true });
}
