import test from 'ava';
import {
  appendError,
  coordinatorError,
  errorFields,
  readError,
} from '../../../src/api/kafka/error-codes.ts';
import { Fetch, ListOffsets, Produce } from '../../../src/api/kafka/messages/data.ts';
import { Heartbeat } from '../../../src/api/kafka/messages/membership.ts';
import { OffsetCommit, TxnOffsetCommit } from '../../../src/api/kafka/messages/offsets.ts';
import {
  AddOffsetsToTxn,
  AddPartitionsToTxn,
  EndTxn,
  InitProducerId,
} from '../../../src/api/kafka/messages/transactions.ts';
import { errorTable, failure } from '../../../src/model/errors.ts';

const codes = Object.keys(errorTable);
const retriable = codes.filter((code) => errorTable[code].retriable);

test('an append that may have happened is never reported as surely failed', (t) => {
  const ownErrors = {
    NOT_ENOUGH_REPLICAS: 20,
    OUT_OF_ORDER_SEQUENCE: 45,
    INVALID_PRODUCER_EPOCH: 47,
    PRODUCER_FENCED: 47,
    INVALID_PRODUCER_ID: 49,
  };
  for (const code of codes)
    t.is(appendError(failure(code, '', 'unknown'), Produce, 12), ownErrors[code] ?? 7, code);
  t.is(appendError(failure('NOT_ENOUGH_REPLICAS', ''), Produce, 12), 19);
  t.is(appendError(failure('UNAVAILABLE', ''), Produce, 12), 6);
});

test('an append whose coordinator is away or busy gets an error that producers retry', (t) => {
  for (const code of ['NOT_COORDINATOR', 'COORDINATOR_NOT_AVAILABLE', 'CONCURRENT_TRANSACTIONS']) {
    t.is(appendError(failure(code, ''), Produce, 7), 19, code);
  }
});

test('a change to metadata that may have happened is a timeout, which no client repeats unasked', (t) => {
  t.is(errorFields(failure('NOT_CONTROLLER', '', 'unknown')).errorCode, 7);
  t.is(errorFields(failure('NOT_CONTROLLER', '')).errorCode, 41);
});

test('a read that may pass later gets an error that consumers retry', (t) => {
  for (const code of retriable) {
    t.true([6, 56, 74, 75, 78].includes(readError(failure(code, ''), Fetch, 12)), code);
  }
});

test('trouble with a coordinator’s log becomes an error that sends clients to look for it', (t) => {
  const told = (code, outcome) => coordinatorError(failure(code, '', outcome), Heartbeat, 0);
  for (const code of retriable) {
    t.true((code === 'CONCURRENT_TRANSACTIONS' ? [51] : [15, 16]).includes(told(code)), code);
  }
  t.is(told('TIMED_OUT', 'unknown'), 15);
});

test('a zombie is stopped even if nobody knows what became of its transaction', (t) => {
  t.is(coordinatorError(failure('PRODUCER_FENCED', '', 'unknown'), EndTxn, 5), 90);
  t.is(coordinatorError(failure('INVALID_PRODUCER_ID', '', 'unknown'), EndTxn, 5), 49);
});

test('each newer error is sent from the first version that knows it', (t) => {
  for (const [choose, api, code, since, before, from] of [
    [readError, Fetch, 'STORAGE_FAILED', 6, 6, 56],
    [readError, Fetch, 'DATA_DAMAGED', 6, 6, 56],
    [readError, Fetch, 'OFFSET_NOT_AVAILABLE', 11, 6, 78],
    [readError, ListOffsets, 'OFFSET_NOT_AVAILABLE', 5, 6, 78],
    [appendError, Produce, 'STORAGE_FAILED', 4, 6, 56],
    [appendError, Produce, 'DISK_FULL', 4, 6, 56],
    [appendError, Produce, 'TRANSACTION_ABORTED', 11, 47, 120],
    [appendError, Produce, 'INVALID_TRANSACTION_STATE', 11, 48, 120],
    [coordinatorError, TxnOffsetCommit, 'INVALID_TRANSACTION_STATE', 4, 48, 120],
    [coordinatorError, EndTxn, 'TRANSACTION_ABORTED', 4, 47, 120],
    [coordinatorError, AddOffsetsToTxn, 'TRANSACTION_ABORTED', 4, 47, 120],
    [coordinatorError, TxnOffsetCommit, 'TRANSACTION_ABORTED', 4, 47, 120],
    [coordinatorError, InitProducerId, 'PRODUCER_FENCED', 4, 47, 90],
    [coordinatorError, OffsetCommit, 'STALE_MEMBER_EPOCH', 9, 22, 113],
  ]) {
    const told = [since - 1, since].map((version) => choose(failure(code, ''), api, version));
    t.deepEqual(told, [before, from], JSON.stringify([api.name, code]));
  }
});

test('the versions that KafkaJS sends get no error above 88, which it takes for fatal', (t) => {
  const ofOtherApis = [
    'UNKNOWN_BROKER',
    'UNSUPPORTED_ASSIGNOR',
    'INVALID_PATTERN',
    'UNRELEASED_INSTANCE_ID',
    'UNKNOWN_TRANSACTIONAL_ID',
    'UNKNOWN_USER',
    'UNACCEPTABLE_CREDENTIAL',
  ];
  for (const code of codes.filter((code) => !ofOtherApis.includes(code))) {
    const refusal = failure(code, '');
    const told = [
      appendError(refusal, Produce, 7),
      readError(refusal, Fetch, 11),
      coordinatorError(refusal, OffsetCommit, 5),
      ...[InitProducerId, AddPartitionsToTxn, AddOffsetsToTxn, EndTxn, TxnOffsetCommit].map((api) =>
        coordinatorError(refusal, api, 1),
      ),
    ];
    t.true(Math.max(...told) <= 88, code);
  }
});
