import test from 'ava';
import { keelson, keelsonJson } from '../support/in-process.ts';

test.serial('lab list names the lessons, and a teacher’s after them', async (t) => {
  const { lessons } = await keelsonJson('lab list examples/lab/impatient-retry.js');
  t.is(lessons.length, 11);
  t.like(lessons[0], { name: 'lost-acknowledgement', anomalies: ['duplicate'] });
  t.like(lessons[10], { name: 'impatient-retry', safeguard: { owner: 'application' } });
});

test.serial('lab run gives the checkers’ anomalies', async (t) => {
  const { anomalies } = await keelsonJson('lab run coordinator-crash --without-safeguard');
  t.like(anomalies, [{ kind: 'torn-transaction', proof: [{ client: 'teller' }] }]);
});

test.serial('lab run tells the story of a lesson file', async (t) => {
  const { status, stdout } = await keelson('lab run examples/lab/impatient-retry.js');
  t.is(status, 0);
  t.regex(
    String(stdout),
    /Ann writes the invoice[^]*ann → node 1: write “invoice-1”[^]*no anomaly/,
  );
});

test.serial('lab seed refuses a run that is too long to show', async (t) => {
  const { status, stderr } = await keelson('lab seed 1 --duration 20m --no-open');
  t.is(status, 2);
  t.regex(stderr, /may be 15m at most/);
});

test.serial('lab run names the lessons when it is given another', async (t) => {
  const { status, stderr } = await keelson('lab run zombi');
  t.is(status, 2);
  t.regex(stderr, /no lesson "zombi"\. Choose from lost-acknowledgement, /);
});
