import { markup } from './html.ts';
import { commandLine, VERDICT_WORDS, type RunResult } from './run-result.ts';

export function renderReport({ title, verdict, anomalies, replay }: RunResult): string {
  const items = anomalies.map(({ kind, explanation }) => markup`<li>${kind}: ${explanation}</li>`);
  return markup`<!doctype html><meta charset="utf-8"><title>${title}</title>
<h1>${title}: ${VERDICT_WORDS[verdict]}</h1><ul>${items}</ul><pre>${commandLine(replay)}</pre>`
    .source;
}
