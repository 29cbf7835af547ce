import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { InvalidArgumentError, Option, program } from 'commander';
import { keyValues, wholeNumber } from '../src/cli/flag-values.ts';
import { counted, print, table } from '../src/cli/output.ts';
import { packageRoot } from '../test/interop/peers/installation.ts';
import { describeMachine, summariseRow, tabulate } from './report.ts';
import { groupRows } from './rows/groups.ts';
import { javaProducerRows } from './rows/java-producer.ts';
import { lifecycleRows } from './rows/lifecycle.ts';
import { preEncodedRows, tlsRows } from './rows/pre-encoded.ts';
import { readingRows } from './rows/reading.ts';
import type { Row } from './rows/row.ts';
import { textFileRow } from './rows/text-file.ts';
import { transactionRows } from './rows/transactions.ts';
import { typescriptClientRows } from './rows/typescript-clients.ts';
import { Runner, type RunOptions } from './runner.ts';
import { isKeelson, systemNames, type SystemName } from './systems/systems.ts';

interface Flags extends RunOptions {
  readonly rows?: string[];
  readonly systems?: SystemName[];
  readonly dir: string;
  readonly json?: boolean;
}

const allRows = [
  ...preEncodedRows,
  ...readingRows,
  ...groupRows,
  ...javaProducerRows,
  ...typescriptClientRows,
  textFileRow,
  ...transactionRows,
  ...tlsRows,
  ...lifecycleRows,
];

/** A word is a whole name, or else stands for every name that it begins, up to a dash. */
const namesAmong = (names: readonly string[]) => (text: string) =>
  text.split(',').flatMap((word) => {
    const found = names.includes(word) ? [word] : names.filter((it) => it.startsWith(`${word}-`));
    if (found.length === 0) throw new InvalidArgumentError(`Choose among ${names.join(', ')}.`);
    return found;
  });

function selectRows({ rows, systems = systemNames }: Flags): Row[] {
  const hasKafka = !systems.every(isKeelson);
  return allRows
    .filter(({ name, needsJava }) => rows?.includes(name) ?? (hasKafka || !needsJava))
    .map((row) => ({ ...row, systems: row.systems.filter((name) => systems.includes(name)) }))
    .filter((row) => row.systems.length > 0);
}

function scratchFolder(parent: string): string {
  mkdirSync(parent, { recursive: true });
  const folder = mkdtempSync(join(resolve(parent), 'bench-'));
  // By now an earlier listener has killed every child, though one may yet finish a write.
  process.on('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 10 }));
  process.once('SIGHUP', () => process.kill(process.pid, 'SIGTERM'));
  return folder;
}

// oxfmt-ignore
const flags = program
  .name('npm run bench --')
  .description('Measures Keelson beside Apache Kafka, on Linux: three nodes, three replicas, acks=all.')
  .option('--rows <names>', 'such as chatty,failover', namesAmong(allRows.map(({ name }) => name)))
  .option('--systems <names>', `among ${systemNames.join(', ')}; "keelson" needs no Java`, namesAmong(systemNames))
  .addOption(new Option('--quick', 'one round of 2 s, after 2 s of warm-up').implies({ rounds: 1, seconds: 2, warmUp: 2 }))
  .option('--seconds <count>', 'the length of a round', wholeNumber(1, 15), 3)
  .option('--rounds <count>', 'rounds of each row', wholeNumber(1), 3)
  .option('--warm-up <seconds>', 'for each load (default: until the rate is flat)', wholeNumber(0))
  .option('--profile <dir>', 'write a CPU profile of each Keelson node for each measured interval')
  .option('--set <key=value>', 'a setting for the Keelson nodes; may be repeated', keyValues)
  .option('--dir <dir>', 'where the data goes: a real disk with 20 GB free', join(packageRoot, '.cache'))
  .option('--json', 'print JSON, with the figures of every round')
  .addHelpText('after', `\n${table(['Rows:', ' '], allRows.map((row) => [`  ${row.name}`, row.description]))}`)
  .parse()
  .opts<Flags>();

const rows = selectRows(flags);
if (rows.length === 0) program.error('None of those rows runs on those systems.');
if (flags.profile) mkdirSync(flags.profile, { recursive: true });

const scratch = scratchFolder(flags.dir);
const withJava = rows.some((row) => row.needsJava || !row.systems.every(isKeelson));
const machine = await describeMachine(scratch, withJava);
const runner = new Runner(scratch, flags);
const results: ReturnType<typeof summariseRow>[] = [];
for (const [index, row] of rows.entries()) {
  results.push(summariseRow(await runner.runRow(row)));
  await runner.keepOnly(rows.slice(index + 1).flatMap(({ systems }) => systems));
}

const { rounds, seconds, warmUp, profile, set } = flags;
const method = [
  `${counted(rounds, 'round')} of ${seconds} s.`,
  ...(warmUp === undefined ? [] : [`The warm-up was cut to ${warmUp} s: a JVM needs about 45.`]),
  ...(profile ? ['Keelson ran under the profiler.'] : []),
  ...(set ? [`Keelson ran with ${JSON.stringify(set)}.`] : []),
].join(' ');
print(flags, { machine, method, rows: results }, () =>
  [machine, method, '', tabulate(results)].join('\n'),
);
// A round that failed may have left a poll running, so this does not wait for the loop to empty.
const hasFailed = results.some(({ failures }) => Object.keys(failures).length > 0);
process.stdout.write('', () => process.exit(hasFailed ? 1 : 0));
