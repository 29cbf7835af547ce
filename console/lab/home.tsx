import { useEffect } from 'preact/hooks';
import type { Catalog } from '../../src/verify/lab/run.ts';
import { Button, Field } from '../ui/controls.tsx';
import { Badge, Card, Loading, Notice } from '../ui/surfaces.tsx';
import { go, linkTo } from './place.ts';
import type { Loaded } from './source.ts';

export function Home({ catalog: { value, error } }: { catalog: Loaded<Catalog | undefined> }) {
  useEffect(() => void (document.title = 'Keelson lab'), []);
  return (
    <main class="home stack">
      <div>
        <h1>How exactly-once works, and how it breaks</h1>
        <p class="muted">
          Each lesson runs Keelson’s own nodes and client on a simulated network. Step through it,
          then switch off one safeguard and see what the checkers find.
          <br /> The safeguards in <Badge>grey</Badge> are up to the application.
        </p>
      </div>
      {error && <Notice tone="bad">{error}</Notice>}
      {value ? <Choices catalog={value} /> : !error && <Loading />}
    </main>
  );
}

function Choices({ catalog }: { catalog: Catalog }) {
  return (
    <>
      <ol class="lessons">
        {catalog.lessons.map(({ name, title, summary, safeguard }, index) => (
          <li>
            <a class="card" href={linkTo({ lesson: name })}>
              <span class="number">{index + 1}</span>
              <span class="row">
                <h2>{title}</h2>
                <span class="push">
                  <Badge
                    tone={safeguard.owner === 'broker' ? 'accent' : 'neutral'}
                    title={`A safeguard of the ${safeguard.owner}`}
                  >
                    {safeguard.name}
                  </Badge>
                </span>
              </span>
              <span class="muted">{summary}</span>
            </a>
          </li>
        ))}
      </ol>
      <div class="columns">
        <Card title="Free play">
          <div class="stack">
            <p class="muted">
              Send, commit, crash, split the network and hold up messages, by hand.
            </p>
            <div>
              <a class="button primary" href={linkTo({ play: '[]' })}>
                Start playing
              </a>
            </div>
          </div>
        </Card>
        <Card title="A simulated run under random faults">
          <SeedForm catalog={catalog} />
        </Card>
      </div>
    </>
  );
}

function SeedForm({ catalog }: { catalog: Catalog }) {
  return (
    <form
      class="seed-form"
      onSubmit={(event) => {
        event.preventDefault();
        go(Object.fromEntries(new FormData(event.currentTarget)));
      }}
    >
      <Field label="Seed">
        <input name="seed" type="number" min={0} defaultValue="1" required />
      </Field>
      <Field label="Workload">
        <select name="workload">
          <option value="">default</option>
          {catalog.workloads.map((name) => (
            <option>{name}</option>
          ))}
        </select>
      </Field>
      <Field label="Planted bug">
        <select name="bug">
          <option value="">none</option>
          {catalog.bugs.map((name) => (
            <option>{name}</option>
          ))}
        </select>
      </Field>
      <Button type="submit">Open</Button>
    </form>
  );
}
