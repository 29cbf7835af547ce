import test from 'ava';
import { NodeCalls } from '../../src/broker/node-calls.ts';
import { success } from '../../src/model/errors.ts';
import { MAX_BATCH_BYTES } from '../../src/model/settings.ts';

test('an answer too large for the link between two nodes is refused by name', (t) => {
  const calls = new NodeCalls({});
  const answers = [];
  const channel = { attach: () => 0, post: (_, answer) => answers.push(answer) };
  for (const size of [MAX_BATCH_BYTES, MAX_BATCH_BYTES + 1]) {
    calls.serve('big', (_payload, _deadlineMs, reply) => reply(success(Buffer.alloc(size))));
    calls.receive(channel, { id: 1, service: { name: 'big', payload: 0 } }, { batches: [] }, 0);
  }
  t.deepEqual(
    answers.map(({ failure }) => failure?.code),
    [undefined, 'REQUEST_TOO_LARGE'],
  );
});
