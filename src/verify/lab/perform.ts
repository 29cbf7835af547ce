import { KeelsonError } from '../../model/errors.ts';
import { anomaly, type Anomaly } from '../checkers/anomaly.ts';
import { checkHistory } from '../checkers/check-history.ts';
import type { Operation } from '../history.ts';
import { audit } from './audit.ts';
import { Lab } from './lab.ts';
import type { Lesson, Safeguard } from './lesson.ts';
import { mistakeIn } from './mistakes.ts';
import { Theatre } from './theatre.ts';
import type { Trace } from './trace/trace.ts';

export interface Performance {
  readonly anomalies: readonly Anomaly[];
  readonly history: readonly Operation[];
  readonly trace: Trace;
}

export interface LessonOptions {
  readonly withoutSafeguard?: boolean | undefined;
  /** Decides delays and ids. A story that waits for conditions ends alike under every seed. */
  readonly seed?: number | undefined;
}

/** With its delays, replies come in an order that is easy to follow. */
const SEED = 1;
const MAX_MINUTES = 10;

/** Runs a script on a new cluster, and has the checkers judge the history. */
export async function perform(
  { off, seed = SEED }: { off: Safeguard['off']; seed?: number | undefined },
  script: (theatre: Theatre) => Promise<void>,
): Promise<Performance> {
  const failures: Anomaly[] = [];
  const onNodeFailure = (error: unknown, nodeId: number) =>
    void failures.push(anomaly('node-failure', `Node ${nodeId} stopped: ${String(error)}`));
  const theatre = new Theatre({ ...off, seed, onNodeFailure });
  const { cluster, history, recorder } = theatre;
  cluster.scheduler.after(MAX_MINUTES * 60_000, () => {
    const message = `It had not ended after ${MAX_MINUTES} simulated minutes. It may wait for a frozen client, or for a real timer in place of lab.sleep.`;
    cluster.scheduler.fail(new KeelsonError('TIMED_OUT', message));
  });
  await cluster
    .run(async () => {
      await theatre.open();
      await script(theatre);
    })
    .catch((error: unknown) => {
      // A script is not to blame for what a failed node has left it waiting for.
      if (failures.length === 0) throw error;
    });
  const anomalies = [...failures.slice(0, 1), ...checkHistory(history.operations)];
  return { anomalies, history: history.operations, trace: recorder.finish(anomalies) };
}

/** Rejects with a `KeelsonError` that names the place, if the story throws or never ends. */
export async function runLesson(lesson: Lesson, options: LessonOptions = {}): Promise<Performance> {
  const { withoutSafeguard = false, seed } = options;
  const off = withoutSafeguard ? lesson.safeguard.off : undefined;
  const performance = await perform({ off, seed }, async (theatre) => {
    await lesson.story(new Lab(theatre, !withoutSafeguard));
    if (!theatre.recorder.isRecording) throw new Error('Its story never calls lab.say.');
    await audit(theatre);
  }).catch((error: unknown) => {
    throw mistakeIn(`Lesson ${lesson.name} failed`, error);
  });
  // The checkers' other findings are mostly echoes of the one that the lesson is about.
  const rank = ({ kind }: { kind: string }) =>
    Number(!lesson.anomalies.some((one) => one === kind));
  const byRank = (left: { kind: string }, right: { kind: string }) => rank(left) - rank(right);
  const { anomalies, history, trace } = performance;
  const findings = trace.findings.toSorted(byRank);
  return { anomalies: anomalies.toSorted(byRank), history, trace: { ...trace, findings } };
}
