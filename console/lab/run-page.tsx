import { useEffect } from 'preact/hooks';
import {
  formatQuery,
  parseQuery,
  type Catalog,
  type Run,
  type RunQuery,
} from '../../src/verify/lab/run.ts';
import { Button, Segmented } from '../ui/controls.tsx';
import { Empty, Loading, Notice } from '../ui/surfaces.tsx';
import { Explained } from './glossary.tsx';
import { Moves, SafeguardChoice } from './moves.tsx';
import { go, linkTo, type Place } from './place.ts';
import { exported, useRun } from './source.ts';
import { Viewer } from './viewer.tsx';

const isSameKind = (one: RunQuery, other: RunQuery) =>
  one.lesson === other.lesson && one.seed === other.seed && !one.play === !other.play;

export function RunPage({ place, catalog }: { place: Place; catalog: Catalog | undefined }) {
  const { value: run, key, error, isLoading } = useRun(formatQuery(place.query));
  const query = parseQuery(new URLSearchParams(key));
  useEffect(() => void (document.title = `${run?.title ?? 'Run'} · Keelson lab`), [run]);
  // A game stays in view after a move that was refused, and any run while its variant loads.
  if (!run || !isSameKind(query, place.query) || (error && !query.play)) {
    return (
      <main>
        {error ? (
          <Empty title="That run cannot be shown" icon="warning">
            {error}
          </Empty>
        ) : (
          <Loading />
        )}
      </main>
    );
  }
  const lessons = catalog?.lessons ?? [];
  const index = lessons.findIndex(({ name }) => name === query.lesson);
  return (
    <main class="run" aria-busy={isLoading}>
      <div class="heading">
        <div>
          <h1>
            {index >= 0 && <span class="muted">{index + 1}. </span>}
            {run.title}
          </h1>
          <p class="muted">
            <Explained text={run.summary} />
          </p>
        </div>
        {run.safeguard && <SafeguardSwitch safeguard={run.safeguard} query={query} />}
        {run.table && catalog && <SafeguardChoice catalog={catalog} query={query} />}
      </div>
      {run.table && !exported && <Moves table={run.table} query={query} isBusy={isLoading} />}
      {error && <Notice tone="bad">{error}</Notice>}
      <Viewer
        key={query.lesson ?? query.seed}
        run={run}
        query={query}
        step={isLoading || error ? undefined : place.step}
        ending={
          run.safeguard && (
            <Ending run={run} query={query} next={index < 0 ? undefined : lessons[index + 1]} />
          )
        }
      />
    </main>
  );
}

function SafeguardSwitch(props: { safeguard: NonNullable<Run['safeguard']>; query: RunQuery }) {
  const { safeguard, query } = props;
  const isOff = query.safeguard === 'off';
  return (
    <div class={`safeguard ${isOff ? 'bad' : 'good'}`}>
      <div>
        <strong>
          Safeguard: <Explained text={safeguard.name} />
        </strong>
        <p class="small muted">
          {isOff ? '' : 'If off: '}
          {safeguard.without}
        </p>
      </div>
      <Segmented
        label="Safeguard"
        value={isOff ? 'off' : 'on'}
        choices={[
          { value: 'on', label: 'On' },
          { value: 'off', label: 'Off' },
        ]}
        onChange={(value) => go({ ...query, safeguard: value === 'off' ? value : undefined })}
      />
    </div>
  );
}

function Ending(props: {
  run: Run;
  query: RunQuery;
  next: Catalog['lessons'][number] | undefined;
}) {
  const { query, next } = props;
  if (query.safeguard !== 'off') {
    return (
      <Button kind="primary" onClick={() => go({ ...query, safeguard: 'off' })}>
        Now run it without the safeguard
      </Button>
    );
  }
  return next ? (
    <a class="button primary" href={linkTo({ lesson: next.name })}>
      Next: {next.title}
    </a>
  ) : null;
}
