/** The lab under other timings than the one that students see. */
import test from 'ava';
import { playFreely as play } from '../../src/verify/lab/free-play.ts';
import { lessons, runLesson } from '../../src/verify/lab/index.ts';
import { actorsAt } from '../../src/verify/lab/trace/moment.ts';
import { Recorder } from '../../src/verify/lab/trace/recorder.ts';
import { simulate } from '../../src/verify/simulate.ts';
import { seededRandom } from '../../src/verify/simulator/seeded-random.ts';
import { workloads } from '../../src/verify/workloads/workloads.ts';

const quickIf = (isQuick) => (isQuick ? ' (quick)' : '');

for (let seed = 2; seed <= 39; seed++) {
  test.serial(`every lesson holds both ways under seed ${seed}${quickIf(seed <= 7)}`, async (t) => {
    for (const lesson of lessons) {
      t.deepEqual((await runLesson(lesson, { seed })).anomalies, [], lesson.name);
      const { anomalies } = await runLesson(lesson, { seed, withoutSafeguard: true });
      const kinds = anomalies.map(({ kind }) => kind);
      t.deepEqual(kinds.slice(0, lesson.anomalies.length), lesson.anomalies, lesson.name);
    }
  });
}

for (const workload of Object.keys(workloads)) {
  test.serial(
    `a recorder leaves a run of ${workload} as it is${quickIf(workload === 'storage')}`,
    async (t) => {
      const printOf = ({ history, events }) => JSON.stringify({ history, events });
      const witness = new Recorder();
      const watched = await simulate(3, { workload, witness });
      t.true(printOf(watched) === printOf(await simulate(3, { workload })));

      const trace = witness.finish([]);
      const replicas = actorsAt(trace, trace.steps.length - 1).filter(
        (actor) => actor?.chart === 'replica' && actor.state && actor.endOffset > actor.startOffset,
      );
      t.true(trace.steps.length > watched.faults);
      for (const { tip, endOffset } of replicas) t.is(trace.batches[tip].endOffset, endOffset);
    },
  );
}

/** The moves that the page would offer next, leaving out the application's own unsafe choices. */
function offered({ players, down }, number) {
  const ofPlayers = Object.entries(players).flatMap(([name, player]) => {
    if (player.isFrozen) return [['wake', name]];
    const { isInTransaction, hasStarted } = player;
    const verbs = isInTransaction ? ['commit', 'abort'] : hasStarted ? ['begin', 'begin'] : [];
    return [
      ...[...verbs, 'freeze', 'hold-request', 'hold-reply'].map((verb) => [verb, name]),
      ...(isInTransaction ? [] : [['start', name, 'job']]),
      ...['orders', 'invoices'].map((topic) => ['send', name, topic, `v${number}`, 'all']),
      ['read', name, 'orders', 'read_committed'],
    ];
  });
  const id = (number % 3) + 1;
  const ofNodes = [
    [down.includes(id) ? 'restart' : 'crash', id],
    ['isolate', id],
  ];
  return [...ofPlayers, ...ofNodes, ['heal'], ['release'], ['wait']];
}

for (let seed = 1; seed <= 20; seed++) {
  test.serial(
    `random game ${seed}, with every safeguard on, has no anomaly${quickIf(seed <= 3)}`,
    async (t) => {
      const random = seededRandom(seed);
      const moves = [
        ['start', 'ann', 'job'],
        ['begin', 'ann'],
      ];
      while (moves.length < 14)
        moves.push(random.pick(offered((await play(moves)).table, moves.length)));
      t.deepEqual((await play([...moves, ['audit']])).anomalies, [], JSON.stringify(moves));
    },
  );
}
