/** The API as someone with a bare stub sees it: grpc-js, and none of our client. */
import { once } from 'node:events';
import { Client, credentials } from '@grpc/grpc-js';
import { decode, encode, pathOf } from '../../src/api/grpc/contract.ts';

export function stubAt(t, address) {
  const client = new Client(address, credentials.createInsecure(), {
    'grpc.use_local_subchannel_pool': 1,
    'grpc.enable_http_proxy': 0,
  });
  t.teardown(() => client.close());
  const codecs = (method) =>
    [
      pathOf(method),
      (request) => (Buffer.isBuffer(request) ? request : encode(method, 'request', request)),
      (bytes) => decode(method, 'response', bytes),
    ] as const;
  const stream = (method) => {
    const call = client.makeBidiStreamRequest(...codecs(method));
    const status = new Promise((resolve) => call.once('status', resolve));
    call.on('error', () => {});
    t.teardown(() => call.cancel());
    const queue = [];
    return {
      call,
      /** The trailers' code and outcome, once the call has ended. */
      ended: status.then(trailersOf),
      /** Takes this many responses, or fewer if the call ends first. */
      async take(count = Infinity) {
        const over = call.readableEnded ? Promise.resolve() : once(call, 'end').catch(() => status);
        for (let ended = false; queue.length < count;) {
          const response = call.read();
          if (response) queue.push(response);
          else if (ended) break;
          else {
            const readable = new Promise((resolve) => call.once('readable', () => resolve(false)));
            ended = await Promise.race([readable, over.then(() => true)]);
          }
        }
        return queue.splice(0);
      },
    };
  };
  const read = (request) => {
    const reading = stream('Read');
    reading.call.end(request);
    return reading;
  };
  const call = (method, request = {}, options = {}) =>
    new Promise((resolve, reject) =>
      client.makeUnaryRequest(...codecs(method), request, options, (error, response) =>
        error ? reject(error) : resolve(response),
      ),
    );
  return {
    call,
    stream,
    read,
    /** How a call that must fail does. */
    refusal: (method, request, options) =>
      call(method, request, options).then(() => ({ code: 'no refusal' }), trailersOf),
    async records(topic, partition = 0, more = {}) {
      const responses = await read({ topic, partition, stopAtEnd: true, ...more }).take();
      return responses.flatMap(({ records }) => records);
    },
  };
}

function trailersOf({ code: status, details, metadata }) {
  const [code] = metadata.get('keelson-code');
  const [outcome] = metadata.get('keelson-outcome');
  return { status, code, outcome, details };
}

export const valued = (...texts) => texts.map((text) => ({ value: Buffer.from(String(text)) }));

export const valuesOf = (records) => records.map(({ value }) => String(value));
