import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { InvalidArgumentError, Option, program } from 'commander';
import { keyValues, wholeNumber } from '../src/cli/flag-values.ts';
import { counted, print, remark, table } from '../src/cli/output.ts';
import { packageRoot } from '../test/interop/peers/installation.ts';
import { describeMachine } from './report.ts';
import { allRows } from './rows/all-rows.ts';
import type { Row } from './rows/row.ts';
import { Runner, type RunOptions } from './runner.ts';
import { isKeelson, systemNames, type SystemName } from './systems/systems.ts';
import { chartsOf } from './table/charts.ts';
import { hasFailed, loadResults, saveResults, type Results } from './table/results.ts';
import { asText } from './table/tables.ts';

interface Flags extends RunOptions {
  readonly rows?: string[];
  readonly systems?: SystemName[];
  readonly dir: string;
  readonly out?: string;
  readonly print?: boolean;
  readonly json?: boolean;
}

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
  .option('--rows <names>', 'such as chatty,failover; these run even if they are saved', namesAmong(allRows.map(({ name }) => name)))
  .option('--out <dir>', 'save each row and the charts here, and skip the rows that are saved')
  .option('--print', 'run nothing, and print what --out has saved')
  .option('--systems <names>', `among ${systemNames.join(', ')}; "keelson" needs no Java`, namesAmong(systemNames))
  .addOption(new Option('--quick', 'one round of 1 s, after 1 s of warm-up').implies({ rounds: 1, seconds: 1, warmUp: 1 }))
  .option('--seconds <count>', 'the length of a round', wholeNumber(1, 15), 2)
  .option('--rounds <count>', 'rounds of each row', wholeNumber(1), 3)
  .option('--warm-up <seconds>', 'for each cluster and load (default: until the rate is flat)', wholeNumber(0))
  .option('--profile <dir>', 'write a CPU profile of each Keelson node for each measured interval')
  .option('--set <key=value>', 'a setting for the Keelson nodes; may be repeated', keyValues)
  .option('--dir <dir>', 'where the data goes: a real disk with 20 GB free', join(packageRoot, '.cache'))
  .option('--json', 'print JSON, with the figures of every round')
  .addHelpText('after', `\n${table(['Rows:', ' '], allRows.map((row) => [`  ${row.name}`, row.description]))}`)
  .parse()
  .opts<Flags>();

const { rounds, seconds, warmUp, profile, set, out } = flags;
const method = [
  `${counted(rounds, 'round')} of ${seconds} s.`,
  ...(warmUp === undefined ? [] : [`The warm-up was cut to ${warmUp} s: a JVM needs about 45.`]),
  ...(profile ? ['Keelson ran under the profiler.'] : []),
  ...(set ? [`Keelson ran with ${JSON.stringify(set)}.`] : []),
].join(' ');

const selected = selectRows(flags);
if (selected.length === 0) program.error('None of those rows runs on those systems.');
if (flags.print && !out) program.error('--print needs --out.');
for (const folder of [profile, out]) if (folder) mkdirSync(folder, { recursive: true });
const { rows: finished }: Results = out ? loadResults(out) : { rows: {} };

const inOrder = (): Results => ({
  rows: Object.fromEntries(
    allRows.flatMap(({ name }) => (finished[name] ? [[name, finished[name]]] : [])),
  ),
});

function isSaved({ name, systems }: Row): boolean {
  const saved = finished[name];
  return (
    saved?.method === method && !hasFailed(saved) && systems.every((each) => each in saved.rounds)
  );
}

function save(folder: string): void {
  saveResults(folder, inOrder());
  for (const [file, svg] of Object.entries(chartsOf(loadResults(folder)))) {
    writeFileSync(join(folder, file), svg);
  }
}

/** A row that fails is tried once more, after all the others. */
async function runRows(rows: readonly Row[]): Promise<void> {
  const scratch = scratchFolder(flags.dir);
  const withJava = rows.some((row) => row.needsJava || !row.systems.every(isKeelson));
  const machine = await describeMachine(scratch, withJava);
  const runner = new Runner(scratch, flags, finished);
  const queue = [...rows];
  const retried = new Set<Row>();
  for (let row; (row = queue.shift());) {
    const { name, description, rivals } = row;
    finished[name] = { description, machine, method, rivals, ...(await runner.runRow(row)) };
    if (out) save(out);
    if (hasFailed(finished[name]) && !retried.has(row)) {
      retried.add(row);
      queue.push(row);
    }
    remark(`== ${name} ended after ${Math.round(process.uptime())} s, with ${queue.length} to go`);
    await runner.clusters.keepOnlyFor(queue);
  }
}

// What a failed turn left running may fail later, which must not end the run.
process.on('unhandledRejection', (error) => remark(`Left over from a turn: ${String(error)}`));

const pending = flags.print ? [] : selected.filter((row) => flags.rows || !isSaved(row));
if (pending.length > 0) await runRows(pending);
else if (out) save(out);
print(flags, inOrder(), () => asText(inOrder()));
// Clients and polls may be left, so this does not wait for the loop to empty.
process.stdout.write('', () => process.exit(Object.values(finished).some(hasFailed) ? 1 : 0));
