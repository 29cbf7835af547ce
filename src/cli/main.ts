import { reportFailure } from './failure.ts';
import { run } from './program.ts';

const words = process.argv.slice(2);

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') reportFailure(error, words.includes('--json'));
});
process.stderr.on('error', () => {});

await run(words);
