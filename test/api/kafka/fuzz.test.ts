import test from 'ava';
import fc from 'fast-check';
import { decodeRequest, encodeRequest } from '../../../src/api/kafka/codec/frames.ts';
import { MalformedMessage } from '../../../src/api/kafka/codec/reader.ts';
import { Produce } from '../../../src/api/kafka/messages/data.ts';
import { servedApis } from '../../../src/api/kafka/served-apis.ts';
import { seededRandom } from '../../../src/verify/simulator/seeded-random.ts';
import { batchOf, valuesOf, versionsOf } from '../../support/kafka-client.ts';
import { anyMessage, anyScalars } from '../../support/kafka-samples.ts';
import { kafkaScenario } from '../../support/kafka-scenario.ts';

const SEED = Number(process.env.KEELSON_FUZZ_SEED ?? 1);

const requests = (perVersion, scalars = anyScalars) =>
  servedApis.flatMap((api) =>
    versionsOf(api).flatMap((version) =>
      fc
        .sample(anyMessage(api.request, version, scalars), {
          seed: SEED + version,
          numRuns: perVersion,
        })
        .map((request) => ({ api, version, request })),
    ),
  );

/** Cuts a frame short, or writes the bytes of extreme lengths over parts of it. */
function damage(frame, random) {
  if (random.chance(0.2)) return frame.subarray(0, random.integer(0, frame.length));
  const damaged = Buffer.from(frame);
  for (let count = random.integer(1, 3); count > 0; count--) {
    const at = random.integer(0, frame.length - 1);
    const byte = random.pick([0x00, 0x01, 0x7f, 0x80, 0xff, random.integer(0, 255)]);
    damaged.fill(byte, at, Math.min(frame.length, at + random.integer(1, 5)));
  }
  return damaged;
}

test.serial('a damaged request is decoded or called malformed, and nothing else', (t) => {
  const random = seededRandom(SEED);
  const counts = { decoded: 0, malformed: 0 };
  for (const { api, version, request } of requests(5)) {
    const frame = Buffer.concat(encodeRequest(api, version, 1, request)).subarray(4);
    for (let round = 0; round < 50; round++) {
      try {
        decodeRequest(api, version, damage(frame, random));
        counts.decoded++;
      } catch (error) {
        if (!(error instanceof MalformedMessage)) throw error;
        counts.malformed++;
      }
    }
  }
  t.true(counts.decoded > 5000 && counts.malformed > 5000, JSON.stringify(counts));
});

test.serial(
  'every well-formed request is answered, whatever its values, and spares other topics',
  (t) =>
    kafkaScenario(t, { voters: 1 }, async (_cluster, connect) => {
      const client = connect();
      await client.createTopic('bystander');
      await client.produce('bystander', batchOf('kept'));
      const { topicId } = await client.createTopic('a', { numPartitions: 2 });
      const small = fc.integer({ min: -2, max: 4 });
      const likely = (...values) => ({ arbitrary: fc.constantFrom(...values), weight: 4 });
      const mostlySmall = (any) => fc.oneof({ arbitrary: small, weight: 6 }, any);
      const scalars = {
        ...anyScalars,
        int8: mostlySmall(anyScalars.int8),
        int16: mostlySmall(anyScalars.int16),
        int32: mostlySmall(fc.constantFrom(-(2 ** 31), 2 ** 31 - 1)),
        int64: mostlySmall(fc.constantFrom(-(2 ** 63), 2 ** 63)),
        uuid: fc.oneof(likely('', topicId), anyScalars.uuid),
        string: fc.oneof(
          likely('a', 'a', 'b', '', '1', '__proto__', 'segment.ms', '../x'),
          anyScalars.string,
        ),
        records: fc.oneof(likely([batchOf('x')]), anyScalars.records),
      };
      for (const { api, version, request } of requests(10, scalars)) {
        if (api === Produce && request.acks === 0) continue;
        await client.call(api, { ...request, maxWaitMs: 10 }, version).catch((error) => {
          t.log(api.name, version, request, client.wire.logged);
          throw error;
        });
      }
      t.deepEqual(valuesOf(await client.fetch('bystander', 0)), ['kept']);
    }),
);
