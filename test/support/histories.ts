/** Hand-made histories, in which each letter is a value. */
import test from 'ava';
import { checkHistory } from '../../src/verify/checkers/check-history.ts';

/** Operations run one after another, unless one says that it `overlaps` so many later ones. */
export const history = (...operations) =>
  operations.map(({ overlaps = 0, ...operation }, index) => ({
    client: 'client',
    outcome: 'ok',
    invoked: 10 * index,
    completed: 10 * (index + overlaps) + (overlaps ? 6 : 5),
    invokedMs: 10 * index,
    completedMs: 10 * (index + overlaps) + 5,
    ...operation,
  }));

export const log = 'log';
export const append = (values, offset, more) => ({
  type: 'append',
  log,
  values: values.split(''),
  acks: 'all',
  offset,
  ...more,
});
export const unknown = (values, more) => append(values, undefined, { outcome: 'unknown', ...more });
export const failed = (code) => ({ outcome: 'failed', code });
export const refused = (values, expectedOffset, more) =>
  append(values, undefined, { expectedOffset, ...failed('UNEXPECTED_OFFSET'), ...more });
const records = (values, first) => values.split('').map((value, index) => [first + index, value]);
export const read = (values, first = 0, from = first) => ({
  type: 'read',
  log,
  from,
  records: records(values, first),
});
export const final = (values, node = 1) => ({
  type: 'final-read',
  log,
  node,
  records: records(values, 0),
});
export const end = (offset, more) => ({ type: 'end-offset', log, offset, ...more });

/** Each row: a title, the anomaly, the positions of the operations that prove it, and the history. */
export function testBad(rows: [string, string, number[], object[]][]) {
  for (const [title, kind, proof, operations] of rows) {
    test(`${kind}: ${title}`, (t) => {
      const found = checkHistory(history(...operations)).find((anomaly) => anomaly.kind === kind);
      t.deepEqual(
        found?.proof.map(({ invoked }) => invoked / 10),
        proof,
      );
    });
  }
}

export function testLegal(rows: [string, object[]][]) {
  for (const [title, operations] of rows) {
    test(`legal: ${title}`, (t) => t.deepEqual(checkHistory(history(...operations)), []));
  }
}
