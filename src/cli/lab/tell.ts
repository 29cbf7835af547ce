import type { Lesson } from '../../verify/lab/lesson.ts';
import { runLesson } from '../../verify/lab/perform.ts';
import { transcriptOf } from '../../verify/lab/transcript.ts';
import type { OutputFlags } from '../declare.ts';
import { print } from '../output.ts';

export async function tell(lesson: Lesson, flags: OutputFlags & { withoutSafeguard?: boolean }) {
  const { name, title, summary, safeguard, show = [] } = lesson;
  const { anomalies, history, trace } = await runLesson(lesson, flags);
  const isOn = !flags.withoutSafeguard;
  const story = trace.steps.filter(({ kind }) => kind === 'narration').map(({ text }) => text);
  const value = {
    lesson: name,
    safeguard: { name: safeguard.name, isOn },
    anomalies,
    story,
    history,
  };
  const state = isOn
    ? 'on. Add --without-safeguard to see what it prevents.'
    : `off. ${safeguard.without}`;
  print(flags, value, () =>
    transcriptOf([title, summary, `Safeguard: ${safeguard.name}, ${state}`], trace, show),
  );
}
