import { useMemo, useState } from 'preact/hooks';
import type { ActorStep } from '../../../src/model/inspection-operations.ts';
import type { ChartState, Statechart as Chart } from '../../../src/model/statechart.ts';
import { Button } from '../../ui/controls.tsx';
import { isWithin } from '../../ui/statechart-layout.ts';
import { Statechart } from '../../ui/statechart.tsx';
import { Badge, Card } from '../../ui/surfaces.tsx';
import type { Answer, Request } from '../api.ts';
import { count, timeOfDay } from '../format.ts';
import { Loaded } from '../parts/loaded.tsx';
import { usePolled } from '../polling.ts';

const WATCH_MS = 500;

export function ActorView({ request }: { request: Request<'actor'> }) {
  return (
    <Loaded polled={usePolled('actor', request, WATCH_MS)}>
      {(actor) => <Actor actor={actor} />}
    </Loaded>
  );
}

function Actor({ actor }: { actor: Answer<'actor'> }) {
  const { nodeId, state, isResting, steps } = actor;
  const chart = useMemo(() => actor.chart, [actor.chart.name]);
  const [selected, setSelected] = useState<ChartState>();
  const previous = steps.findLast(({ path }) => path.length > 1)?.path.at(-2);
  const standing = (
    <>
      {isResting && (
        <Badge title="It is idle, so it is kept as its last record until an event wakes it.">
          Resting
        </Badge>
      )}
      <span role="status" aria-label="Current state">
        <Badge tone="accent">{state}</Badge>
      </span>
    </>
  );
  return (
    <div class="actor">
      <Card title={`Statechart on node ${nodeId}`} actions={standing}>
        <Statechart
          chart={chart}
          active={state}
          previous={previous}
          selected={selected?.id}
          onSelect={(picked) => setSelected(picked === selected ? undefined : picked)}
        />
      </Card>
      <div class="stack">
        {selected && (
          <StateDetails chart={chart} state={selected} close={() => setSelected(undefined)} />
        )}
        <Card title="Last events" flush>
          <ol class="steps scrolling" tabindex={0} aria-label="Events, newest first">
            {steps.toReversed().map((step) => (
              <Step key={step.number} step={step} />
            ))}
          </ol>
          <p class="footnote">
            {steps.length === 0 && 'None yet. '}Events are noted only while somebody watches. Choose
            a state to see its transitions.
          </p>
        </Card>
      </div>
    </div>
  );
}

function Step({ step: { event, path, actions, count: times, timeMs } }: { step: ActorStep }) {
  return (
    <li>
      <div class="row">
        <strong>{event}</strong>
        {times > 1 && <Badge>× {count(times)}</Badge>}
        <time class="muted small push">{timeOfDay(timeMs)}</time>
      </div>
      {path.length > 1 && <div class="toned accent small">{path.join(' → ')}</div>}
      {actions.length > 0 && <div class="muted small">{actions.join(', ')}</div>}
    </li>
  );
}

function StateDetails({
  chart,
  state,
  close,
}: {
  chart: Chart;
  state: ChartState;
  close: () => void;
}) {
  const applying = chart.transitions.filter(({ from }) => isWithin(state.id, from));
  const exits = new Map(applying.map((each) => [`${each.event} ${each.guard} ${each.to}`, each]));
  return (
    <Card
      title={state.id}
      actions={<Button kind="quiet" icon="close" label="Close" onClick={close} />}
      flush
    >
      {state.description && <p class="padded">{state.description}</p>}
      <ol class="steps" aria-label="Transitions">
        {[...exits.values()].reverse().map(({ to, event, guard }) => (
          <li>
            <strong>{event || 'at once'}</strong> <span class="toned accent">→ {to}</span>
            {guard && <div class="muted small">if {guard}</div>}
          </li>
        ))}
      </ol>
    </Card>
  );
}
