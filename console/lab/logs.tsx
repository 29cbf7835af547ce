import { useState } from 'preact/hooks';
import { OFFSETS_TOPIC, TRANSACTIONS_TOPIC } from '../../src/model/internal-topics.ts';
import type { Run } from '../../src/verify/lab/run.ts';
import {
  cellsOf,
  leaderAmong,
  offsetsIn,
  visibleIn,
  type ActorAt,
  type Cell,
} from '../../src/verify/lab/trace/moment.ts';
import { labelOf, METADATA_LOG, type Layer, type Trace } from '../../src/verify/lab/trace/trace.ts';
import { Button } from '../ui/controls.tsx';
import { Explained } from './glossary.tsx';
import './logs.css';
import { TransactionLog } from './transaction-log.tsx';

type Actors = readonly (ActorAt | undefined)[];

interface Props {
  readonly run: Run;
  readonly now: Actors;
  /** At the step before, to show what is new. */
  readonly before: Actors;
  readonly layers: readonly Layer[];
}

export interface Replica extends ActorAt {
  readonly cells: readonly Cell[];
  /** The cells from here on are new in this step. */
  readonly newOffset: number;
}

type Groups = ReturnType<typeof offsetsIn>;

const MAX_COLUMNS = 5;
const MAX_LISTED = 5;

export function Logs({ run: { trace }, now, before, layers }: Props) {
  const live = new Set(now.flatMap((actor) => (actor?.state.endsWith('.live') ? actor.lane : [])));
  const logs = new Map<string, Replica[]>();
  for (const [index, actor] of now.entries()) {
    // One that does not run on a live node has been deleted, or moved away.
    if (actor?.tip === undefined || (actor.state === '' && live.has(actor.lane))) continue;
    const replica = {
      ...actor,
      cells: cellsOf(trace, actor),
      newOffset: before[index]?.endOffset ?? 0,
    };
    logs.set(actor.subject, [...(logs.get(actor.subject) ?? []), replica]);
  }
  const inUse = [...logs].filter(([name, replicas]) => {
    if (name === METADATA_LOG) return layers.includes('quorum');
    if (name.startsWith(OFFSETS_TOPIC) && !layers.includes('routine')) return false;
    return !name.startsWith('__') || replicas.some(({ cells }) => cells.length > 0);
  });
  const offsetCells = [...logs].flatMap(([name, replicas]) =>
    name.startsWith(OFFSETS_TOPIC) ? (leaderAmong(replicas) ?? replicas[0]!).cells : [],
  );
  return (
    <>
      {inUse
        .sort(([left], [right]) => rankOf(left, trace) - rankOf(right, trace))
        .map(([name, replicas]) => {
          replicas.sort((left, right) => left.lane.localeCompare(right.lane));
          if (name.startsWith(TRANSACTIONS_TOPIC))
            return <TransactionLog key={name} name={name} replicas={replicas} />;
          return (
            <Log key={name} name={name} replicas={replicas} groups={offsetsIn(offsetCells, name)} />
          );
        })}
      <p class="legend small muted">
        <span>
          <i class="watermark" /> <Explained text="high watermark" />
        </span>
        <span>
          <i class="stable" /> <Explained text="last stable offset" />
        </span>
        <span class="cell open">open</span>
        <span class="cell aborted">aborted</span>
        <span class="cell pending">above HW</span>
        <span>
          e0: <Explained text="leader epoch" /> 0
        </span>
      </p>
    </>
  );
}

/** The log that an anomaly names comes first, and the internal ones last. */
function rankOf(name: string, { findings }: Trace): number {
  const [topic = '', partition] = name.split('/');
  if (name === METADATA_LOG) return findings[0]?.kind.startsWith('metadata') === false ? 5 : 0;
  // A workload's history puts the start of the topic's id after its name.
  const words = findings[0]?.explanation.split(/[ ,]/) ?? [];
  const isNamed = words.some(
    (word) => word.startsWith(`${topic}.`) && word.replace(/\.$/, '').endsWith(`/${partition}`),
  );
  if (isNamed) return 1;
  return topic === OFFSETS_TOPIC ? 4 : topic === TRANSACTIONS_TOPIC ? 3 : 2;
}

function roleOf({ state, isInSync, lane }: Replica, leader: Replica | undefined): string {
  if (state === '') return 'down';
  const role = state.split('.')[0]!;
  if (role === 'leader' && lane !== leader?.lane) return 'old leader';
  return role === 'follower' && isInSync === false ? 'not in ISR' : role;
}

