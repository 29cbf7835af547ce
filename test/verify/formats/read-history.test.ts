import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { checkFile } from '../../../src/verify/check-file.ts';
import { EdnReader, toEdn } from '../../../src/verify/formats/edn.ts';
import { readHistory } from '../../../src/verify/formats/read-history.ts';
import { writeHistory } from '../../../src/verify/formats/write-history.ts';
import { simulate } from '../../../src/verify/simulate.ts';
import { seededRandom } from '../../../src/verify/simulator/seeded-random.ts';
import { append, final, history } from '../../support/histories.ts';
import { registerHistory } from '../../support/register-histories.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';

function saved(t, content) {
  const path = join(scratchFolder(t), 'history');
  writeFileSync(path, content);
  return path;
}

const event = (process, type, f, value, more = '') =>
  `{:process ${process}, :type :${type}, :f :${f}, :value ${value}${more}}`;
const call = (f, asked, told = asked, type = 'ok', more = '') => [
  event(0, 'invoke', f, asked),
  event(0, type, f, told, more),
];
const lines = (...parts) => parts.flat().join('\n');
const jsonLines = (...operations) =>
  lines(history(...operations).map((one) => JSON.stringify(one)));
const stale = [...call('write', 1), ...call('cas', '[1 2]'), ...call('read', 'nil', 1)];

const spellings = {
  'a map on each line': lines(stale),
  'one vector on one line': `[${stale.join(' ')}]`,
  'a list, with comments and a discarded entry': `; A run\n(${stale.join(' ; next\n')} #_{:a [1]})`,
  'tagged records, over many lines': lines(
    stale.map((one) => `#jepsen.history.Op${one.replaceAll(',', '\n')}`),
  ),
  'a byte order mark, blank lines and CRLF': `\uFEFF\r\n${stale.join('\r\n\r\n')}\r\n`,
  'whatever Clojure prints beside them': lines(
    stale.map((one) =>
      one.replace(
        /}$/,
        String.raw`, :x [#object[a.B 0x1f "}\""] #{\} \newline} ##NaN 1/2 #"[" #inst "2020" #:a{:b 1N}]}`,
      ),
    ),
  ),
};

for (const [name, content] of Object.entries(spellings)) {
  test(`Jepsen’s register history is read as ${name}`, async (t) => {
    const { verdict, history: operations, anomalies } = await checkFile(saved(t, content));
    t.is(verdict, 'invalid');
    t.is(operations.length, 3);
    t.like(anomalies[0].proof, [{ input: [1, 2] }, { output: 1 }]);
  });
}

const sends = [
  ...call('send', '[[:send 1 7]]', '[[:send 1 [0 7]]]'),
  ...call('send', '[[:send 1 8]]', '[[:send 1 [2 8]]]'),
];
const poll = (polled, more?) => call('poll', '[[:poll]]', `[[:poll ${polled}]]`, 'ok', more);
const twice = (more) =>
  call('txn', '[[:poll] [:poll]]', '[[:poll {1 [[0 7] [2 8]]}] [:poll {1 [[2 8]]}]]', 'ok', more);

// oxfmt-ignore
const judged = [
  ['independent keys', 'valid', lines(call('write', '[:a 1]'), call('write', '[:b 2]'), call('cas', '[:a [1 3]]'), call('read', '[:b nil]', '[:b 2]'))],
  ['a stale read of one key', 'not-linearizable', lines(call('write', '[0 1]'), call('write', '[1 2]'), call('read', '[0 nil]', '[0 nil]'))],
  ['a failed cas, which says nothing', 'valid', lines(call('write', 1), call('cas', '[1 2]', '[1 2]', 'fail'), call('read', 'nil', 1))],
  ['a write that timed out', 'valid', lines(call('write', 1), call('write', 2, ':timeout', 'info'), call('read', 'nil', 1), call('read', 'nil', 2))],
  ['a write that never ends', 'valid', lines(event(1, 'invoke', 'write', 2), call('write', 1), call('read', 'nil', 2))],
  ['integers that one double would hold', 'not-linearizable', lines(call('write', '9007199254740993'), call('read', 'nil', '9007199254740992'))],
  ['Jepsen’s events as JSON', 'not-linearizable', lines(['invoke', 'ok'].map((type) => `{"process":0,"type":"${type}","f":"write","value":9007199254740993}`), ['invoke', 'ok'].map((type) => `{"process":0,"type":"${type}","f":"read","value":9007199254740992}`))],
  ['the Kafka workload', 'valid', lines(sends, call('crash', 'nil', 'nil', 'info'), call('debug-topic-partitions', '[1]'), call('assign', '[1]'), poll('{1 [[0 7]]}'), poll('{1 [[2 8]]}'))],
  ['a lost send', 'lost-write', lines(sends, poll('{1 [[2 8]]}'))],
  ['a poll that goes back', 'reader-went-back', lines(sends, call('subscribe', '[1]'), twice(''))],
  ['a poll that goes back in a rebalance', 'valid', lines(sends, call('subscribe', '[1]'), twice(', :rebalance-log [{:type :assigned, :keys [1]}]'))],
  ['our own lines, in any order', 'valid', jsonLines(append('a', 0, { producer: null }), final('a')).split('\n').reverse().join('\n')],
  ['nothing', 'inconclusive', ''],
  ['an empty vector', 'inconclusive', '[]'],
  ['only the nemesis', 'inconclusive', event(':nemesis', 'info', 'start', 'nil')],
  ['only writes', 'inconclusive', lines(call('write', 1))],
  ['only failed writes', 'inconclusive', lines(call('write', 1, 1, 'fail'), call('read', 'nil'))],
  ['an append that is never read back', 'inconclusive', jsonLines(append('a', 0), final('a'), append('b', 0, { log: 'other' }))],
];

