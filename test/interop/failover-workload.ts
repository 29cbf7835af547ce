/** One producer for each of a client's codecs, and one consumer, all busy when a broker is killed. */
import { launch, outputOf } from './peers/program.ts';
import { startConsumer } from './running-consumer.ts';

const KEYS = 24;
const BURST_START = 1000;
const BURST_END = 5000;
const RECORDS = 6000;

/** Some clients compress a batch only if that shrinks it. This shrinks, even alone. */
const PADDING = 'x'.repeat(200);

/** The key and the value both name the codec, and the value counts that producer's records. */
const linesOf = (codec, from, to) =>
  Array.from({ length: to - from }, (_, index) => from + index).map(
    (count) => `${codec}-${count % KEYS}\t${codec}:${count}:${PADDING}`,
  );

export async function runThroughKill(t, { client, bootstrap, topic, killDuring }) {
  const commands = [];
  for (const codec of client.codecs) commands.push(await client.producer(bootstrap, topic, codec));
  const consumer = startConsumer(t, await client.consumer(bootstrap, topic));
  const producers = commands.map((command) => launch(command));
  t.teardown(() => producers.forEach((producer) => producer.kill('SIGKILL')));

  const send = (from, to) =>
    client.codecs.forEach((codec, index) => {
      producers[index].stdin.write(`${linesOf(codec, from, to).join('\n')}\n`);
    });
  const seen = (codec, count) =>
    consumer.until(`record ${count} in ${codec}`, inNewLines(`\t${codec}:${count}:`));

  async function drive() {
    send(0, BURST_START);
    for (const codec of client.codecs) await seen(codec, 0);
    await consumer.until('partition 0', (lines) => lines.some((line) => line.startsWith('0\t')));
    await killDuring(() => send(BURST_START, BURST_END));
    send(BURST_END, RECORDS);
    for (const producer of producers) producer.stdin.end();
  }
  await Promise.all([drive(), ...producers.map(outputOf)]);

  const sent = client.codecs.flatMap((codec) => linesOf(codec, 0, RECORDS));
  await consumer.until('all of them', (lines) => lines.length >= sent.length);
  return { sent, consumed: consumer.lines };
}

/** A condition that looks at each line once, however often it is asked. */
function inNewLines(part) {
  let checked = 0;
  return (lines) => {
    const fresh = lines.slice(checked);
    checked = lines.length;
    return fresh.some((line) => line.includes(part));
  };
}
