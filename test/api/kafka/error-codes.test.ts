import test from 'ava';
import { appendError, errorFields, readError } from '../../../src/api/kafka/error-codes.ts';
import { errorTable, failure } from '../../../src/model/errors.ts';

const codes = Object.keys(errorTable);

test('an append that may have happened is never reported as surely failed', (t) => {
  const ownErrors = {
    NOT_ENOUGH_REPLICAS: 20,
    OUT_OF_ORDER_SEQUENCE: 45,
    INVALID_PRODUCER_EPOCH: 47,
  };
  for (const code of codes)
    t.is(appendError(failure(code, '', 'unknown'), 12), ownErrors[code] ?? 7, code);
  t.is(appendError(failure('NOT_ENOUGH_REPLICAS', ''), 12), 19);
  t.is(appendError(failure('UNAVAILABLE', ''), 12), 6);
});

test('a change to metadata that may have happened is a timeout, which no client repeats unasked', (t) => {
  t.is(errorFields(failure('NOT_CONTROLLER', '', 'unknown')).errorCode, 7);
  t.is(errorFields(failure('NOT_CONTROLLER', '')).errorCode, 41);
});

test('a read that may pass later gets an error that consumers retry', (t) => {
  const since = { STORAGE_FAILED: 6, OFFSET_NOT_AVAILABLE: 11 };
  for (const code of codes.filter((code) => errorTable[code].retriable)) {
    t.true([6, 74, 75, 78].includes(readError(failure(code, ''), 12, since)), code);
  }
});

test('an old version gets only errors that it knows', (t) => {
  const since = { STORAGE_FAILED: 6, OFFSET_NOT_AVAILABLE: 11 };
  const read = (code, version) => readError(failure(code, ''), version, since);
  t.deepEqual([read('STORAGE_FAILED', 5), read('STORAGE_FAILED', 6)], [6, 56]);
  t.deepEqual([read('OFFSET_NOT_AVAILABLE', 10), read('OFFSET_NOT_AVAILABLE', 11)], [6, 78]);
  t.deepEqual(
    [3, 4].map((version) => appendError(failure('STORAGE_FAILED', ''), version)),
    [6, 56],
  );
  // KafkaJS takes anything above 88 for fatal.
  t.deepEqual(
    codes.filter((code) => errorTable[code].kafka > 88),
    [],
  );
});
