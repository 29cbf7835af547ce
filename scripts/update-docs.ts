// Rewrites the generated sections of docs/. A test fails while they are out of date.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { withGeneratedSections } from './reference/sections.ts';

const pages = readdirSync('docs').filter((name) => name.endsWith('.md'));
for (const path of pages.map((name) => `docs/${name}`)) {
  writeFileSync(path, withGeneratedSections(readFileSync(path, 'utf8')));
}
