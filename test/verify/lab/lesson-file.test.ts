import { mkdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { loadLesson } from '../../../src/verify/lab/lesson-file.ts';
import { runLesson } from '../../../src/verify/lab/perform.ts';
import { transcriptOf } from '../../../src/verify/lab/transcript.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';

const FIELDS = `name: 'mine', title: 'T', summary: 'S', safeguard: { name: 'N', without: 'W' }, anomalies: []`;
const withStory = (lines) => `export default { ${FIELDS}, async story(lab) {\n${lines}\n} };`;

function saved(t, source) {
  const folder = join(scratchFolder(t), 'my léssons');
  mkdirSync(folder);
  const file = join(folder, 'mine.mjs');
  writeFileSync(file, source);
  return file;
}

test.serial('the example lesson does what it says', async (t) => {
  const lesson = await loadLesson('examples/lab/impatient-retry.js');
  t.deepEqual((await runLesson(lesson)).anomalies, []);
  const { anomalies } = await runLesson(lesson, { withoutSafeguard: true });
  t.deepEqual(
    anomalies.map(({ kind }) => kind),
    lesson.anomalies,
  );
});

test.serial('a file that is no lesson is refused with its flaw', async (t) => {
  const flaws = [
    ['export const lesson = {};', /mine\.mjs: It needs a default export/],
    ['\n\nexport default {{', /mine\.mjs:3: Unexpected token/],
    ['export default 7;', /not an object/],
    [`export default { ${FIELDS} };`, /`story` must be an async function/],
    [`export default { ${FIELDS}, name: 'My lesson' };`, /`name` must be lower-case/],
    [`export default { ${FIELDS}, safeguard: 'acks' };`, /`safeguard\.name` must be text/],
    [`export default { ${FIELDS}, show: ['all'] };`, /`show` must be a list of replication/],
  ];
  for (const [source, message] of flaws) {
    await t.throwsAsync(loadLesson(saved(t, source)), { code: 'INVALID_REQUEST', message });
  }
  await t.throwsAsync(loadLesson('absent.js'), { message: /no lesson file .*absent\.js/ });
});

test.serial('a story that goes wrong is reported with its line', async (t) => {
  const mistakes = [
    [`lab.say('A'); \n lab.crash(4);`, /my léssons\/mine\.mjs:3: The nodes are 1, 2 and 3, not 4/],
    [`await lab.client('ann').send('orders', 'a');`, /mine\.mjs:2: There is no topic "orders"/],
    [`lab.client('ann'); lab.client('ann');`, /mine\.mjs:2: "ann" cannot name a client/],
    [`lab.hold({ about: 'ack' });`, /No message is about "ack"\. They are about write, /],
    [`lab.explode();`, /mine\.mjs:2: lab\.explode is not a function/],
    ['', /never calls lab\.say/],
    [`lab.say('A'); await lab.arrival({ about: 'marker' });`, /mine\.mjs:2: .*no such message/],
  ];
  for (const [lines, message] of mistakes) {
    await t.throwsAsync(runLesson(await loadLesson(saved(t, withStory(lines)))), { message });
  }
});

test.serial('an edited file is loaded anew', async (t) => {
  const file = saved(t, withStory(''));
  t.is((await loadLesson(file)).title, 'T');
  writeFileSync(file, withStory('').replace(`'T'`, `'Edited'`));
  utimesSync(file, 1, 1);
  t.is((await loadLesson(file)).title, 'Edited');
});

test.serial('a value cannot colour the terminal', async (t) => {
  const story = String.raw`await lab.topic('t'); lab.say('A'); await lab.client('ann').send('t', '\x1b[31mred');`;
  const { trace } = await runLesson(await loadLesson(saved(t, withStory(story))));
  const text = transcriptOf([], trace, []);
  t.true(text.includes('�[31mred'));
  t.false(text.includes('\x1b'));
});