function Log({
  name,
  replicas,
  groups,
}: {
  name: string;
  replicas: readonly Replica[];
  groups: Groups;
}) {
  // Unless the student has turned the page, it follows the end of the leader's log.
  const [chosen, setFirst] = useState<number>();
  const leader = leaderAmong(replicas);
  const endOffset = Math.max(...replicas.map((one) => one.endOffset!));
  const count = Math.min(MAX_COLUMNS, Math.max(3, endOffset));
  const usual = Math.max(0, Math.min(endOffset, (leader?.endOffset ?? Infinity) + 1) - count);
  const first = Math.max(0, Math.min(chosen ?? usual, endOffset - count));
  const turn = (to: number) =>
    setFirst(first !== usual && (first - usual) * (to - usual) <= 0 ? undefined : to);
  const offsets = Array.from({ length: count }, (_, at) => first + at);
  const isTopic = name !== METADATA_LOG && !name.startsWith('__');
  return (
    <section class="card log" aria-label={name}>
      <div class="row">
        <h2>
          <Explained text={name === METADATA_LOG ? 'The metadata log' : name} />
        </h2>
        <span class="push small muted">
          {leader ? <Explained text={`leader epoch ${leader.leaderEpoch}`} isQuiet /> : 'no leader'}
        </span>
        {endOffset > count && (
          <span>
            <Button
              kind="quiet"
              icon="left"
              label="Earlier offsets"
              disabled={first === 0}
              onClick={() => turn(Math.max(0, first - count + 1))}
            />
            <Button
              kind="quiet"
              icon="right"
              label="Later offsets"
              disabled={first + count >= endOffset}
              onClick={() => turn(first + count - 1)}
            />
          </span>
        )}
      </div>
      <table>
        <thead>
          <tr>
            <th scope="col">offset</th>
            {offsets.map((offset) => (
              <th scope="col">{offset}</th>
            ))}
            <th scope="col" class="figure" title="High watermark">
              HW
            </th>
            {name !== METADATA_LOG && (
              <th scope="col" class="figure" title="Last stable offset">
                LSO
              </th>
            )}
          </tr>
        </thead>
        <tbody>
          {replicas.map((replica) => (
            <tr class={replica.state === '' ? 'down' : ''}>
              <th scope="row">
                {labelOf(replica.lane)}
                <small class={replica === leader ? 'leads' : ''}>{roleOf(replica, leader)}</small>
              </th>
              {offsets.map((offset) => (
                <Slot
                  replica={replica}
                  leader={leader}
                  offset={offset}
                  isFirst={offset === offsets[0]}
                />
              ))}
              <td class="figure watermark">{replica.highWatermark}</td>
              {name !== METADATA_LOG && <td class="figure stable">{replica.lastStableOffset}</td>}
            </tr>
          ))}
        </tbody>
      </table>
      {isTopic && <Readers leader={leader} groups={groups} />}
    </section>
  );
}

function Slot(props: {
  replica: Replica;
  leader: Replica | undefined;
  offset: number;
  isFirst: boolean;
}) {
  const { replica, leader, offset, isFirst } = props;
  const [cell, leaders] = [replica, leader].map((each) =>
    each?.cells.findLast((one) => one.offset === offset),
  );
  const differs =
    cell &&
    leaders &&
    (cell.text !== leaders.text || cell.batch.leaderEpoch !== leaders.batch.leaderEpoch);
  const line = (kind: string, at: number | undefined) =>
    (at === offset + 1 || (isFirst && at === offset)) && (
      <i class={`${kind} ${at === offset ? 'before' : ''}`} />
    );
  return (
    <td>
      {cell && (
        <span
          class={`cell ${cell.standing} ${offset >= replica.highWatermark! ? 'pending' : ''} ${offset >= replica.newOffset ? 'new' : ''} ${differs ? 'differs' : ''}`}
          title={describe(cell) + (differs ? '\nthe leader has another record here' : '')}
        >
          <span>{cell.text}</span>
          <small>e{cell.batch.leaderEpoch}</small>
        </span>
      )}
      {line('watermark', replica.highWatermark)}
      {line('stable', replica.lastStableOffset)}
    </td>
  );
}

function describe({
  text,
  offset,
  standing,
  batch: { leaderEpoch, producer, sequence },
}: Cell): string {
  return [
    text,
    `offset ${offset}, leader epoch ${leaderEpoch}`,
    producer &&
      `PID ${producer.id}, epoch ${producer.epoch}${sequence === undefined ? '' : `, sequence ${sequence}`}`,
    standing !== 'plain' && standing !== 'marker' && `its transaction is ${standing}`,
  ]
    .filter(Boolean)
    .join('\n');
}

function Readers({ leader, groups }: { leader: Replica | undefined; groups: Groups }) {
  const visible = leader && visibleIn(leader.cells, leader);
  const listed = (cells: readonly Cell[] | undefined) => {
    if (!cells?.length)
      return <span class="muted">{cells ? 'nothing' : 'waits for a leader'}</span>;
    const more = cells.length - MAX_LISTED;
    return (
      (more > 0 ? `${more} more, ` : '') +
      cells
        .slice(-MAX_LISTED)
        .map(({ text }) => text)
        .join(', ')
    );
  };
  return (
    <dl class="readers small">
      <dt>
        <Explained text="read_committed" isQuiet /> sees
      </dt>
      <dd>{listed(visible?.committed)}</dd>
      <dt>
        <Explained text="read_uncommitted" isQuiet /> sees
      </dt>
      <dd>{listed(visible?.uncommitted)}</dd>
      {Array.from(groups, ([group, { committed, pending }]) => (
        <>
          <dt>
            <Explained text="committed offset" isQuiet /> of {group}
          </dt>
          <dd>
            {committed ?? 'none'}
            {pending !== undefined && `, or ${pending} if its transaction commits`}
          </dd>
        </>
      ))}
    </dl>
  );
}
