// Rewrites the generated sections of docs/. A test fails while they are out of date.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { withGeneratedSections } from './reference/sections.ts';

for (const path of readdirSync('docs').map((name) => `docs/${name}`)) {
  writeFileSync(path, withGeneratedSections(readFileSync(path, 'utf8')));
}
