import { commandLine, VERDICT_WORDS, type RunResult } from './run-result.ts';
import {
  describeEchoes,
  describeOperation,
  describeOutcome,
  figure,
  shortened,
} from './wording.ts';

const MAX_ANOMALIES = 10;

/** Users' text must not colour or redraw a terminal, or pass for a line of ours. */
const plain = (text: string) =>
  text.replaceAll(/\p{Cc}/gu, (control) => (control === '\n' ? '\n    ' : '\uFFFD'));

/** For a terminal. */
export function summaryOf(result: RunResult): string {
  const { title, verdict, doubt, anomalies, history, replay } = result;
  const size = `${figure(history.length)} operation${history.length === 1 ? '' : 's'}`;
  const lines = [`${title}: ${VERDICT_WORDS[verdict]} (${size})`];
  if (doubt) lines.push(shortened(doubt, 2000));
  for (const { kind, explanation, proof, echoes } of anomalies.slice(0, MAX_ANOMALIES)) {
    lines.push(`${kind}: ${shortened(explanation, 2000)}${describeEchoes(echoes)}`);
    for (const one of proof) {
      const when = `${one.invoked}..${one.completed ?? ''}`;
      const client = shortened(one.client, 40);
      lines.push(`  ${when}  client ${client}  ${describeOperation(one)}  ${describeOutcome(one)}`);
    }
  }
  if (anomalies.length > MAX_ANOMALIES) lines.push(`And ${anomalies.length - MAX_ANOMALIES} more.`);
  if (verdict !== 'valid' && result.kind !== 'file') lines.push(`Replay: ${commandLine(replay)}`);
  return lines.map(plain).join('\n');
}
