import test from 'ava';
import { checkTopicName, newUuid, quote } from '../../src/model/ids.ts';

test('an id never starts with a dash', (t) => {
  const draws = [0xf8, 0x00];
  t.is(newUuid({ bytes: (length) => Buffer.alloc(length, draws.shift()) }), 'A'.repeat(22));
});

test('the topic names that Kafka allows are allowed', (t) => {
  for (const name of ['a', 'Orders_v2.eu-west', '...', '-', 'x'.repeat(249)]) {
    t.is(checkTopicName(name), undefined);
  }
});

test('a bad topic name is refused with its cause', (t) => {
  const causes = [
    [/is empty/, ''],
    [/longer than 249/, 'x'.repeat(250)],
    [/is a path/, '.', '..'],
    [/only ASCII/, '../a', 'a\\b', 'a b', 'a\n', 'a\0', 'é'],
  ];
  for (const [cause, ...names] of causes) {
    for (const name of names) {
      t.is(checkTopicName(name).code, 'INVALID_TOPIC');
      t.regex(checkTopicName(name).message, cause);
    }
  }
});

test('quoted text stays on one line, and short', (t) => {
  t.is(quote('a\n"\u001b'), String.raw`"a\n\"\u001b"`);
  t.is(quote('x'.repeat(1000)), `"${'x'.repeat(80)}…"`);
});
