import test from 'ava';
import fc from 'fast-check';
import { FrameSplitter } from '../../../src/model/frame-splitter.ts';
import {
  decodeRequest,
  decodeResponse,
  encodeRequest,
  encodeResponse,
  MAX_REQUEST_ELEMENTS,
} from '../../../src/api/kafka/codec/frames.ts';
import { MalformedMessage } from '../../../src/api/kafka/codec/reader.ts';
import { ApiVersions, Metadata } from '../../../src/api/kafka/messages/cluster.ts';
import { ListConfigResources } from '../../../src/api/kafka/messages/configs.ts';
import { Fetch, Produce } from '../../../src/api/kafka/messages/data.ts';
import { servedApis } from '../../../src/api/kafka/served-apis.ts';
import { produceRequest, versionsOf } from '../../support/kafka-client.ts';
import { anyMessage } from '../../support/kafka-samples.ts';

const hex = (text) => Buffer.from(text.replaceAll(/\s/g, ''), 'hex');
const frameOf = (pieces) => Buffer.concat(pieces).subarray(4);

/** What decoding must give for a draft that has every field of its version. */
function expected(type, draft) {
  if (draft === null || draft === undefined) return draft;
  if (type === 'records') return Buffer.concat(draft);
  if (typeof type === 'string') return draft;
  if (type.element) return draft.map((element) => expected(type.element, element));
  return Object.fromEntries(
    Object.entries(type.fields).map(([name, { layout }]) => [
      name,
      name in draft ? expected(layout.type, draft[name]) : layout.fallback,
    ]),
  );
}

for (const api of servedApis) {
  test(`${api.name} decodes to what was encoded, in every version`, (t) => {
    for (const version of versionsOf(api)) {
      const samples = (fields) =>
        fc.sample(anyMessage(fields, version), { seed: version, numRuns: 5 });
      for (const request of samples(api.request)) {
        const frame = frameOf(encodeRequest(api, version, 7, request));
        t.deepEqual(decodeRequest(api, version, frame), expected({ fields: api.request }, request));
      }
      for (const response of samples(api.response)) {
        t.deepEqual(
          decodeResponse(api, version, frameOf(encodeResponse(api, version, 7, response))),
          {
            correlationId: 7,
            response: expected({ fields: api.response }, response),
          },
        );
      }
    }
  });
}

test('a classic and a flexible request are laid out as the protocol says', (t) => {
  const encode = (version) =>
    Buffer.concat(encodeRequest(Metadata, version, 7, { topics: [{ name: 'é' }] }));
  const clientId = '0007 6b65656c736f6e';
  t.deepEqual(encode(4), hex(`0000001a 0003 0004 00000007 ${clientId}  00000001 0002 c3a9  01`));
  t.deepEqual(
    encode(9),
    hex(`0000001b 0003 0009 00000007 ${clientId} 00  02 03 c3a9 00  01 00 00 00`),
  );
});

test('the header of an ApiVersions reply has no tagged fields, though its body has', (t) => {
  const pieces = encodeResponse(ApiVersions, 3, 7, { apiKeys: [], finalizedFeaturesEpoch: 2 });
  t.deepEqual(frameOf(pieces), hex('00000007  0000 01 00000000  01 01 08 0000000000000002'));
});

test('unknown tagged fields are skipped, in the header and in the body', (t) => {
  const frame = hex('0012 0003 00000007 ffff  01 05 02 aaaa  02 61 02 62  02 09 01 bb 8001 00');
  t.deepEqual(decodeRequest(ApiVersions, 3, frame), {
    clientSoftwareName: 'a',
    clientSoftwareVersion: 'b',
  });
});

test('batches are not copied, on the way in or out', (t) => {
  const batch = Buffer.alloc(4096, 1);
  const frame = frameOf(encodeRequest(Produce, 9, 7, produceRequest('topic', batch)));
  const { records } = decodeRequest(Produce, 9, frame).topicData[0].partitionData[0];
  frame.fill(2);
  t.deepEqual(records, Buffer.alloc(4096, 2));

  const partitions = [{ partitionIndex: 0, highWatermark: 1, records: [batch] }];
  t.true(encodeResponse(Fetch, 12, 7, { responses: [{ partitions }] }).includes(batch));
});

