import type { ComponentChildren } from 'preact';
import type { Run, RunQuery } from '../../src/verify/lab/run.ts';
import type { Finding } from '../../src/verify/lab/trace/trace.ts';
import { Notice } from '../ui/surfaces.tsx';
import { Explained } from './glossary.tsx';
import { linkTo } from './place.ts';

/** In a line, at the end of the diagram. */
export function Verdict({ run, children }: { run: Run; children: ComponentChildren }) {
  const kinds = [...new Set(run.trace.findings.map(({ kind }) => kind))];
  const soFar =
    run.table && !run.table.isOver ? ' so far. Only the audit can show that something is lost' : '';
  const text =
    kinds.length > 0
      ? `The checkers found: ${kinds.join(', ')}.`
      : `The checkers found no anomaly${soFar}. ${run.doubt ?? ''}`;
  return (
    <div class="verdict row">
      <Notice tone={kinds.length > 0 ? 'bad' : run.doubt || soFar ? 'neutral' : 'good'}>
        <Explained text={text} />
      </Notice>
      {children}
    </div>
  );
}

interface Props {
  readonly run: Run;
  readonly query: RunQuery;
  readonly current: number;
}

/** Each anomaly with its proof. One fault has many echoes, which are folded away. */
export function Findings({ run, query, current }: Props) {
  const { findings } = run.trace;
  if (findings.length === 0) return null;
  const count = Math.max(1, findings.filter(({ kind }) => run.about.includes(kind)).length);
  const told = ({ kind, explanation, proof }: Finding) => (
    <div class="finding">
      <p>
        <strong class="toned">{kind}:</strong> {explanation}
      </p>
      <ol class="small" aria-label="Proof">
        {proof.map(({ text, step }) => (
          <li>
            <a href={linkTo(query, step)} aria-current={step === current ? 'step' : undefined}>
              {text}
            </a>
          </li>
        ))}
      </ol>
    </div>
  );
  return (
    <section class="findings bad" aria-label="Anomalies">
      {findings.slice(0, count).map(told)}
      {findings.length > count && (
        <details>
          <summary class="small">{findings.length - count} more</summary>
          {findings.slice(count).map(told)}
        </details>
      )}
    </section>
  );
}
