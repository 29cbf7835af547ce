import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../test/interop/peers/installation.ts';

/** Puts a run's output in a page of docs/, after `<!-- measured: name -->` and up to `<!-- end -->`. */
export function writeMeasured(page: string, name: string, machine: string, output: string): void {
  const path = join(packageRoot, 'docs', page);
  const section = new RegExp(`(?<=<!-- measured: ${name} -->\n)[^]*?(?=<!-- end -->)`);
  const text = readFileSync(path, 'utf8');
  if (!section.test(text)) throw new Error(`docs/${page} has no measured section "${name}".`);
  const block = ['```text', machine, '', output, '```', ''].join('\n');
  writeFileSync(
    path,
    text.replace(section, () => block),
  );
}
