/** The API as someone with a bare stub sees it: grpc-js, and none of our client. */
import { once } from 'node:events';
import { Client, credentials } from '@grpc/grpc-js';
import { decode, encode, pathOf } from '../../src/api/grpc/contract.ts';
import { KeelsonError } from '../../src/model/errors.ts';
import { scenario } from './scenario.ts';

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
    const over = once(call, 'end').catch(() => status);
    return {
      call,
      /** The trailers' code and outcome, once the call has ended. */
      ended: status.then(trailersOf),
      /** Takes this many responses, or fewer if the call ends first. */
      async take(count = Infinity) {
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

/** The same for a simulated node. A call that fails rejects with its `KeelsonError`. */
function simulatedStub(cluster, node) {
  const { transport } = cluster.clientHost();
  const stream = (method, timeoutMs?) => {
    const opened = {
      responses: [],
      /** `OK` or the failure, once the call has ended. */
      status: undefined,
      send: (request) => call.send(encode(method, 'request', request)),
      end: () => call.end(),
      cancel: () => call.cancel(),
      /** The first response that passes the test, without it and those before it from then on. */
      async next(test = (_response) => true) {
        const at = () => opened.responses.findIndex(test) + 1;
        await cluster.until(
          `a ${method} response passes ${String(test)}`,
          () => at() || opened.status,
        );
        if (!at()) throw new Error(`The call ended with ${JSON.stringify(opened.status)}.`);
        return opened.responses.splice(0, at()).at(-1);
      },
      ended: () => cluster.until(`${method} ends`, () => opened.status, 600_000),
    };
    const listener = {
      message: (bytes) => opened.responses.push(decode(method, 'response', bytes)),
      closed: (failure) => (opened.status = failure ?? 'OK'),
    };
    const call = transport.call(node.endpoints.grpc, method, listener, timeoutMs);
    return opened;
  };
  const all = async (method, request, timeoutMs?) => {
    const opened = stream(method, timeoutMs);
    opened.send(request);
    opened.end();
    const status = await opened.ended();
    if (status !== 'OK') throw KeelsonError.from(status);
    return opened.responses;
  };
  const call = async (method, request = {}, timeoutMs?) =>
    (await all(method, request, timeoutMs))[0];
  const read = (topic, more = {}) => all('Read', { topic, stopAtEnd: true, ...more });
  return {
    call,
    stream,
    read,
    refusal: (method, request, timeoutMs?) =>
      call(method, request, timeoutMs).then(
        () => ({ code: 'no refusal' }),
        ({ code, outcome, message }) => ({ code, outcome, message }),
      ),
    values: async (topic, more?) =>
      valuesOf((await read(topic, more)).flatMap(({ records }) => records)),
    /** Writes the texts to one partition as one batch, and lets its followers hear of the commit. */
    async produce(topic, partition, ...texts) {
      await call('Produce', {
        topic,
        records: valued(...texts).map((each) => ({ ...each, partition })),
      });
      await cluster.sleep(20);
    },
  };
}

/** Runs a script on a simulated cluster that has the topic `in`, with a stub for each node. */
export function stubScenario(t, { partitionCount = 2, ...options }, script) {
  const settings = {
    'offsets.topic.num.partitions': '1',
    'transaction.state.log.num.partitions': '1',
    ...options.settings,
  };
  return scenario(t, { ...options, settings }, async (cluster) => {
    const stubs = cluster.nodes.map((node) => simulatedStub(cluster, node));
    await stubs[0].call('CreateTopic', {
      topic: 'in',
      partitionCount,
      replicaCount: options.replicaCount,
    });
    await script(stubs, cluster);
  });
}

/** The values in a response of `Poll` or `Consume`. */
export const deliveredBy = ({ partitions }) =>
  valuesOf(partitions.flatMap(({ records }) => records));

export const numbersOf = (partitions) => partitions.map(({ partition }) => partition);
