import { basename } from 'node:path';
import { KeelsonError } from '../model/errors.ts';
import { checkHistory, type CheckOptions } from './checkers/check-history.ts';
import { modelNamed } from './checkers/objects.ts';
import { doubtOf, isKindOfWork, type KindOfWork } from './checkers/real-work.ts';
import { readHistory } from './formats/read-history.ts';
import { verdictOf, type RunResult } from './report/run-result.ts';

export interface CheckFileOptions extends Pick<CheckOptions, 'models'> {
  /** A kind of work, or the name of one of `models`. By default, whatever the file holds. */
  readonly model?: KindOfWork | (string & {}) | undefined;
  /** Whether a Jepsen history's values are `[key value]`. By default, a register's are looked at. */
  readonly hasKeys?: boolean | undefined;
  /** For all the searches together, from when the file has been read. */
  readonly timeLimitMs?: number | undefined;
  readonly memoryLimitBytes?: number | undefined;
}

/** Rejects with a `KeelsonError` that names the line if the file is malformed. */
export async function checkFile(path: string, options: CheckFileOptions = {}): Promise<RunResult> {
  const { model, models, hasKeys, timeLimitMs = 60_000, memoryLimitBytes = 1 << 30 } = options;
  const isModel = model !== undefined && modelNamed(model, models) !== undefined;
  if (model !== undefined && !isModel && !isKindOfWork(model)) {
    throw new KeelsonError('INVALID_REQUEST', `There is no model named ${model}.`);
  }
  // To Jepsen, every workload on logs is the Kafka one.
  const isKafka = model === undefined ? undefined : !isModel;
  const recording = await readHistory(path, { model, isKafka, models, hasKeys });
  const deadlineMs = performance.now() + timeLimitMs;
  const isOverdue = () => performance.now() > deadlineMs;
  const limits = { maxSteps: Infinity, maxMemoryBytes: memoryLimitBytes, isOverdue };
  const anomalies = checkHistory(recording.history, { models, limits });
  const doubt = doubtOf(recording.history, model, Object.keys(models ?? {}));
  const verdict = verdictOf(anomalies, doubt === undefined);
  return {
    kind: 'file',
    title: basename(path),
    verdict,
    doubt: verdict === 'invalid' ? undefined : doubt,
    anomalies,
    ...recording,
    rarePaths: [],
    replay: ['keelson', 'verify', 'check', path],
  };
}