test('a message that cannot be encoded leaves nothing in the next one', (t) => {
  const encode = (name) => frameOf(encodeRequest(Metadata, 9, 7, { topics: [{ name }] }));
  const before = encode('topic');
  t.throws(() => encode('x'.repeat(40_000)), { instanceOf: MalformedMessage });
  t.deepEqual(encode('topic'), before);
});

for (const [what, version, body] of [
  ['a count past the frame', 4, '7fffffff 0001 61'],
  ['a string past the frame', 4, '00000001 7fff 61'],
  ['a null where none is allowed', 4, '00000001 ffff 01'],
  ['a null list before the version that allows it', 0, 'ffffffff'],
  ['a missing last field', 4, '00000000'],
  ['an endless varint', 9, '00 ffffffffffff'],
  ['a tagged field past the frame', 9, '00 01 01 00 00  01 00 7f'],
]) {
  test(`${what} is malformed`, (t) => {
    const frame = hex(`0003 0000 00000007 ffff ${body}`);
    t.throws(() => decodeRequest(Metadata, version, frame), { instanceOf: MalformedMessage });
  });
}

test('a request may list only so many elements', (t) => {
  const decode = (count) => {
    const request = { resourceTypes: Array(count).fill(2) };
    return decodeRequest(
      ListConfigResources,
      1,
      frameOf(encodeRequest(ListConfigResources, 1, 7, request)),
    );
  };
  t.is(decode(MAX_REQUEST_ELEMENTS).resourceTypes.length, MAX_REQUEST_ELEMENTS);
  t.throws(() => decode(MAX_REQUEST_ELEMENTS + 1), { message: /more than 100000 elements/ });
});

test('frames come out whole and stay intact, wherever the stream is cut', (t) => {
  const sizes = fc.array(fc.oneof(fc.nat(8), fc.nat(3000)), { minLength: 1 });
  const property = fc.property(
    sizes,
    sizes,
    fc.boolean(),
    (frameSizes, chunkSizes, readsAtOnce) => {
      const sent = frameSizes.map((size, index) =>
        Buffer.from(Array.from({ length: size }, (_, at) => at + index)),
      );
      const stream = Buffer.concat(
        sent.flatMap((frame) => [hex(frame.length.toString(16).padStart(8, '0')), frame]),
      );
      const splitter = new FrameSplitter(3000);
      const received = [];
      for (let at = 0, turn = 0; at < stream.length; turn++) {
        splitter.push(stream.subarray(at, (at += chunkSizes[turn % chunkSizes.length] + 1)));
        if (!readsAtOnce && at < stream.length) continue;
        for (let frame; (frame = splitter.next());) received.push(frame);
      }
      return (
        received.length === sent.length &&
        sent.every((frame, index) => frame.equals(received[index]))
      );
    },
  );
  t.notThrows(() => fc.assert(property, { seed: 1, numRuns: 200 }));
});

test('a frame inside one chunk is a slice of it', (t) => {
  const splitter = new FrameSplitter(100);
  const chunk = hex('00000002 0101 00000001');
  splitter.push(chunk);
  const frame = splitter.next();
  chunk[4] = 2;
  t.deepEqual(frame, hex('0201'));
});

test('a size past the limit is refused before its bytes come, and one below it allocates nothing', (t) => {
  const announce = (size) => {
    const splitter = new FrameSplitter(2 ** 30);
    splitter.push(hex(`${size} 00`));
    splitter.next();
    return splitter;
  };
  t.throws(() => announce('40000001'), { message: /past the limit/ });
  t.throws(() => announce('ffffffff'), { message: /past the limit/ });
  const before = process.memoryUsage().arrayBuffers;
  const waiting = announce('40000000');
  t.true(process.memoryUsage().arrayBuffers - before < 2 ** 20);
  t.is(waiting.next(), undefined);
});
