import { existsSync, readdirSync, readFileSync } from 'node:fs';
import test from 'ava';
import { withGeneratedSections } from '../scripts/reference/sections.ts';

const root = import.meta.resolve('keelson/package.json');
const names = readdirSync(new URL('docs', root)).filter((name) => name.endsWith('.md'));
const docs = names.map((name) => `docs/${name}`);
const pages = ['README.md', 'CONTRIBUTING.md', ...docs];
const read = (page) => readFileSync(new URL(page, root), 'utf8');

test('the generated sections are current (npm run docs rewrites them)', (t) => {
  for (const page of pages) t.is(read(page), withGeneratedSections(read(page)), page);
});

test('every link to a file leads to one', (t) => {
  for (const page of pages) {
    for (const [, path] of read(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)) {
      t.true(existsSync(new URL(path, new URL(page, root))), `${page} links to ${path}`);
    }
  }
});

test('the README lists every page', (t) => {
  for (const page of docs) t.true(read('README.md').includes(`(${page})`), page);
});
