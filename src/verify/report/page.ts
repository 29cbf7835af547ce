/** The report: one page, with no script and nothing to fetch. */
import type { Anomaly } from '../checkers/anomaly.ts';
import { groupBy } from '../checkers/group-by.ts';
import type { Operation } from '../history.ts';
import { Charts, OUTCOMES, type Period } from './charts.ts';
import { COVERAGE } from './coverage.ts';
import { markup, type Part } from './html.ts';
import { commandLine, VERDICT_WORDS, type FaultSpan, type RunResult } from './run-result.ts';
import { STYLE } from './style.ts';
import { drawProof } from './timeline.ts';
import { describeEchoes, duration, figure, shortened } from './wording.ts';

const MAX_ANOMALIES = 25;
const MAX_ROWS = 40;
const MAX_FAULTS_NAMED = 8;

/** Facts of the run and spells of waiting, which no request stands behind. */
const NOT_REQUESTS = new Set(['cleaning', 'pipeline', 'damage', 'crash', 'own', 'progress']);

/** A stream's next stretch lasts until somebody writes, and consuming takes no time. */
const hasLatency = (one: Operation) =>
  one.completedMs !== undefined && one.type !== 'consume' && (one.type !== 'read' || one.toEnd);

export function renderReport(result: RunResult): string {
  const { title, verdict, history, faults, replay, kind } = result;
  const period = periodOf(history);
  const requests = history.filter(({ type }) => !NOT_REQUESTS.has(type));
  return markup`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}: ${VERDICT_WORDS[verdict]}</title><style>${STYLE}</style>
${header(result, period)}
${anomalySection(result, period)}
${requests.length > 0 && chartSections(requests, faults, period)}
${rarePathSection(result)}
<h2>${kind === 'simulation' ? 'Replay' : 'Run it again'}</h2><pre>${commandLine(replay)}</pre>
${factSection(result)}
<h2>Not covered</h2><ul>${COVERAGE[kind].gaps.map((gap) => markup`<li>${gap}`)}</ul>
</html>
`.source;
}

function periodOf(history: readonly Operation[]): Period {
  let [startMs, endMs] = [history[0]?.invokedMs ?? 0, -Infinity];
  for (const { invokedMs, completedMs = invokedMs } of history) {
    startMs = Math.min(startMs, invokedMs);
    endMs = Math.max(endMs, invokedMs, completedMs);
  }
  return { startMs, lengthMs: Math.max(1, endMs - startMs) };
}

const countOf = (operations: readonly Operation[], outcome: string) =>
  figure(operations.reduce((sum, one) => sum + Number(one.outcome === outcome), 0));

function header(result: RunResult, { lengthMs }: Period): Part {
  const { title, verdict, doubt, history, faults, kind } = result;
  const figures = [
    ['operations', figure(history.length)],
    ...OUTCOMES.map((outcome) => [outcome, countOf(history, outcome)]),
    ['clients', figure(new Set(history.map(({ client }) => client)).size)],
    ['faults', figure(faults.length)],
    ['length', duration(history.length > 0 ? lengthMs : 0)],
  ];
  return markup`<header class="${verdict}"><h1>${VERDICT_WORDS[verdict]}</h1>
<p><b>${title}</b> · ${COVERAGE[kind].what}</p>${doubt && markup`<p>${shortened(doubt, 2000)}</p>`}
<dl class="figures">${figures.map(([name, value]) => markup`<div><dt>${name}<dd>${value}</div>`)}</dl></header>`;
}

function anomalySection({ anomalies, faults }: RunResult, { startMs }: Period): Part {
  if (anomalies.length === 0) return undefined;
  // The first of each kind comes before the second of any.
  const ranked = [...groupBy(anomalies, ({ kind }) => kind).values()]
    .flatMap((own) => own.map((anomaly, rank) => ({ anomaly, rank })))
    .sort((left, right) => left.rank - right.rank);
  const articles = ranked.slice(0, MAX_ANOMALIES).map(({ anomaly }) => {
    const { kind, explanation, echoes, proof } = anomaly;
    return markup`<article class="${kind === 'undecided' ? 'inconclusive' : 'invalid'}"><h3>${kind}</h3>
<p>${shortened(explanation, 4000)}${describeEchoes(echoes)}</p>${proof.length > 0 && [drawProof(proof, startMs), faultsDuring(anomaly, faults)]}</article>`;
  });
  const left = anomalies.length - articles.length;
  return markup`<h2>Anomalies</h2>
<p class="faint">Timelines show the order of events, and are not to scale. An operation with an unknown outcome has no end. “Event” is its <code>invoked</code> in the history.</p>
${articles}${left > 0 && markup`<p>And ${figure(left)} more.</p>`}`;
}

