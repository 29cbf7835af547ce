/** Aimed damage to a simulated node's files, and the signs that it has healed. */
import { unwrap } from '../../src/model/errors.ts';

/** Three voters that hold no data, so that brokers can fail without taking the quorum along. */
export const apart = { observers: 3 };

export const SEGMENTS = /^topics\/.*\.log$/;
export const JOURNAL = /^topics\/journal\/.*\.journal$/;

export const numbered = (count, from = 0) =>
  Array.from({ length: count }, (_, index) => `<value ${from + index}>`);

/** One batch for each value, so that offsets and values match. */
export async function appendEach(topic, node, values) {
  for (const value of values) unwrap(await topic.append(node, value));
}

/** Flips a bit of `text` wherever these files hold it. */
export async function corrupt(node, paths, text) {
  const { disk } = node.disk.mount();
  let hits = 0;
  for (const { path, bytes } of node.disk.files().filter(({ path }) => paths.test(path))) {
    const file = await disk.open(path);
    const position = (await file.read(0, bytes)).indexOf(text);
    await file.close();
    if (position < 0) continue;
    node.disk.flipBit(path, position);
    hits++;
  }
  if (hits === 0) throw new Error(`No file of node ${node.id} holds ${text}.`);
}

export function remove(node, paths) {
  const found = node.disk.files().filter(({ path }) => paths.test(path));
  if (found.length === 0) throw new Error(`Node ${node.id} has no file like ${paths}.`);
  for (const { path } of found) node.disk.remove(path);
}

export const allInSync = (cluster, topic) =>
  cluster.until('every replica is in sync', () => {
    const { replicas, isr, doubted } = topic.state;
    return isr.length === replicas.length && doubted.length === 0;
  });

/** What each replica serves from its own disk, once it can serve `count` values. */
export async function copies(cluster, topic, count) {
  const own = { fromFollower: true, forward: false };
  const read = async (node) => {
    for (let attempt = 0; ; attempt++) {
      const values = await topic.values(node, own).catch((error) => error);
      if (values.length >= count || attempt === 300) return values;
      await cluster.sleep(100);
    }
  };
  return Promise.all(topic.state.replicas.map((id) => read(cluster.node(id))));
}
