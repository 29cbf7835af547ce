/** Times the linearizability search beside Porcupine's, and the log's checks at two lengths. */
import { tmpdir } from 'node:os';
import { program } from 'commander';
import { describeMachine } from '../report.ts';
import { measureLongHistories } from './long-histories.ts';
import { measureRegisters } from './registers.ts';

const { scale } = program
  .name('npm run bench:checkers --')
  .option(
    '--scale <factor>',
    'multiplies the number of histories, and the length of the long ones',
    Number,
    1,
  )
  .parse()
  .opts<{ scale: number }>();

console.log(await describeMachine(tmpdir(), false));
for (const measure of [measureRegisters, measureLongHistories]) {
  console.log();
  for await (const cells of measure(scale)) console.log(`| ${cells.join(' | ')} |`);
}
