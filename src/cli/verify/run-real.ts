import { randomInt } from 'node:crypto';
import { join } from 'node:path';
import type { Acks } from '../../client/index.ts';
import { runOnCluster } from '../../verify/real/cluster-run.ts';
import { commandFault } from '../../verify/real/command-fault.ts';
import { refusal, type RunOptions } from '../../verify/real/conduct.ts';
import type { SaslMechanism } from '../../verify/real/kafka/connection.ts';
import { kafkaWorkloadsNamed, runOnKafka } from '../../verify/real/kafka/kafka-run.ts';
import { runOnProcesses } from '../../verify/real/local-run.ts';
import type { AimName } from '../../verify/real/nemesis.ts';
import type { RunResult, Verdict } from '../../verify/report/run-result.ts';
import { summaryOf } from '../../verify/report/summary.ts';
import { workloadsNamed } from '../../verify/workloads/workloads.ts';
import { connectionOf } from '../connection.ts';
import { interruption } from '../interruption.ts';
import { counted, print, remark } from '../output.ts';
import type { RunFlags } from './run-flags.ts';

export interface RealFlags extends RunFlags {
  readonly rate?: number;
  readonly nodes?: number;
  readonly seed?: number;
  readonly aim?: AimName[];
  readonly faultTime?: number;
  readonly strike?: Readonly<Record<string, string>>;
  readonly mend?: Readonly<Record<string, string>>;
  readonly bootstrap?: string;
  readonly profile?: string;
  readonly kafka?: string;
  readonly acks?: Acks;
  readonly sasl?: SaslMechanism;
}

type Run = [workload: string, start: (options: RunOptions) => Promise<RunResult>];

async function runsOf(flags: RealFlags): Promise<Run[]> {
  const { workload: names = ['log'], kafka, acks, sasl, nodes, set: settings } = flags;
  if (kafka === undefined && (acks ?? sasl) !== undefined) {
    throw refusal('--acks and --sasl are only for --kafka.');
  }
  if (acks === 'none')
    throw refusal('With --acks 0 nothing is acknowledged, so nothing can be lost.');
  // Only a flag sends a workload to a cluster: never a variable, nor the profile in use.
  const address = kafka ?? flags.bootstrap;
  const { bootstrap, security = {} } =
    (address ?? flags.profile) === undefined
      ? {}
      : await connectionOf({ ...flags, bootstrap: address });
  if (kafka !== undefined) {
    const where = { brokers: kafka.split(','), security, sasl, acks };
    return kafkaWorkloadsNamed(names).map((workload) => [
      workload,
      (options) => runOnKafka({ ...options, ...where, workload }),
    ]);
  }
  return workloadsNamed(names).map((workload) => [
    workload.name,
    (options) =>
      bootstrap === undefined
        ? runOnProcesses({ ...options, workload, nodes, settings })
        : runOnCluster({ ...options, workload, bootstrap, security }),
  ]);
}

function ownFaultsOf({ strike = {}, mend = {} }: RealFlags, out: string) {
  const stray = Object.keys(mend).find((name) => !Object.hasOwn(strike, name));
  if (stray !== undefined) throw refusal(`--mend names "${stray}", and no --strike does.`);
  const faults = Object.entries(strike).map(([name, command]) => {
    const commands = { strike: command, mend: new Map(Object.entries(mend)).get(name) };
    return [name, commandFault(commands, out)] as const;
  });
  return Object.fromEntries(faults);
}

/** This command again, with these flags in the place of any that it was given. */
function replayWith(fixed: Readonly<Record<string, string>>): string[] {
  const words = process.argv.slice(2);
  const isFixed = (word = '') => Object.hasOwn(fixed, word);
  const kept = words.filter((word, at) => !isFixed(word.split('=')[0]) && !isFixed(words[at - 1]));
  return ['keelson', ...kept, ...Object.entries(fixed).flat()];
}

/** Several workloads run one after another, each in a folder of its own. Gives the worst verdict. */
export async function runReal(flags: RealFlags): Promise<Verdict> {
  const runs = await runsOf(flags);
  const signal = interruption();
  const verdicts: Verdict[] = [];
  for (const [workload, start] of runs) {
    if (signal.aborted) break;
    const out = runs.length > 1 ? join(flags.out, workload) : flags.out;
    const seed = flags.seed ?? randomInt(2 ** 31);
    const result = await start({
      out,
      seed,
      signal,
      durationMs: flags.duration,
      concurrency: flags.concurrency,
      rate: flags.rate,
      faults: flags.faults?.filter((name) => name !== 'none'),
      ownFaults: ownFaultsOf(flags, out),
      aims: flags.aim,
      maxFaultMs: flags.faultTime,
      replay: replayWith({ '--workload': workload, '--seed': String(seed), '--out': out }),
      onPhase: flags.json ? undefined : (phase) => remark(`${workload}: ${phase}`),
    });
    printResult(flags, result, join(out, 'report.html'));
    verdicts.push(result.verdict);
  }
  if (verdicts.includes('invalid')) return 'invalid';
  return verdicts.length < runs.length || verdicts.includes('inconclusive')
    ? 'inconclusive'
    : 'valid';
}

function printResult(flags: RealFlags, result: RunResult, report: string): void {
  const { title, verdict, doubt, anomalies, history, faults, rarePaths, replay, facts } = result;
  const acknowledged = history.filter(({ outcome }) => outcome === 'ok').length;
  const value = {
    title,
    verdict,
    doubt,
    anomalies: anomalies.map(({ kind, explanation }) => ({ kind, explanation })),
    operations: history.length,
    acknowledged,
    faults: faults.length,
    rarePaths,
    facts,
    replay,
    report,
  };
  const work = `${counted(acknowledged, 'operation')} succeeded, under ${counted(faults.length, 'fault')}.`;
  const lines = [summaryOf(result), work, facts?.['cleanup'], `Report: ${report}`];
  print(flags, value, () => lines.filter(Boolean).join('\n'));
}
