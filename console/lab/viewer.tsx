import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useMemo, useState } from 'preact/hooks';
import type { Run, RunQuery } from '../../src/verify/lab/run.ts';
import { actorsAt } from '../../src/verify/lab/trace/moment.ts';
import { labelOf, type Layer, type Step } from '../../src/verify/lab/trace/trace.ts';
import { Button, Checkbox, Segmented } from '../ui/controls.tsx';
import { Charts } from './charts.tsx';
import { Diagram } from './diagram.tsx';
import { Logs } from './logs.tsx';
import { goToStep } from './place.ts';
import { Findings, Verdict } from './verdict.tsx';

interface Props {
  readonly run: Run;
  readonly query: RunQuery;
  readonly step: number | undefined;
  /** Follows the verdict, at the foot of the diagram. */
  readonly ending: ComponentChildren;
}

const LAYER_NAMES = { replication: 'Replication', quorum: 'Quorum', routine: 'Routine' } as const;
/** A longer run gets a filter. */
const SHORT_RUN_STEPS = 2000;

const mentions = ({ from = '', to = '', text, detail = '' }: Step, words: string) =>
  `${labelOf(from)} ${labelOf(to)} ${text} ${detail}`.toLowerCase().includes(words);

/** A lesson opens at its start, a game at its last move, and any other run at its anomaly. */
function openingOf({ trace: { findings, steps } }: Run, query: RunQuery, shown: readonly number[]) {
  if (query.play) return shown.at(-1) ?? 0;
  if (query.lesson || !findings[0]) return shown[0] ?? 0;
  return findings[0].proof.at(-1)?.step ?? steps.length - 1;
}

export function Viewer({ run, query, step, ending }: Props) {
  const { trace } = run;
  const [layers, setLayers] = useState<readonly Layer[]>(run.show);
  const [filter, setFilter] = useState('');
  const [panel, setPanel] = useState<'logs' | 'charts'>('logs');
  const wanted = useMemo(() => {
    const words = filter.trim().toLowerCase();
    return trace.steps.flatMap((one, index) => {
      const isInLayer = one.layer === 'story' || layers.includes(one.layer);
      return isInLayer && (!words || one.kind === 'fault' || mentions(one, words)) ? index : [];
    });
  }, [trace, layers, filter]);
  const current = Math.min(step ?? openingOf(run, query, wanted), trace.steps.length - 1);
  const shown = useMemo(
    () => (wanted.includes(current) ? wanted : [...wanted, current].sort((a, b) => a - b)),
    [wanted, current],
  );
  const at = shown.indexOf(current);
  // A game's last row stands for the present, which the next move starts from.
  const moment = query.play && at === shown.length - 1 ? trace.steps.length - 1 : current;
  const now = useMemo(() => actorsAt(trace, moment), [trace, moment]);
  const before = useMemo(() => actorsAt(trace, shown[at - 1] ?? current), [trace, shown, at]);
  const select = (index: number | undefined) => index !== undefined && goToStep(query, index);
  useKeys(shown, at, trace.steps, select);

  const toggle = (layer: Layer) => (isOn: boolean) =>
    setLayers(isOn ? [...layers, layer] : layers.filter((one) => one !== layer));
  const isLast = at === shown.length - 1;
  return (
    <div class={`viewer ${panel}`}>
      <section class="card" aria-label="Sequence diagram">
        <div class="row toolbar">
          <Button
            icon="first"
            label="First step (Home)"
            disabled={at === 0}
            onClick={() => select(shown[0])}
          />
          <Button
            icon="left"
            label="Previous step (←)"
            disabled={at === 0}
            onClick={() => select(shown[at - 1])}
          />
          <Button
            kind="primary"
            icon="right"
            label="Next step (→)"
            disabled={isLast}
            onClick={() => select(shown[at + 1])}
          />
          <Button
            icon="last"
            label="Last step (End)"
            disabled={isLast}
            onClick={() => select(shown.at(-1))}
          />
          <input
            type="range"
            aria-label="Step"
            max={shown.length - 1}
            value={at}
            onInput={(event) => select(shown[event.currentTarget.valueAsNumber])}
          />
          <span class="count muted small" role="status">
            {(at + 1).toLocaleString('en')} of {shown.length.toLocaleString('en')}
          </span>
          {trace.steps.length > SHORT_RUN_STEPS && (
            <input
              type="search"
              aria-label="Filter steps"
              placeholder="Filter steps"
              value={filter}
              onInput={(event) => setFilter(event.currentTarget.value)}
            />
          )}
        </div>
        <Diagram run={run} shown={shown} at={at} now={now} query={query}>
          <Verdict run={run}>{ending}</Verdict>
        </Diagram>
        <div class="row footer small">
          <span class="muted">Also show</span>
          {Object.entries(LAYER_NAMES).map(([layer, name]) => (
            <Checkbox checked={layers.includes(layer as Layer)} onChange={toggle(layer as Layer)}>
              {name}
            </Checkbox>
          ))}
          <span class="push muted" title="Messages that say only that their sender is alive">
            {trace.heartbeats.toLocaleString('en')} heartbeats left out
          </span>
          <span class="muted" title="With Shift, to the next narration or fault">
            <kbd>←</kbd> <kbd>→</kbd>
          </span>
        </div>
      </section>
      <aside aria-label="The cluster at this step">
        <Findings run={run} query={query} current={current} />
        <Segmented
          label="Panel"
          value={panel}
          choices={[
            { value: 'logs', label: 'Logs and readers' },
            { value: 'charts', label: 'Statecharts' },
          ]}
          onChange={setPanel}
        />
        {panel === 'logs' ? (
          <Logs run={run} now={now} before={before} layers={layers} />
        ) : (
          <Charts trace={trace} now={now} before={before} />
        )}
      </aside>
    </div>
  );
}

/** Arrows go a step, or with Shift, to the next narration or fault. */
function useKeys(
  shown: readonly number[],
  at: number,
  steps: readonly Step[],
  select: (index: number | undefined) => void,
) {
  useLayoutEffect(() => {
    const isLandmark = (index: number) => ['narration', 'fault'].includes(steps[index]!.kind);
    const onKey = (event: KeyboardEvent) => {
      const { key, shiftKey, altKey, ctrlKey, metaKey, target } = event;
      const isTyping =
        target instanceof Element && target.matches('input:not([type=checkbox]), select');
      if (isTyping || altKey || ctrlKey || metaKey) return;
      const targets: Partial<Record<string, () => number | undefined>> = {
        ArrowRight: () =>
          shiftKey ? (shown.slice(at + 1).find(isLandmark) ?? shown.at(-1)) : shown[at + 1],
        ArrowLeft: () =>
          shiftKey ? (shown.slice(0, at).findLast(isLandmark) ?? shown[0]) : shown[at - 1],
        Home: () => shown[0],
        End: () => shown.at(-1),
      };
      const find = targets[key];
      if (!find) return;
      event.preventDefault();
      select(find());
    };
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  });
}
