/** The course of every run on real nodes: work under faults, heal, audit, check, and report. */
import { randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { inspect } from 'node:util';
import { KeelsonError } from '../../model/errors.ts';
import { anomaly, type Anomaly } from '../checkers/anomaly.ts';
import { checkHistory } from '../checkers/check-history.ts';
import { findIdleness, findUnread } from '../checkers/real-work.ts';
import type { History } from '../history.ts';
import { verdictOf, type FaultSpan, type RunResult } from '../report/run-result.ts';
import { writeRun } from '../report/write-run.ts';
import type { SeededRandom } from '../simulator/seeded-random.ts';
import { hasMetQuota } from '../workloads/workload-run.ts';
import type { Workload } from '../workloads/workload.ts';
import {
  AIMS,
  Nemesis,
  type AimName,
  type RealFault,
  type Strike,
  type Victim,
} from './nemesis.ts';
import { RealStage } from './real-stage.ts';

/** Each of the audit's demands has its own limit. This one is for a client that never ends. */
const MAX_AUDIT_MS = 600_000;

export interface RunOptions<Given extends Strike = Strike> {
  /** The folder for the history, the report and the logs. */
  readonly out: string;
  /** Decides the topics, the settings and the order of the faults, but not the timing. */
  readonly seed?: number | undefined;
  /** Of the work under faults. The default is a minute. */
  readonly durationMs?: number | undefined;
  /** How many clients play each role. The default is 1. */
  readonly concurrency?: number | undefined;
  /** How many operations a second each client begins, at most. The default is 10. */
  readonly rate?: number | undefined;
  /** Only these, of the built-in faults and `ownFaults`. */
  readonly faults?: readonly string[] | undefined;
  readonly ownFaults?: Readonly<Record<string, RealFault<Given>>> | undefined;
  readonly aims?: readonly AimName[] | undefined;
  /** The longest that a fault lasts. The default is 6 seconds. */
  readonly maxFaultMs?: number | undefined;
  /** Ends the run early: the faults are mended, and what there is of the history is checked. */
  readonly signal?: AbortSignal | undefined;
  /** For the report. By default it is this process's command line. */
  readonly replay?: readonly string[] | undefined;
  readonly onPhase?: ((phase: string) => void) | undefined;
}

/** The system under test. */
export interface Subject {
  readonly kind: RunResult['kind'];
  readonly workload: Pick<Workload, 'name' | 'quota' | 'models'>;
  readonly faults: ReadonlyMap<string, RealFault>;
  /** How many faults may be in force at once. */
  readonly overlap: number;
  /** Sets the clients going. What it gives rejects if one of them meets a bug. */
  start(): Promise<{ readonly ended: Promise<unknown> }>;
  /** Any node, if nobody can say who holds that role. */
  aim(aim: AimName, random: SeededRandom): Promise<Victim>;
  /** Heals it, ends the clients, demands progress and reads everything back. */
  finish(): Promise<void>;
  /** Releases all that the run has made, however far it got. */
  close(): Promise<Aftermath>;
}

export interface Aftermath extends Partial<Pick<RunResult, 'anomalies' | 'rarePaths'>> {
  readonly facts: NonNullable<RunResult['facts']>;
}

export const refusal = (message: string) => new KeelsonError('INVALID_REQUEST', message);

/** Begins the name of all that a run makes in a cluster that others use too. */
export const newPrefix = (): string => `keelson-verify-${randomBytes(4).toString('hex')}-`;

export function chooseFaults<Fault>(
  known: Readonly<Record<string, Fault>>,
  names: readonly string[] = Object.keys(known),
): Map<string, Fault> {
  const unknown = names.find((name) => !Object.hasOwn(known, name));
  if (unknown === undefined) return new Map(names.map((name) => [name, known[name]!]));
  const choices = Object.keys(known).join(', ') || 'none, since this run has none of its own';
  throw refusal(`There is no fault "${unknown}". Choose from ${choices}.`);
}

function checkNumbers(options: RunOptions<never>): void {
  for (const name of ['durationMs', 'concurrency', 'rate', 'maxFaultMs'] as const) {
    const value = options[name] ?? 1;
    if (!(value > 0 && value < 2 ** 31)) throw refusal(`${name} must be above 0, not ${value}.`);
  }
}

const messageOf = (error: unknown) =>
  error instanceof KeelsonError ? error.message : inspect(error);

/** Rejects only if the run could not begin. */
export async function conduct(
  options: RunOptions<never>,
  prepare: (stage: RealStage) => Subject | Promise<Subject>,
): Promise<RunResult> {
  const { out, seed = randomInt(2 ** 31), rate = 10, onPhase } = options;
  checkNumbers(options);
  const stage = new RealStage(seed, rate);
  const subject = await prepare(stage);
  let course: Course;
  let aftermath: Aftermath;
  try {
    await mkdir(out, { recursive: true });
    onPhase?.('Starting');
    course = await follow(subject, stage, options);
  } finally {
    stage.close();
    onPhase?.('Cleaning up');
    aftermath = await subject.close();
  }

  onPhase?.('Checking');
  const history = stage.history.operations;
  const { name, models } = subject.workload;
  const { doubt, faults } = course;
  const anomalies = [
    ...course.anomalies,
    ...(aftermath.anomalies ?? []),
    ...checkHistory(history, { models }),
  ];
  const struck = [...subject.faults.keys()].map((fault) => ({
    event: `fault.${fault}`,
    times: faults.filter((span) => span.name === fault).length,
  }));
  const result: RunResult = {
    kind: subject.kind,
    title: `${name}, seed ${seed}`,
    verdict: verdictOf(anomalies, doubt === undefined),
    doubt,
    anomalies,
    history,
    faults,
    rarePaths: [...(aftermath.rarePaths ?? []), ...struck],
    replay: options.replay ?? process.argv,
    facts: aftermath.facts,
  };
  await writeRun(out, result);
  return result;
}

type Course = Pick<RunResult, 'doubt' | 'faults'> & { readonly anomalies: readonly Anomaly[] };

async function follow(
  subject: Subject,
  stage: RealStage,
  options: RunOptions<never>,
): Promise<Course> {
  const { durationMs = 60_000, maxFaultMs = 6000, aims = AIMS, onPhase } = options;
  const { history, clock } = stage;
  const anomalies: Anomaly[] = [];
  const nemesis = new Nemesis(stage, {
    faults: subject.faults,
    overlap: subject.overlap,
    maxFaultMs,
    aim: (random) => subject.aim(random.pick(aims), random),
  });
  const course = (doubt?: string) => ({ doubt, anomalies, faults: nemesis.spans });

  /** Its reason says why the run was cut short. */
  const halt = new AbortController();
  const halted = once(halt.signal, 'abort').then(() => undefined);
  const interrupt = () => halt.abort('The run was interrupted.');
  options.signal?.addEventListener('abort', interrupt, { signal: halt.signal });
  if (options.signal?.aborted) interrupt();
  const haltAtBug = (error: unknown) => {
    if (halt.signal.aborted) return;
    // Keelson's client is under test with its nodes. KafkaJS is not.
    if (subject.kind !== 'kafka') anomalies.push(anomaly('node-failure', inspect(error)));
    halt.abort(`A client met an error that it did not expect. ${messageOf(error)}`);
  };
  process.on('unhandledRejection', haltAtBug);
  try {
    (await subject.start()).ended.catch(haltAtBug);

    onPhase?.('Working under faults');
    const ending = new AbortController();
    clock.setTimeout(() => ending.abort(), durationMs);
    void halted.then(() => ending.abort());
    await nemesis.run(ending).catch((error: unknown) => {
      halt.abort(`A fault could not be caused or mended. ${messageOf(error)}`);
    });
    if (halt.signal.aborted) return course(String(halt.signal.reason));
    const shortfall = findShortfall(subject, history, nemesis.spans, options.faults);

    onPhase?.(`Healing and reading back, after ${history.acknowledged} operations`);
    clock.setTimeout(() => halt.abort('The clients never came to an end.'), MAX_AUDIT_MS);
    await Promise.race([subject.finish().catch(haltAtBug), halted]);
    if (halt.signal.aborted) return course(String(halt.signal.reason));
    return course(shortfall ?? findUnread(history.operations));
  } finally {
    process.off('unhandledRejection', haltAtBug);
    halt.abort();
  }
}

/** Why the work so far does not count. `asked` are the faults that the user chose by name. */
export function findShortfall(
  { workload, faults }: Pick<Subject, 'workload' | 'faults'>,
  history: History,
  spans: readonly FaultSpan[],
  asked: readonly string[] = [],
) {
  const { quota } = workload;
  if (!hasMetQuota(history, quota)) {
    const done = new Map<string, number>(history.acknowledgedByType).set(
      'all',
      history.acknowledged,
    );
    const short = Object.entries({ all: quota.acknowledged, ...quota.byType })
      .filter(([type, least]) => (done.get(type) ?? 0) < least)
      .map(([type, least]) => `${done.get(type) ?? 0} of ${least} (${type})`);
    return `Too few operations were acknowledged: ${short.join(', ')}. Run longer, or with fewer faults.`;
  }
  const { operations } = history;
  if (faults.size === 0) return findIdleness(operations, workload.name);
  const [first] = spans;
  if (!first) return 'No fault found anything to hit.';
  const missing = asked.find((fault) => !spans.some(({ name }) => name === fault));
  if (missing !== undefined) return `The fault ${missing} never found anything to hit. Run longer.`;
  const underFaults = operations.filter(({ invokedMs }) => invokedMs > first.startMs);
  return underFaults.some(({ outcome }) => outcome === 'ok')
    ? findIdleness(underFaults, workload.name)
    : 'Nothing was acknowledged once the faults had begun.';
}
