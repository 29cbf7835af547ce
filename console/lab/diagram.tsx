import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import type { Run, RunQuery } from '../../src/verify/lab/run.ts';
import type { ActorAt } from '../../src/verify/lab/trace/moment.ts';
import {
  FATES,
  labelOf,
  METADATA_LOG,
  type Lane,
  type Step,
} from '../../src/verify/lab/trace/trace.ts';
import { Button } from '../ui/controls.tsx';
import './diagram.css';
import { Explained } from './glossary.tsx';
import { goToStep, linkTo } from './place.ts';

interface Props {
  readonly run: Run;
  /** The steps that have a row, and which of those is the current one. */
  readonly shown: readonly number[];
  readonly at: number;
  readonly now: readonly (ActorAt | undefined)[];
  readonly query: RunQuery;
  /** Follows the last row. */
  readonly children: ComponentChildren;
}

/** Three pages of rows are in the document, with the current step in the middle one. */
const PAGE_ROWS = 100;
/** More clients than this share a lane. */
const MAX_CLIENT_LANES = 5;
const SHARED_LANE: Lane = { name: 'clients', kind: 'client' };

export function Diagram({ run, shown, at, now, query, children }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const { trace, about, table } = run;
  const lanes = useMemo(() => {
    const used = new Set(trace.steps.flatMap(({ from, to }) => [from, to]));
    const all = trace.lanes.filter(({ name, kind }) => kind === 'node' || table || used.has(name));
    const nodes = all.filter(({ kind }) => kind === 'node');
    return all.length - nodes.length > MAX_CLIENT_LANES ? [SHARED_LANE, ...nodes] : all;
  }, [run]);
  const chief = trace.findings.filter(({ kind }, index) => index === 0 || about.includes(kind));
  const inProof = new Set(chief.flatMap(({ proof }) => proof.map(({ step }) => step)));
  const fates = table && !table.isOver ? { ...FATES, lost: 'has not arrived' } : FATES;
  const first = Math.max(0, (Math.floor(at / PAGE_ROWS) - 1) * PAGE_ROWS);
  const rows = shown.slice(first, first + 3 * PAGE_ROWS);
  const [earlier, later] = [shown[first - 1], shown[first + rows.length]];

  useLayoutEffect(() => {
    const box = scroller.current!;
    // It also reports once, before the next paint.
    const observer = new ResizeObserver(() => {
      const row = box.querySelector<HTMLElement>('[aria-current]')!;
      const top = row.offsetTop - box.scrollTop;
      if (at === shown.length - 1) box.scrollTop = box.scrollHeight;
      else if (top < box.clientHeight * 0.2 || top + row.offsetHeight > box.clientHeight * 0.8) {
        box.scrollTop = row.offsetTop + row.offsetHeight / 2 - box.clientHeight / 2;
      }
    });
    observer.observe(box);
    return () => observer.disconnect();
  }, [shown, at]);

  return (
    <div class="diagram" ref={scroller} style={{ '--lanes': lanes.length }}>
      <div class="lanes">
        {lanes.map((lane) => (
          <LaneHead lane={lane} now={now} />
        ))}
      </div>
      {earlier !== undefined && (
        <Button kind="quiet" onClick={() => goToStep(query, earlier)}>
          Earlier steps
        </Button>
      )}
      <ol>
        {rows.map((index, place) => {
          const step = trace.steps[index]!;
          const isCurrent = first + place === at;
          return (
            <li
              key={index}
              class={`${step.kind} ${step.tone ?? 'neutral'} ${first + place > at ? 'future' : ''}`}
              aria-current={isCurrent ? 'step' : undefined}
              onClick={(event) => {
                if (event.ctrlKey || event.metaKey) return;
                event.preventDefault();
                goToStep(query, index);
              }}
            >
              <a class="time" href={linkTo(query, index)} tabIndex={-1} title="A link to this step">
                {(step.atMs / 1000).toFixed(3)} s{inProof.has(index) && <b>proof</b>}
              </a>
              <Row step={step} lanes={lanes} isCurrent={isCurrent} fates={fates} />
            </li>
          );
        })}
      </ol>
      {later === undefined ? (
        children
      ) : (
        <Button kind="quiet" onClick={() => goToStep(query, later)}>
          Later steps
        </Button>
      )}
    </div>
  );
}