for (const [name, expected, content] of judged) {
  test(`${expected}: ${name}`, async (t) => {
    const { verdict, anomalies } = await checkFile(saved(t, content));
    t.is(anomalies[0]?.kind ?? verdict, expected);
  });
}

test('a history of one model is no work of another', async (t) => {
  const path = saved(t, jsonLines(append('a', 0), final('a')));
  t.like(await checkFile(path, { model: 'log' }), { verdict: 'valid' });
  t.like(await checkFile(path, { model: 'register' }), { verdict: 'inconclusive' });
});

test('the nemesis’s entries become faults', async (t) => {
  const steps = ['start-partition', 'kill', 'stop-partition', 'bitflip', 'start', 'pause'];
  const entries = steps.flatMap((f, at) =>
    [0, 1].map((late) => event(':nemesis', 'info', f, ':all', `, :time ${(10 * at + late) * 1e6}`)),
  );
  const { faults } = await readHistory(saved(t, lines(entries)));
  t.deepEqual(
    faults.map(({ name, startMs, endMs }) => [name, startMs, endMs]),
    [
      ['partition', 0, 20],
      ['kill', 10, 40],
      ['bitflip', 30, 30],
      ['pause', 50, undefined],
    ],
  );
});

const good = call('write', 1);
const first = jsonLines(append('a', 0));

// oxfmt-ignore
const malformed = [
  [/^Line 3: A "\{" is never closed/, lines(good, '{:process 0, :value [1')],
  [/^Line 1: A "\[" is never closed/, `[${lines(good)}`],
  [/^Line 3: A "\]" cannot close the "\{"/, lines(good, '{:process 0]')],
  [/^Line 3: A "\}" closes nothing/, lines(good, '}')],
  [/^Line 3: A map has a key with no value/, lines(good, '{:process 0 :type}')],
  [/^Line 1: A map has the key "f" twice/, event(0, 'invoke', 'read', 'nil', ', :f :write')],
  [/^Line 3: A string is never closed/, lines(good, '{:error "a}', good)],
  [/^Line 1: Brackets are over/, '['.repeat(100_000)],
  [/^Line 3: An operation must be a map/, lines(good, 'INFO jepsen.util')],
  [/^Line 3: :type must be/, lines(good, event(0, 'okay', 'read', 1))],
  [/^Line 1: An operation needs a :process/, '{:type :invoke, :f :read}'],
  [/^Line 3: Process 0 completes a call that it has not invoked/, lines(good, good[1])],
  [/^Line 2: Process 0 has yet to complete the call of line 1/, lines(good[0], good)],
  [/^Line 2: Process 0 invoked "write" on line 1/, lines(good[0], event(0, 'ok', 'read', 1))],
  [/^Line 3: A register has read, write and cas, but no "add"/, lines(good, call('add', 1))],
  [/^Line 3: A cas takes two values/, lines(good, call('cas', 1))],
  [/^Line 3: This history has independent keys/, lines(call('read', '[0 nil]'), good)],
  [/^Line 2: Line 1 invoked this on another key/, lines(call('read', '[0 nil]', '[1 nil]'))],
  [/^Line 2: A step must be/, lines(call('send', '[[:send 1 7]]', '[[:sent 1 7]]'))],
  [/^Line 5: "7" is written to "1" again, after line 1/, lines(sends, sends)],
  [/^Line 2: Each line must be one JSON object/, lines(first, first.slice(0, -9))],
  [/^Line 3: JSON must have one object on each line/, JSON.stringify(history(final('')), null, 2)],
  [/^Line 2: An operation must be an object/, lines(first, '7')],
  [/^Line 2: No operation has the type "apend"/, jsonLines(final(''), { type: 'apend' })],
  [/^Line 1: append has no field "ofset"/, jsonLines(append('a', undefined, { ofset: 1 }))],
  [/^Line 1: append.offset must be a whole number, but is "1"/, jsonLines(append('a', '1'))],
  [/^Line 1: final-read.records\[1\] must be/, jsonLines({ ...final(''), records: [[0, 'a'], [1]] })],
  [/^Line 1: final-read is ok, so it needs "records"/, jsonLines({ ...final(''), records: undefined })],
  [/^Line 1: Its outcome is ok, so it needs "completed"/, jsonLines(append('a', 0, { completed: undefined }))],
  [/^Line 2: It is completed before it is invoked/, jsonLines(final(''), append('a', 0, { completed: 3 }))],
  [/^Line 1: The model "set" is not built in/, jsonLines({ type: 'action', model: 'set', key: '', name: 'add' })],
  [/^Line 2: This is not UTF-8/, Buffer.from(jsonLines(append('a', 0), append('é', 1)), 'latin1')],
];

