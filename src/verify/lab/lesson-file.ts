import { spawnSync } from 'node:child_process';
import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { KeelsonError } from '../../model/errors.ts';
import { defineLesson, type Lesson } from './lesson.ts';
import { mistakeIn } from './mistakes.ts';

/** A teacher's lesson: the default export of a JavaScript module. An edited file is loaded anew. */
export async function loadLesson(file: string): Promise<Lesson> {
  const path = resolve(file);
  const found = await stat(path).catch(() => undefined);
  if (!found?.isFile())
    throw new KeelsonError('INVALID_REQUEST', `There is no lesson file ${path}.`);
  try {
    const loaded = (await import(`${pathToFileURL(path).href}?${found.mtimeMs}`)) as {
      default?: Lesson;
    };
    if (loaded.default === undefined) throw new Error('It needs a default export: the lesson.');
    return defineLesson(loaded.default);
  } catch (error) {
    throw mistakeIn(
      `Cannot load ${path}${error instanceof SyntaxError ? lineOfFlaw(path) : ''}`,
      error,
    );
  }
}

/** Node tells where a module's syntax is wrong only on standard error. */
function lineOfFlaw(path: string): string {
  const { stderr } = spawnSync(process.execPath, ['--check', path], { encoding: 'utf8' });
  return /:\d+$/m.exec(stderr)?.[0] ?? '';
}
