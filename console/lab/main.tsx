import { render } from 'preact';
import { useState } from 'preact/hooks';
import { formatQuery } from '../../src/verify/lab/run.ts';
import { Button } from '../ui/controls.tsx';
import { Brand, Icon } from '../ui/icon.tsx';
import '../ui/look.css';
import { ThemeSwitch } from '../ui/theme.tsx';
import { Glossary } from './glossary.tsx';
import { Home } from './home.tsx';
import './lab.css';
import { usePlace } from './place.ts';
import { RunPage } from './run-page.tsx';
import { exported, useCatalog } from './source.ts';

function App() {
  const place = usePlace();
  const catalog = useCatalog();
  const [isGlossaryOpen, setGlossaryOpen] = useState(false);
  const query = formatQuery(place.query);
  return (
    <>
      <header class="top row">
        <a href={exported ? `#${Object.keys(exported)[0]}` : '#'}>
          <Brand product="lab" />
        </a>
        {query && !exported && <a href="#">All lessons</a>}
        <div class="row push">
          <Button kind="quiet" icon="info" onClick={() => setGlossaryOpen(true)}>
            Glossary
          </Button>
          {query && !exported && (
            <a class="button quiet" href={`export?${query}`} download="keelson-lab.html">
              <Icon name="download" />
              Export
            </a>
          )}
          <ThemeSwitch />
        </div>
      </header>
      {query ? <RunPage place={place} catalog={catalog.value} /> : <Home catalog={catalog} />}
      {isGlossaryOpen && <Glossary onClose={() => setGlossaryOpen(false)} />}
    </>
  );
}

if (exported && location.hash.length <= 1) location.replace(`#${Object.keys(exported)[0]}`);
render(<App />, document.getElementById('lab')!);
