import { writeFile } from 'node:fs/promises';
import type { Command } from 'commander';
import type { GivenSeed } from '../../verify/lab/seed-run.ts';
import { command, type OutputFlags } from '../declare.ts';
import { wholeNumber } from '../flag-values.ts';
import type { ViewFlags } from '../lab/view.ts';
import { examples, print, table } from '../output.ts';
import { withWorkloadFlags } from '../verify/run-flags.ts';
import type { SimFlags } from '../verify/sim-flags.ts';
import { withSeedFlags } from './verify-sim.ts';

const EXPORT = ['--export <file>', 'write it as one HTML file, in place of showing it'] as const;

interface LessonFlags extends OutputFlags {
  readonly withoutSafeguard?: boolean;
  readonly export?: string;
}

const serving = (declared: Command) =>
  declared
    .option(
      '--port <n>',
      'the port on 127.0.0.1 (default: any that is free)',
      wholeNumber(0, 65_535),
    )
    .option('--no-open', 'only print the address, and start no browser');

async function courseOf(files: string[], given?: GivenSeed) {
  const { Course } = await import('../../verify/lab/course.ts');
  return new Course(files, given);
}

async function save(flags: OutputFlags, file: string, html: string): Promise<void> {
  await writeFile(file, html);
  print(flags, { file }, () => `Wrote ${file}.`);
}

export function addLabCommands(program: Command, summary: string): void {
  const lab = program
    .command('lab')
    .description(summary)
    .addHelpText('after', examples('keelson lab', 'keelson lab run zombie --without-safeguard'));

  serving(
    lab
      .command('open [lesson-files...]', { isDefault: true })
      .description('Open the lab in the browser. This is the default.')
      .option('--json', 'print JSON')
      .addHelpText('after', examples('keelson lab', 'keelson lab my-lesson.js --port 7070')),
  ).action(async (files: string[], flags: ViewFlags) => {
    const { view } = await import('../lab/view.ts');
    await view(await courseOf(files), flags);
  });

  command(lab, 'list [lesson-files...]', 'List the lessons.', ['keelson lab list']).action(
    async (files: string[], flags: OutputFlags) => {
      const { lessons } = await (await courseOf(files)).catalog();
      const rows = lessons.map(({ name, title, safeguard }, at) => [
        at + 1,
        name,
        title,
        safeguard.name,
      ]);
      print(flags, { lessons }, () => table(['#', 'NAME', 'TITLE', 'SAFEGUARD'], rows));
    },
  );

  command(lab, 'run <name-or-file>', 'Run a lesson, and tell its story.', [
    'keelson lab run lost-acknowledgement',
    'keelson lab run zombie --without-safeguard --json',
    'keelson lab run ./my-lesson.js --export my-lesson.html',
  ])
    .option('--without-safeguard', 'switch off the lesson’s safeguard')
    .option(...EXPORT)
    .action(async (which: string, flags: LessonFlags) => {
      const isFile = /[./\\]/.test(which);
      const course = await courseOf(isFile ? [which] : []);
      const lesson = isFile ? (await course.lessons()).at(-1)! : await course.lesson(which);
      if (flags.export === undefined) return (await import('../lab/tell.ts')).tell(lesson, flags);
      const query = { lesson: lesson.name, safeguard: flags.withoutSafeguard ? 'off' : undefined };
      await save(flags, flags.export, await course.export(query));
    });

  const seedCommand = command(lab, 'seed', 'Open a seed of "keelson verify sim" at its anomaly.', [
    'keelson lab seed 42 --workload transactions',
    'keelson lab seed 1 --plant retry-as-new --export seed-1.html',
  ]);
  serving(withSeedFlags(withWorkloadFlags(seedCommand)))
    .argument('<seed>', 'its number', wholeNumber(0, Number.MAX_SAFE_INTEGER))
    .option(...EXPORT)
    .action(async (seed: number, flags: SimFlags & ViewFlags & { export?: string }) => {
      const { recipeOf } = await import('../verify/sim-flags.ts');
      const { checked, queryOf } = await import('../../verify/lab/seed-run.ts');
      const given = checked({ seed, recipe: recipeOf(flags) });
      const course = await courseOf([], given);
      if (flags.export !== undefined)
        return save(flags, flags.export, await course.export(queryOf(given)));
      const { view } = await import('../lab/view.ts');
      await view(course, flags, queryOf(given));
    });
}