function faultsDuring({ proof }: Anomaly, faults: readonly FaultSpan[]): Part {
  const { startMs, lengthMs } = periodOf(proof);
  const during = faults.filter(
    (fault) => fault.startMs <= startMs + lengthMs && (fault.endMs ?? Infinity) >= startMs,
  );
  const names = during
    .slice(0, MAX_FAULTS_NAMED)
    .map(({ name, target }) => shortened(target ? `${name} (${target})` : name, 80));
  if (during.length > names.length) names.push(`and ${figure(during.length - names.length)} more`);
  return during.length > 0 && markup`<p class="faint">Faults meanwhile: ${names.join(', ')}.</p>`;
}

function chartSections(
  requests: readonly Operation[],
  faults: readonly FaultSpan[],
  period: Period,
): Part {
  const charts = new Charts(period, faults);
  const timed = requests.filter(hasLatency);
  const keys = OUTCOMES.map((outcome) => markup`<span class="key ${outcome}">${outcome}</span>`);
  const legend = markup`<p class="faint">${keys}${faults.length > 0 && markup`<span class="key fault">a fault is in force</span>`}</p>`;
  return markup`${timed.length > 0 && markup`<h2>Latency</h2>${legend}${charts.latency(timed)}`}
<h2>Throughput</h2>${legend}${charts.throughput(requests)}
${faults.length > 0 && markup`<h2>Faults</h2>${charts.faults()}`}
<h2>Operations</h2><div class="scroll"><table><tr><th>Kind${[...OUTCOMES, 'median', '99th percentile'].map((name) => markup`<th class="number">${name}`)}
${operationRows(requests)}</table></div>`;
}

function operationRows(requests: readonly Operation[]): Part {
  const kinds = [...groupBy(requests, (one) => (one.type === 'action' ? one.name : one.type))];
  kinds.sort(([, left], [, right]) => right.length - left.length);
  return kinds.slice(0, MAX_ROWS).map(([name, own]) => {
    const timed = own.filter((one) => one.outcome === 'ok' && hasLatency(one));
    const latencies = new Float64Array(timed.map((one) => one.completedMs! - one.invokedMs)).sort();
    const quantile = (share: number) =>
      timed.length > 0 ? duration(latencies[Math.ceil(share * timed.length) - 1]!) : '–';
    const cells = [
      ...OUTCOMES.map((outcome) => countOf(own, outcome)),
      quantile(0.5),
      quantile(0.99),
    ];
    return markup`<tr><td class="words">${shortened(name, 60)}${cells.map((cell) => markup`<td class="number">${cell}`)}`;
  });
}

function rarePathSection({ rarePaths }: RunResult): Part {
  if (rarePaths.length === 0) return undefined;
  const ran = rarePaths.filter(({ times }) => times > 0);
  const rows = [...ran, ...rarePaths.filter(({ times }) => times === 0)].map(
    ({ event, times }) =>
      markup`<div class="${times === 0 && 'unknown'}"><span>${event}</span><span>${times === 0 ? 'never' : figure(times)}</span></div>`,
  );
  return markup`<h2>Rare paths</h2><p class="faint">${ran.length} of ${rarePaths.length} ran. This run says nothing of one that never did.</p><div class="paths">${rows}</div>`;
}

function factSection({ facts = {} }: RunResult): Part {
  const rows = Object.entries(facts).map(
    ([name, value]) => markup`<tr><th>${name}<td class="words">${shortened(String(value), 4000)}`,
  );
  return rows.length > 0 && markup`<h2>This run</h2><table class="facts">${rows}</table>`;
}
