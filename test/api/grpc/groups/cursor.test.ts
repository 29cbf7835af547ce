import test from 'ava';
import fc from 'fast-check';
import {
  cursorBytes,
  formatCursor,
  parseCursor,
  SOUGHT,
} from '../../../../src/api/grpc/groups/cursor.ts';

const offsets = fc
  .tuple(fc.oneof(fc.nat(300), fc.integer({ min: 0, max: 2 ** 53 - 4 })), fc.nat())
  .map(([offset, behind]) => ({
    offset: offset - 1,
    floor: Math.max(SOUGHT, offset - 1 - behind),
  }));

const place = fc
  .tuple(
    fc.constantFrom('a', 'b', 'c'),
    fc.nat(),
    fc.boolean(),
    offsets,
    fc.option(offsets, { nil: undefined }),
  )
  .map(([letter, partition, isRevoked, now, before]) => ({
    topicId: letter.repeat(22),
    partition,
    isRevoked,
    ...now,
    before,
  }));

const text = fc.string({ unit: 'grapheme', minLength: 1 });

const cursors = fc
  .tuple(
    text,
    text,
    fc.option(text, { nil: undefined }),
    fc.nat(),
    fc.nat(),
    fc.boolean(),
    fc.array(place),
  )
  .map(([groupId, memberId, instanceId, epoch, serial, hasSought, places]) => ({
    groupId,
    member: { memberId, instanceId, epoch },
    serial,
    hasSought,
    places,
  }));

test('a cursor comes back as it was, within its stated size, and not at all if it is cut', (t) => {
  const property = fc.property(cursors, fc.nat(), (cursor, cut) => {
    const written = formatCursor(cursor);
    t.deepEqual(parseCursor(written), cursor);
    t.true(written.length <= cursorBytes(cursor, 3, cursor.places.length));
    t.throws(() => parseCursor(written.slice(0, cut % written.length)), {
      code: 'INVALID_REQUEST',
    });
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
