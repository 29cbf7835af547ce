/** A trace as text, for a terminal. */
import { FATES, labelOf, type Layer, type Step, type Trace } from './trace/trace.ts';

const WIDTH = 100;
const INDENT = ' '.repeat(12);

function wrapped(text: string, indent = ''): string[] {
  const line = new RegExp(`\\S.{0,${WIDTH - indent.length - 1}}(?=\\s|$)|\\S+`, 'g');
  return (text.match(line) ?? []).map((part) => indent + part);
}

function linesOf({ kind, atMs, text, detail, fate, ...step }: Step): string[] {
  const [from, to] = [step.from ?? '', step.to ?? ''].map(labelOf);
  if (kind === 'narration') return ['', ...wrapped(text), ''];
  const time = `${(atMs / 1000).toFixed(3)} s`.padStart(INDENT.length - 2);
  if (kind === 'fault') return [`${time}  ** ${text}`];
  if (kind === 'outcome') return [`${time}  ${from}: ${text}`];
  const what = `${text}${detail ? ` (${detail})` : ''}${fate ? ` [${FATES[fate]}]` : ''}`;
  return [`${time}  ${kind === 'note' ? from : `${from} → ${to}:`} ${what}`];
}

export function transcriptOf(heading: readonly string[], trace: Trace, show: readonly Layer[]) {
  const steps = trace.steps.filter(({ layer }) => layer === 'story' || show.includes(layer));
  const verdict = trace.findings.flatMap(({ kind, explanation, proof }) => [
    ...wrapped(`Anomaly ${kind}: ${explanation}`),
    ...proof.map(({ text }) => `  - ${text}`),
  ]);
  const lines = [
    ...heading.flatMap((line) => wrapped(line)),
    ...steps.flatMap(linesOf),
    '',
    ...(verdict.length > 0 ? verdict : ['The checkers found no anomaly.']),
  ];
  // A value must not colour the terminal, or move its cursor.
  return lines
    .map((line) => line.replaceAll(/\p{Cc}/gu, '�'))
    .join('\n')
    .replaceAll('\n\n\n', '\n\n');
}
