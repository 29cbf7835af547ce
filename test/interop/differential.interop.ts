/** The same requests go to real Kafka and to Keelson, and the replies must agree. */
import test from 'ava';
import { startCluster } from '../../src/server/index.ts';
import { seededRandom } from '../../src/verify/simulator/seeded-random.ts';
import { ONE_COORDINATOR } from '../support/kafka-coordinated.ts';
import { groupStep } from './differential/group-steps.ts';
import { comparable, joinParty } from './differential/party.ts';
import { seededRequests } from './differential/requests.ts';
import { Subject } from './differential/subject.ts';
import { transactionStep } from './differential/transaction-steps.ts';
import { startKafka } from './peers/kafka-cluster.ts';
import { LIGHT_JVM } from './peers/kafka.ts';

const SEEDS = Number(process.env.KEELSON_DIFFERENTIAL_SEEDS ?? 20);
const REQUESTS_PER_SEED = 200;
const STEPS_PER_SEED = 80;

const settings = {
  // Kafka creates such a topic some time after its reply.
  'auto.create.topics.enable': false,
  'group.initial.rebalance.delay.ms': 0,
  ...ONE_COORDINATOR,
};
/** Kafka would otherwise put off an assignment that follows another within a second. */
const kafkaSettings = {
  ...settings,
  'group.consumer.assignment.interval.ms': 0,
  'group.consumer.assignor.offload.enable': false,
};

const clusters = [];
let kafka;
let keelson;

test.before(async () => {
  clusters.push(await startKafka({ settings: kafkaSettings, jvmOptions: LIGHT_JVM }));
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

// These come last, since the internal topics that they create differ in their settings.
for (const [area, drawStep] of Object.entries({ group: groupStep, transaction: transactionStep })) {
  for (let seed = 1; seed <= SEEDS; seed++) {
    test(`Keelson takes the ${area} steps of seed ${seed} as Kafka does${seed <= 3 ? ' (quick)' : ''}`, async (t) => {
      const name = `${area}${seed}`;
      const addresses = [clusters[1].kafka[0], clusters[0].bootstrap];
      const parties = await Promise.all(addresses.map((address) => joinParty(t, address, name)));
      const random = seededRandom(seed);
      const story = [];
      for (let count = 0; count < STEPS_PER_SEED; count++) {
        const [title, act] = drawStep(random, name);
        const [ours, theirs] = await Promise.all(
          parties.map(async (party) => comparable(await act(party))),
        );
        story.push(`${title} -> ${JSON.stringify(theirs)}`.slice(0, 400));
        t.deepEqual(ours, theirs, story.join('\n'));
      }
    });
  }
}
