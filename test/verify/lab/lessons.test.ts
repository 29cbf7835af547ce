import test from 'ava';
import { checkHistory } from '../../../src/verify/checkers/check-history.ts';
import { lessons, runLesson } from '../../../src/verify/lab/index.ts';

const kindsOf = (anomalies) => anomalies.map(({ kind }) => kind);

const expected = {
  'lost-acknowledgement': ['duplicate'],
  acks: ['lost-write'],
  'divergent-log': ['replicas-differ'],
  offsets: ['missing-output', 'repeated-output'],
  zombie: ['zombie-committed', 'repeated-output'],
  'coordinator-crash': ['torn-transaction'],
  isolation: ['uncommitted-read'],
  'late-request': ['uncommitted-read'],
  'split-quorum': ['metadata-not-linearizable'],
  'charged-twice': ['repeated-output'],
};

test('the course has these lessons, in this order', (t) => {
  t.deepEqual(
    lessons.map(({ name, anomalies }) => [name, anomalies]),
    Object.entries(expected),
  );
});

for (const lesson of lessons) {
  test.serial(`${lesson.name} has no anomaly with its safeguard`, async (t) => {
    const { anomalies, history } = await runLesson(lesson);
    t.deepEqual(anomalies, []);
    t.true(history.some(({ client, outcome }) => client !== 'audit' && outcome === 'ok'));
  });

  test.serial(`${lesson.name} has its anomaly without, by the history alone`, async (t) => {
    const { anomalies, history, trace } = await runLesson(lesson, {
      withoutSafeguard: true,
    });
    const wanted = expected[lesson.name];
    t.deepEqual(kindsOf(anomalies).slice(0, wanted.length), wanted);
    t.deepEqual(kindsOf(checkHistory(history)).sort(), kindsOf(anomalies).sort());
    for (const { step } of trace.findings[0].proof) t.is(trace.steps[step].layer, 'story');
  });
}

test.serial(
  'what a lesson expects is never reported in place of what the checkers find',
  async (t) => {
    const [first] = lessons;
    const harmless = { ...first, safeguard: { ...first.safeguard, off: undefined } };
    t.deepEqual((await runLesson(harmless, { withoutSafeguard: true })).anomalies, []);
  },
);
