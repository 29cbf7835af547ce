import test from 'ava';
import { Intake } from '../../src/broker/intake.ts';
import { encodeBatch } from '../../src/model/records.ts';
import { lenientTopic } from '../support/batch-forgery.ts';

const record = { key: null, value: Buffer.from('v'), headers: [], timestampMs: 0 };

/** Every look at the clock takes 15 ms, so that inflating seems slow. */
function rig(maxPendingBytes) {
  const deferred = [];
  const passed = [];
  const refused = [];
  let nowMs = 0;
  const clock = {
    now: () => 0,
    monotonicMs: () => (nowMs += 15),
    defer: (work) => deferred.push(work),
  };
  const intake = new Intake(clock, maxPendingBytes);
  const server = { append: ({ name }, _, reply) => passed.push({ name, reply }) };
  const take = (name, compression, deadlineMs = Infinity) =>
    intake.take({
      request: { name, batch: encodeBatch([record], { compression }) },
      settings: lenientTopic(),
      deadlineMs,
      server,
      reply: (result) => result.ok || refused.push([name, result.code]),
    });
  return {
    intake,
    take,
    passed,
    refused,
    turn: () => deferred.splice(0).forEach((work) => work()),
  };
}

test('slow batches are spread over turns, and nothing overtakes them', (t) => {
  const { take, passed, turn } = rig(1_000_000);
  const names = () => passed.map(({ name }) => name).join('');
  for (const name of 'abcde') take(name, 'gzip');
  take('f', 'none');
  t.is(names(), 'ab');
  turn();
  t.is(names(), 'abcd');
  turn();
  t.is(names(), 'abcdef');
});

test('a flood of writes is spread over turns', (t) => {
  const { intake, take, passed, turn } = rig(1e9);
  for (let name = 0; name < 7000; name++) take(name, 'none');
  t.true(intake.isCrowded);
  t.is(passed.length, 4096);
  turn();
  t.is(passed.length, 6144);
  turn();
  t.true(passed.length === 7000 && passed.every(({ name }, place) => name === place));
  for (const { reply } of passed) reply({ ok: true });
  t.false(intake.isCrowded);
});

test('writes past the budget, at a KiB each however small, are refused until earlier ones are answered', (t) => {
  const { intake, take, passed, refused } = rig(2000);
  for (const name of 'abc') take(name, 'none');
  t.deepEqual(refused, [['c', 'OVERLOADED']]);
  for (const { reply } of passed) reply({ ok: true });
  t.is(intake.pendingBytes, 0);
  take('d', 'none');
  t.is(passed.at(-1).name, 'd');
});

test('a write is refused at its deadline wherever it waits, and all are once the node stops', (t) => {
  const { intake, take, refused, turn } = rig(1_000_000);
  for (const name of 'abcde') take(name, 'gzip');
  take('late', 'none', 1);
  turn();
  t.deepEqual(refused.splice(0), [['late', 'TIMED_OUT']]);
  intake.close();
  turn();
  t.deepEqual(refused, [['e', 'UNAVAILABLE']]);
});
