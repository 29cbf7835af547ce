import test from 'ava';
import { parseMoves, playFreely } from '../../src/verify/lab/free-play.ts';
import { takeRetryForNewBatch } from '../../src/verify/lab/switches.ts';

const play = (moves, off) => playFreely(parseMoves(JSON.stringify(moves)), off);
const kindsOf = ({ anomalies }) => anomalies.map(({ kind }) => kind);

test.serial('a lost reply is harmless, until the safeguard is off (quick)', async (t) => {
  const moves = [
    ['hold-reply', 'ann'],
    ['send', 'ann', 'orders', 'a', 'all'],
    ['wait'],
    ['wait'],
    ['audit'],
  ];
  t.deepEqual(kindsOf(await play(moves)), []);
  t.deepEqual(kindsOf(await play(moves, takeRetryForNewBatch)), ['duplicate']);
});

test.serial('a student can lose a write with acks=1 (quick)', async (t) => {
  const moves = [
    ['send', 'ann', 'orders', 'a', 'leader'],
    ['isolate', 1],
    ['send', 'ann', 'orders', 'b', 'leader'],
    ['crash', 1],
    ['wait'],
  ];
  t.like(await play(moves), { anomalies: [], table: { down: [1], isSplit: true, isOver: false } });
  t.deepEqual(kindsOf(await play([...moves, ['audit']])), ['lost-write']);
});

test.serial('a move that cannot be made is refused with its cause (quick)', async (t) => {
  const send = ['send', 'ann', 'orders', 'a', 'all'];
  await t.throwsAsync(play([['commit', 'bob']]), { message: /bob has no transaction open/ });
  await t.throwsAsync(play([send, send]), { message: /"a" was sent to orders before/ });
  await t.throwsAsync(play([['audit'], send]), { message: /audit has ended this game/ });
});

test('a damaged link is refused before anything runs (quick)', (t) => {
  t.throws(() => parseMoves('[["wait"'), { message: /cut short/ });
  t.throws(() => parseMoves('{}'), { message: /not a list/ });
  t.throws(() => parseMoves('[["wait"],["crash",4]]'), { message: /^Move 2 / });
  t.throws(() => parseMoves('[["constructor"]]'), { message: /^Move 1 / });
  t.throws(() => parseMoves(JSON.stringify(Array(101).fill(['wait']))), { message: /at most 100/ });
});