function LaneHead({ lane, now }: { lane: Lane; now: Props['now'] }) {
  const running = now.filter(
    (actor) => actor?.lane === lane.name && actor.state !== '',
  ) as ActorAt[];
  const has = (chart: string, subject: string, state: string) =>
    running.some(
      (one) =>
        one.chart === chart && one.subject.startsWith(subject) && one.state.startsWith(state),
    );
  const isDown = lane.kind === 'node' && running.length === 0;
  const roles = [
    isDown && 'down',
    has('quorum', METADATA_LOG, 'leader') && 'controller',
    has('transaction', '', '') && 'coordinator',
  ];
  return (
    <div class={`lane ${lane.kind} ${isDown ? 'down' : ''}`}>
      <strong class="clipped">{labelOf(lane.name)}</strong>
      <span class="clipped">
        {lane.kind === 'node' ? (
          <Explained text={roles.filter(Boolean).join(', ') || 'broker'} isQuiet />
        ) : (
          lane !== SHARED_LANE && lane.kind
        )}
      </span>
    </div>
  );
}

const percent = (fraction: number) => `${fraction * 100}%`;

interface RowProps {
  readonly step: Step;
  readonly lanes: readonly Lane[];
  readonly isCurrent: boolean;
  readonly fates: typeof FATES;
}

function Row({ step, lanes, isCurrent, fates }: RowProps) {
  const { kind, from = '', to = from, text, detail, fate } = step;
  if (kind === 'narration' || kind === 'fault') {
    return <p>{kind === 'fault' ? text : <Explained text={text} isQuiet={!isCurrent} />}</p>;
  }
  const indexes = [from, to].map((name) => lanes.findIndex((lane) => lane.name === name));
  const [start, end] = indexes.map((index) => (Math.max(0, index) + 0.5) / lanes.length) as [
    number,
    number,
  ];
  const client = [from, to][indexes.indexOf(-1)];
  // The words are centred on the arrow, in as much room as the nearer edge leaves.
  const middle = (start + end) / 2;
  const half = Math.max(Math.min(middle, 1 - middle), 0.2);
  const left = Math.min(Math.max(0, middle - half), 1 - 2 * half);
  const isStuck = fate === 'held' || fate === 'lost';
  const reach = isStuck ? start + (end - start) * 0.6 : end;
  const room = { marginLeft: percent(left), width: percent(2 * half) };
  const more = detail && (isCurrent ? <Explained text={detail} /> : detail);
  const who = client && <span class="muted">{client}: </span>;
  if (kind !== 'message') {
    return (
      <div class="words">
        <span class="box" style={{ left: percent(middle), translate: percent(-middle) }}>
          {who || (kind === 'note' && `${labelOf(from)} `)}
          {isCurrent ? <Explained text={text} /> : text}
          {more && <small>{more}</small>}
        </span>
      </div>
    );
  }
  return (
    <div>
      <span class="unseen">
        From {labelOf(from)} to {labelOf(to)}:
      </span>
      <div class="words" style={room}>
        <span class="label">
          {who}
          {text}
          {fate && <em class={fate === 'lost' ? 'bad' : 'warn'}>{fates[fate]}</em>}
        </span>
      </div>
      <div
        class={`shaft ${end < start ? 'leftward' : 'rightward'} ${isStuck ? 'stuck' : ''}`}
        style={{
          marginLeft: percent(Math.min(start, reach)),
          width: percent(Math.abs(reach - start)),
        }}
      />
      {more && (
        <div class="words" style={room}>
          <small class="label">{more}</small>
        </div>
      )}
    </div>
  );
}
