/** The controls of free play. */
import { useState } from 'preact/hooks';
import {
  PLAYERS,
  TOPICS,
  type Catalog,
  type Move,
  type RunQuery,
  type Table,
} from '../../src/verify/lab/run.ts';
import { Button, Field, Segmented } from '../ui/controls.tsx';
import { go } from './place.ts';

const NODES = ['1', '2', '3'] as const;
const ACKS = { all: 'acks=all', leader: 'acks=1', none: 'acks=0' };

export function SafeguardChoice({ catalog, query }: { catalog: Catalog; query: RunQuery }) {
  return (
    <Field label="Switch off a safeguard">
      <select
        value={query.without ?? ''}
        onChange={(event) => go({ ...query, without: event.currentTarget.value })}
      >
        <option value="">None: all are on</option>
        {catalog.lessons
          .filter(({ safeguard }) => safeguard.owner === 'broker')
          .map(({ name, safeguard }) => (
            <option value={name}>{safeguard.name}</option>
          ))}
      </select>
    </Field>
  );
}

function Choice(props: {
  label: string;
  value: string;
  options: Record<string, string>;
  onChange: (value: string) => void;
}) {
  return (
    <select
      aria-label={props.label}
      value={props.value}
      onChange={(event) => props.onChange(event.currentTarget.value)}
    >
      {Object.entries(props.options).map(([value, text]) => (
        <option value={value}>{text}</option>
      ))}
    </select>
  );
}

export function Moves({
  table,
  query,
  isBusy,
}: {
  table: Table;
  query: RunQuery;
  isBusy: boolean;
}) {
  const [who, setWho] = useState<(typeof PLAYERS)[number]>(PLAYERS[0]);
  const [node, setNode] = useState<(typeof NODES)[number]>(NODES[0]);
  const [topic, setTopic] = useState<string>(TOPICS[0]);
  const [acks, setAcks] = useState('all');
  const [typed, setTyped] = useState('');
  const moves = JSON.parse(query.play!) as Move[];
  const value = typed || `record-${moves.filter(([verb]) => verb === 'send').length + 1}`;
  const { hasStarted, isInTransaction, isFrozen } = table.players[who];
  const isDown = table.down.includes(Number(node));

  const play = (all: readonly Move[]) => isBusy || go({ ...query, play: JSON.stringify(all) });
  const button = (label: string, move: Move, isPossible = true) => (
    <Button disabled={!isPossible || table.isOver} onClick={() => play([...moves, move])}>
      {label}
    </Button>
  );
  const act = (label: string, move: Move, isPossible = true) =>
    button(label, move, isPossible && !isFrozen);

  return (
    <section class="card moves" aria-label="Moves">
      <div class="row">
        <Segmented
          label="Client"
          value={who}
          choices={PLAYERS.map((name) => ({ value: name, label: name }))}
          onChange={setWho}
        />
        <form
          class="row"
          onSubmit={(event) => {
            event.preventDefault();
            play([...moves, ['send', who, topic, value, isInTransaction ? 'all' : acks]]);
            setTyped('');
          }}
        >
          <Choice
            label="Topic"
            value={topic}
            options={Object.fromEntries(TOPICS.map((name) => [name, name]))}
            onChange={setTopic}
          />
          <input
            aria-label="Value"
            maxLength={40}
            placeholder={value}
            value={typed}
            onInput={(event) => setTyped(event.currentTarget.value)}
          />
          <Choice
            label="Acks"
            value={isInTransaction ? 'all' : acks}
            options={isInTransaction ? { all: ACKS.all } : ACKS}
            onChange={setAcks}
          />
          <Button kind="primary" type="submit" disabled={isFrozen || table.isOver}>
            Send
          </Button>
        </form>
        <div class="row">
          {act('Read committed', ['read', who, topic, 'read_committed'])}
          {act('Read uncommitted', ['read', who, topic, 'read_uncommitted'])}
        </div>
        <div class="row">
          {act('Start as TID “job”', ['start', who, 'job'], !isInTransaction)}
          {act('Begin', ['begin', who], hasStarted && !isInTransaction)}
          {act('Commit', ['commit', who], isInTransaction)}
          {act('Abort', ['abort', who], isInTransaction)}
        </div>
        {isFrozen ? button('Wake', ['wake', who]) : button('Freeze', ['freeze', who])}
      </div>
      <div class="row">
        <div class="row">
          <Segmented
            label="Node"
            value={node}
            choices={NODES.map((id) => ({ value: id, label: `node ${id}` }))}
            onChange={setNode}
          />
          {button(isDown ? 'Restart' : 'Crash', [isDown ? 'restart' : 'crash', Number(node)])}
          {button('Cut off', ['isolate', Number(node)])}
          {button('Heal', ['heal'], table.isSplit)}
        </div>
        <div class="row">
          {button(`Delay ${who}’s next request`, ['hold-request', who])}
          {button(`Delay the next reply to ${who}`, ['hold-reply', who])}
          {button('Release', ['release'], table.isHolding)}
        </div>
        <div class="row">
          {button('Wait 3 s', ['wait'])}
          {button('Audit', ['audit'])}
        </div>
        <div class="row push">
          <Button
            kind="quiet"
            disabled={moves.length === 0}
            onClick={() => play(moves.slice(0, -1))}
          >
            Undo
          </Button>
          <Button kind="quiet" disabled={moves.length === 0} onClick={() => play([])}>
            Start over
          </Button>
        </div>
      </div>
    </section>
  );
}