for (const [message, content] of malformed) {
  test(`refused: ${message.source}`, async (t) => {
    await t.throwsAsync(checkFile(saved(t, content)), { code: 'INVALID_REQUEST', message });
  });
}

test('any text and any key come back from EDN as they went', (t) => {
  const texts = ['', 'a b', '"\\\n\t\u0001\u2028é😀;', ':a', 'nil', '__proto__', '#{'];
  const value = {
    ...Object.fromEntries(texts.map((text) => [text, text])),
    more: [null, -1.5e-9, true],
  };
  const values = [];
  new EdnReader((one) => values.push(one)).read(toEdn(value), 1);
  t.deepEqual(values, [value]);
});

const essence = (operations) =>
  JSON.parse(JSON.stringify(operations.map(({ invokedMs: _a, completedMs: _b, ...rest }) => rest)));

const simulated = simulate(3, { workload: 'groups', durationMs: 1500 });

for (const extension of ['jsonl', 'edn']) {
  const exported = async (t, recording) => {
    const path = join(scratchFolder(t), `history.${extension}`);
    await writeHistory(path, { faults: [], ...recording });
    return checkFile(path);
  };

  test(`a simulation’s history and its faults come back from .${extension}`, async (t) => {
    const { history: operations } = await simulated;
    const faults = [
      { name: 'crash', target: 'node 1', startMs: 500, endMs: 900 },
      { name: 'crash', target: 'node 2', startMs: 600, endMs: 700 },
    ];
    const result = await exported(t, { history: operations, faults });
    t.like(result, { verdict: 'valid', faults });
    t.deepEqual(essence(result.history), essence(operations));
  });

  test(`registers keep their keys, refusals and unknown outcomes in .${extension}`, async (t) => {
    const shape = { operations: 200, clients: 4, keys: 3, values: 3, unknownChance: 0.05, lies: 0 };
    const operations = registerHistory(seededRandom(1), shape);
    const told = ({ client, invoked, completed, outcome, key, name, input, output }) =>
      JSON.stringify([
        client,
        invoked,
        completed,
        outcome,
        key,
        name,
        input,
        output === true ? null : output,
      ]);
    const result = await exported(t, { history: operations });
    t.deepEqual(result.history.map(told), operations.map(told));
  });

  test(`a queue keeps its steps and what is known of rebalances in .${extension}`, async (t) => {
    const polled = { type: 'poll', records: { 'a/0': [[4, 'x']] } };
    const operations = history(
      { type: 'subscribe', logs: ['a/0'], keepsPlace: true },
      { type: 'send', steps: [{ type: 'send', log: 'a/0', value: 'x', offset: 4 }] },
      {
        type: 'txn',
        steps: [polled, { type: 'send', log: 'a/0', value: 'y' }],
        rebalanced: ['a/0'],
        outcome: 'failed',
        code: 'TIMED_OUT',
        message: 'Late.',
      },
      { type: 'assign', logs: ['a/0'], seeks: true },
      { type: 'poll', steps: [polled], rebalanced: [] },
      { type: 'crash' },
    ).map((one, at) => ({ ...one, invoked: 2 * at, completed: 2 * at + 1 }));
    t.deepEqual(essence((await exported(t, { history: operations })).history), essence(operations));
  });
}
