import { statSync } from 'node:fs';
import { extname, join, parse } from 'node:path';
import { pathToFileURL } from 'node:url';
import { KeelsonError } from '../../model/errors.ts';
import { checkFile } from '../../verify/check-file.ts';
import type { Model, Models } from '../../verify/checkers/model.ts';
import { isKindOfWork, KINDS_OF_WORK } from '../../verify/checkers/real-work.ts';
import { register } from '../../verify/checkers/register.ts';
import { writeHistory } from '../../verify/formats/write-history.ts';
import type { Json } from '../../verify/history.ts';
import type { Verdict } from '../../verify/report/run-result.ts';
import { summaryOf } from '../../verify/report/summary.ts';
import { writeRun } from '../../verify/report/write-run.ts';
import type { OutputFlags } from '../declare.ts';
import { print } from '../output.ts';

export interface CheckFlags extends OutputFlags {
  readonly model?: string;
  readonly keys?: boolean;
  readonly initial?: string;
  readonly timeLimit?: number;
  readonly memoryLimit?: number;
  readonly out?: string;
  readonly export?: string;
}

function refuse(why: string): never {
  throw new KeelsonError('INVALID_REQUEST', why);
}

export async function checkHistoryFile(file: string, flags: CheckFlags): Promise<Verdict> {
  const outputs = [flags.export, flags.out && join(flags.out, 'history.jsonl')];
  const clash = outputs.find((output) => output && isSameFile(output, file));
  if (clash) refuse(`${clash} is the history that is being checked. Write somewhere else.`);
  const checked = await checkFile(file, {
    ...(await modelsOf(flags)),
    hasKeys: flags.keys,
    timeLimitMs: flags.timeLimit,
    memoryLimitBytes: flags.memoryLimit,
  });
  const result = { ...checked, replay: ['keelson', ...process.argv.slice(2)] };
  if (flags.export) await writeHistory(flags.export, result);
  const paths = flags.out ? await writeRun(flags.out, result) : undefined;
  const { verdict, doubt, anomalies, history } = result;
  const answer = { verdict, doubt, operations: history.length, anomalies, ...paths };
  print(flags, answer, () => summaryOf(result) + (paths ? `\nReport: ${paths.report}` : ''));
  return verdict;
}

function isSameFile(left: string, right: string): boolean {
  const [one, other] = [left, right].map((path) => statSync(path, { throwIfNoEntry: false }));
  return one !== undefined && one.ino === other?.ino && one.dev === other.dev;
}

async function modelsOf({
  model,
  initial,
}: CheckFlags): Promise<{ model?: string; models: Models }> {
  if (model === undefined || isKindOfWork(model)) {
    return { model, models: { register: { ...register, initial: initialOf(initial) } } };
  }
  if (!/^\.[cm]?[jt]s$/.test(extname(model))) {
    refuse(`--model must be one of ${KINDS_OF_WORK.join(', ')}, or the path of a module.`);
  }
  if (initial !== undefined) refuse('--initial is for the register. A module gives its own.');
  statSync(model);
  const module = (await import(pathToFileURL(model).href).catch((error: unknown) =>
    refuse(`Cannot load ${model}: ${String(error)}`),
  )) as { default?: Partial<Model> };
  if (typeof module.default?.step !== 'function' || module.default.initial === undefined) {
    refuse(`${model} must export a model as its default: { initial, step(state, operation) }.`);
  }
  const { name } = parse(model);
  return { model: name, models: { [name]: module.default as Model } };
}

function initialOf(text = 'null'): Json {
  try {
    return text === 'nil' ? null : (JSON.parse(text) as Json);
  } catch {
    return refuse(`--initial must be JSON, such as 0 or '"a"', but is ${text}.`);
  }
}
