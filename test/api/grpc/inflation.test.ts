import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { gzipSync } from 'node:zlib';
import test from 'ava';
import { meterInflation } from '../../../src/api/grpc/inflation.ts';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

test('a call that stays open does not keep the last message that it inflated', async (t) => {
  const call = { start() {}, decompressMessage: (message, _encoding) => message };
  meterInflation(call, { hold: () => true }, Infinity);
  const message = Buffer.concat([Buffer.alloc(5), gzipSync(Buffer.alloc(100_000))]);
  const inflated = await call.decompressMessage(message, 'gzip').then((all) => new WeakRef(all));
  await setImmediate();
  collectGarbage();
  t.true(inflated.deref() === undefined);
  t.is((await call.decompressMessage(message, 'gzip')).length, 100_000);
});
