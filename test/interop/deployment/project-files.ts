import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { packageRoot } from '../peers/installation.ts';

export const pathOf = (file) => join(packageRoot, file);

export const textOf = (file) => readFileSync(pathOf(file), 'utf8');

export const yamlOf = (file) =>
  parseAllDocuments(textOf(file), { merge: true }).map((each) => each.toJS());

/** The shell blocks under a heading of a page. */
export function commandsOf(page, heading) {
  const section = textOf(page).split(`\n## ${heading}\n`)[1].split('\n## ')[0];
  return Array.from(section.matchAll(/```sh\n([^]*?)```/g), ([, block]) => block);
}

/** A script in which `keelson` is this checkout's command. */
export const shell = (script, cwd, env?) => ({
  program: 'sh',
  args: [
    '-ec',
    `keelson() { "${process.execPath}" "${pathOf('dist/src/cli/keelson.cjs')}" "$@"; }\n${script}`,
  ],
  cwd,
  env,
});
