import type { Operation } from '../history.ts';
import { commandLine, VERDICT_WORDS, type RunResult } from './run-result.ts';

const MAX_CHARACTERS = 240;
const MAX_ANOMALIES = 10;

export const shortened = (text: string, characters = MAX_CHARACTERS): string =>
  text.length > characters ? `${text.slice(0, characters - 1)}…` : text;

/** What was asked and answered, without who, when and how it ended. */
export function detailsOf(operation: Operation): string {
  const { type, client, invoked, completed, invokedMs, completedMs, outcome, ...rest } = operation;
  void [type, client, invoked, completed, invokedMs, completedMs, outcome];
  return shortened(JSON.stringify(rest));
}

/** For a terminal, which users' text must not colour or redraw. */
export function summaryOf(result: RunResult): string {
  const { title, verdict, doubt, anomalies, history, replay } = result;
  const lines = [`${title}: ${VERDICT_WORDS[verdict]} (${history.length} operations)`];
  if (doubt) lines.push(doubt);
  for (const { kind, explanation, proof } of anomalies.slice(0, MAX_ANOMALIES)) {
    lines.push(`${kind}: ${explanation}`);
    for (const one of proof) {
      lines.push(`  #${one.invoked} ${one.client} ${one.type} ${one.outcome} ${detailsOf(one)}`);
    }
  }
  if (anomalies.length > MAX_ANOMALIES) lines.push(`And ${anomalies.length - MAX_ANOMALIES} more.`);
  if (verdict !== 'valid' && result.kind !== 'file') lines.push(`Replay: ${commandLine(replay)}`);
  return lines.map((line) => line.replaceAll(/[^\P{Cc}\n]/gu, '�')).join('\n');
}
