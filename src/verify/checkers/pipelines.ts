/** Checks that jobs which read, process and write took each input exactly once. */
import { ofType } from '../history.ts';
import { anomaly, type Anomaly } from './anomaly.ts';
import { groupBy } from './group-by.ts';
import type { ObservedLog } from './observed-log.ts';

export function* checkPipelines(logs: readonly ObservedLog[]): Iterable<Anomaly> {
  const committed = logs.flatMap((log) =>
    log.appends.filter((append) => append.source && log.landing(append)),
  );
  const outputsOf = groupBy(committed, ({ source }) => `${source!.role} ${source!.value}`);
  const isAudited = logs.every((log) => log.appends.length === 0 || log.finalReads.length > 0);
  for (const log of logs) {
    const [pipeline] = ofType(log.operations, 'pipeline');
    if (!pipeline) continue;
    const inputs = [...log.byOffset.values()].sort((left, right) => left.offset - right.offset);
    // An input that was written after the job had been stopped is owed nothing.
    const taken = ofType(log.operations, 'committed-offset').reduce(
      (highest, { offset = 0 }) => Math.max(highest, offset),
      0,
    );
    for (const [index, { offset, value, by }] of inputs.entries()) {
      for (const role of pipeline.roles) {
        const [output, repeat] = outputsOf.get(`${role} ${value}`) ?? [];
        const input = `Input ${value}, at offset ${offset} of ${log.name},`;
        if (repeat) {
          yield anomaly('repeated-output', `${input} has two outputs as ${role}.`, output, repeat);
        } else if (!output && isAudited && offset < taken) {
          yield anomaly('missing-output', `${input} has no output as ${role}.`, by);
        } else if (output?.tally && isAudited && output.tally !== index + 1) {
          const explanation = `${input} is number ${index + 1}, but the job counted ${output.tally}.`;
          yield anomaly('wrong-state', explanation, output);
        }
      }
    }
  }
}
