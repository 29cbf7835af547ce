import { existsSync, readdirSync, readFileSync } from 'node:fs';
import test from 'ava';
import { withGeneratedSections } from '../scripts/reference/sections.ts';
import { buildProgram, withDescendants } from '../src/cli/program.ts';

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

const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replaceAll(/[^\w -]/g, '')
    .replaceAll(' ', '-');

test('every link to a heading leads to one', (t) => {
  for (const page of pages) {
    for (const [, path, anchor] of read(page).matchAll(/\]\(([\w./-]*)#([^)]+)\)/g)) {
      const headings = read(new URL(path, new URL(page, root))).matchAll(/^#+ (.*)/gm);
      const anchors = Array.from(headings, ([, heading]) => anchorOf(heading));
      t.true(anchors.includes(anchor), `${page} links to ${path}#${anchor}`);
    }
  }
});

test('every flag that a page gives to a command is one of its own', async (t) => {
  const program = await buildProgram(() => true);
  for (const page of pages) {
    for (const [, line] of read(page).matchAll(/(?:^|`|npx )keelson ([a-z][^`|#'"\n]*)/gm)) {
      let command = program;
      for (const word of line.split(' ')) {
        command = command.commands.find((each) => each.name() === word) ?? command;
      }
      t.not(command, program, `${page} has no such command: ${line}`);
      const flags = withDescendants(command).flatMap(({ options }) =>
        options.map(({ long }) => long),
      );
      for (const [flag] of line.matchAll(/--[a-z-]+/g)) {
        t.true(flag === '--help' || flags.includes(flag), `${page}: ${flag} in ${line}`);
      }
    }
  }
});
