import { KeelsonError } from '../../model/errors.ts';
import { quote } from '../../model/ids.ts';
import { parseMoves, playFreely } from './free-play.ts';
import { loadLesson } from './lesson-file.ts';
import type { Lesson } from './lesson.ts';
import { lessons as builtIn } from './lessons.ts';
import { pageOf } from './page.ts';
import { runLesson, type Performance } from './perform.ts';
import { formatQuery, type Catalog, type Run, type RunQuery } from './run.ts';
import { runSeed, seedChoices, type GivenSeed } from './seed-run.ts';

const refuse = (message: string) => new KeelsonError('INVALID_REQUEST', message);

function runOf(lesson: Lesson, { trace }: Performance): Run {
  const { title, summary, safeguard, anomalies, show = [] } = lesson;
  const { name, without } = safeguard;
  return { title, summary, safeguard: { name, without }, about: anomalies, show, trace };
}

/** All that a student can open: the built-in lessons, a teacher's files, free play, and seeds. */
export class Course {
  readonly #files: readonly string[];
  readonly #given: GivenSeed | undefined;

  constructor(files: readonly string[] = [], given?: GivenSeed) {
    this.#files = files;
    this.#given = given;
  }

  /** A teacher's files are looked at each time, so an edit shows at the next reload. */
  async lessons(): Promise<Lesson[]> {
    const all = [...builtIn];
    for (const file of this.#files) {
      const lesson = await loadLesson(file);
      if (all.some(({ name }) => name === lesson.name))
        throw refuse(`Cannot load ${file}: there is a lesson named ${lesson.name} already.`);
      all.push(lesson);
    }
    return all;
  }

  /** By its name, or its number in the list. */
  async lesson(name: string): Promise<Lesson> {
    const all = await this.lessons();
    const found = all.find((one) => one.name === name) ?? all.find((_, at) => `${at + 1}` === name);
    if (found) return found;
    const names = all.map((one) => one.name).join(', ');
    throw refuse(`There is no lesson ${quote(name)}. Choose from ${names}.`);
  }

  async catalog(): Promise<Catalog> {
    const lessons = (await this.lessons()).map(({ name, title, summary, safeguard, anomalies }) => {
      const { off, ...words } = safeguard;
      const owner = off ? ('broker' as const) : ('application' as const);
      return { name, title, summary, safeguard: { ...words, owner }, anomalies };
    });
    return { lessons, ...seedChoices };
  }

  async run(query: RunQuery): Promise<Run> {
    if (query.lesson) {
      const lesson = await this.lesson(query.lesson);
      const withoutSafeguard = query.safeguard === 'off';
      return runOf(lesson, await runLesson(lesson, { withoutSafeguard }));
    }
    if (query.play) return this.#play(query.play, query.without);
    if (query.seed) return runSeed(query, this.#given);
    throw refuse('This link names no lesson, game or seed.');
  }

  /** One HTML file that opens at this run. A lesson's holds it both with and without its safeguard. */
  async export(query: RunQuery): Promise<string> {
    const other = { ...query, safeguard: query.safeguard === 'off' ? undefined : 'off' };
    const runs: Record<string, Run> = {};
    for (const each of query.lesson ? [query, other] : [query]) {
      runs[formatQuery(each)] = await this.run(each);
    }
    return pageOf(runs);
  }

  async #play(json: string, without: string | undefined): Promise<Run> {
    const safeguard = without ? (await this.lesson(without)).safeguard : undefined;
    const { trace, table } = await playFreely(parseMoves(json), safeguard?.off);
    const summary = safeguard?.off
      ? `One safeguard is off. ${safeguard.without}`
      : 'Every safeguard of the broker is on. Try to make it lose or repeat a record.';
    return { title: 'Free play', summary, about: [], show: ['replication'], trace, table };
  }
}
