import test from 'ava';
import { allocateDisposable, dispose } from '../../src/model/disposable-buffers.ts';

const LARGE = 1 << 20;

test('disposing of one view empties them all, and may be repeated', (t) => {
  const bytes = allocateDisposable(LARGE);
  const [first, second] = [bytes.subarray(0, 10), bytes.subarray(10)];
  dispose([first, first]);
  dispose([second]);
  t.deepEqual([bytes.length, first.length, second.length], [0, 0, 0]);
});

test('buffers that others may share are left alone', (t) => {
  const shared = [allocateDisposable(100), Buffer.from('pooled'), Buffer.alloc(LARGE)];
  dispose(shared);
  t.deepEqual(
    shared.map(({ length }) => length),
    [100, 6, LARGE],
  );
});
