/** The same requests go to real Kafka and to Keelson, and the replies must agree. */
import test from 'ava';
import { startCluster } from '../../src/server/index.ts';
import { seededRequests } from './differential/requests.ts';
import { Subject } from './differential/subject.ts';
import { startKafka } from './peers/kafka-cluster.ts';
import { LIGHT_JVM } from './peers/kafka.ts';

const SEEDS = Number(process.env.KEELSON_DIFFERENTIAL_SEEDS ?? 20);
const REQUESTS_PER_SEED = 200;

// Kafka creates such a topic some time after its reply.
const settings = { 'auto.create.topics.enable': false };

const clusters = [];
let kafka;
let keelson;

test.before(async () => {
  clusters.push(await startKafka({ settings, jvmOptions: LIGHT_JVM }));
  clusters.push(await startCluster({ settings }));
  kafka = await Subject.connect(clusters[0].bootstrap);
  keelson = await Subject.connect(clusters[1].kafka[0]);
});

test.after.always(() => Promise.all(clusters.map((cluster) => cluster.stop())));

for (let seed = 1; seed <= SEEDS; seed++) {
  test(`Keelson answers the requests of seed ${seed} as Kafka does${seed <= 3 ? ' (quick)' : ''}`, async (t) => {
    const steps = seededRequests(seed, REQUESTS_PER_SEED);
    for (let step = steps.next().value; step;) {
      const [ours, theirs] = await Promise.all([keelson.answer(step), kafka.answer(step)]);
      t.deepEqual(
        ours,
        theirs,
        `${step.api.name} v${step.version} ${JSON.stringify(step.request)}`,
      );
      step = steps.next(theirs).value;
    }
  });
}
