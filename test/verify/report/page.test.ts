import test from 'ava';
import { checkHistory } from '../../../src/verify/checkers/check-history.ts';
import { renderReport } from '../../../src/verify/report/page.ts';
import { commandLine, verdictOf } from '../../../src/verify/report/run-result.ts';
import { summaryOf } from '../../../src/verify/report/summary.ts';
import { seededRandom } from '../../../src/verify/simulator/seeded-random.ts';
import { append, failed, final, history } from '../../support/histories.ts';
import { logHistory } from '../../support/log-histories.ts';

function resultOf(operations, more?) {
  const anomalies = checkHistory(operations);
  const verdict = verdictOf(anomalies, operations.length > 0);
  const run = { kind: 'processes', title: 'log', faults: [], rarePaths: [], replay: ['keelson'] };
  return { ...run, verdict, anomalies, history: operations, ...more };
}

test('the page has the verdict, the proof, the faults, the rare paths and what is not covered', (t) => {
  const page = renderReport(
    resultOf(history(append('a', 0, { client: 'writer' }), final('')), {
      faults: [{ name: 'kill', target: 'node 2', startMs: 6, endMs: 9 }],
      rarePaths: [{ event: 'replica.truncated', times: 0 }],
      replay: ['keelson', '--out', 'my run'],
    }),
  );
  t.regex(page, /<h1>anomaly found/);
  t.regex(
    page,
    /writer<\/div><div class="lane"><div class="bar ok"[^>]*><b>1<\/b> append a to log/,
  );
  t.regex(page, /Faults meanwhile: kill \(node 2\)/);
  t.regex(page, /class="shade" d="M/);
  t.regex(page, /replica.truncated<\/span><span>never/);
  t.regex(page, /keelson --out &#39;my run&#39;/);
  t.regex(page, /Power loss stays in the simulator/);
  t.notRegex(page, /NaN|undefined|Infinity|https?:|<script/);
});

test('users’ text stays text, on the page and in a terminal', (t) => {
  const text = '"><script>\u001B[2J';
  const write = append('a', 0, { client: text, log: text, values: [text], ...failed(text) });
  const result = resultOf(history(write), {
    title: text,
    doubt: text,
    faults: [{ name: text, target: text, startMs: 0 }],
    rarePaths: [{ event: text, times: 1 }],
    replay: [text],
    facts: { [text]: text },
  });
  t.is(result.verdict, 'invalid');
  t.false(renderReport(result).includes('<script'));
  t.false(summaryOf(result).includes('\u001B'));
  t.is(commandLine(['a', "it's $x", '']), String.raw`a 'it'\''s $x' ''`);
});

test('an empty history and one that takes no time are drawn', (t) => {
  const instant = history(append('a', 0, { completedMs: 0 }));
  for (const operations of [[], instant]) {
    t.notRegex(renderReport(resultOf(operations)), /NaN|undefined|Infinity/);
  }
});

test('a long history with many faults and a long proof makes a small page', (t) => {
  const operations = logHistory(seededRandom(1), 30_000);
  const finalRead = operations.at(-1);
  t.deepEqual(checkHistory(operations), []);
  finalRead.records = finalRead.records.slice(1);
  const faults = Array.from({ length: 5000 }, (_, at) => ({
    name: `fault ${at % 100}`,
    startMs: at,
    endMs: at + 1,
  }));
  const result = resultOf(operations, { faults });
  t.is(result.anomalies[0].kind, 'lost-write');
  t.true(renderReport(result).length < 150_000);
});
