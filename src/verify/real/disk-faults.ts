/**
 * Damage that a cluster with three replicas of everything must survive. Damage to a segment can go
 * unnoticed for long, so only one node of a run ever suffers it. Any node may lose all that it has,
 * but only while the cluster is whole. That always leaves a third copy.
 */
import {
  closeSync,
  ftruncateSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeSync,
} from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '../../client/index.ts';
import { KeelsonError } from '../../model/errors.ts';
import type { FaultyNode } from '../../server/faults/node-process.ts';
import type { SeededRandom } from '../simulator/seeded-random.ts';
import { orRefusal } from '../workloads/recorder.ts';
import type { Harm } from './nemesis.ts';
import { revive, type LocalFault, type LocalStrike } from './process-faults.ts';

const REPLICAS = 3;
const ASK_TIMEOUT_MS = 2000;
const MAX_VOTER_SILENCE_MS = 1000;
const WHOLENESS_ATTEMPTS = 6;
const RETRY_MS = 500;

const SEGMENT = /^topics\/[^/]+\/\d{20}\.log$/;
const INDEX = /^topics\/[^/]+\/(.*index|leader-epoch-checkpoint)$/;
const VITAL_FILES = [
  /^topics\/journal\/\d+\.journal$/,
  /\/(checkpoint|base-\d+)$/,
  /^(identity|election)$/,
  /^metadata\/.*\.(log|journal)$/,
];

/** A node that runs may remove any file at any moment. */
function unlessGone<Value>(action: () => Value): Value | undefined {
  try {
    return action();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}

/** The path of a file that is not empty. */
function pickFile({ dataDir }: FaultyNode, pattern: RegExp, random: SeededRandom) {
  return unlessGone(() =>
    random
      .shuffle(readdirSync(dataDir, { recursive: true, encoding: 'utf8' }))
      .filter((name) => pattern.test(name))
      .map((name) => join(dataDir, name))
      .find((path) => statSync(path).size > 0),
  );
}

/** Says what it did. */
function harmFile(path: string, how: 'flip' | 'cut' | 'remove', random: SeededRandom) {
  return unlessGone(() => {
    const content = readFileSync(path);
    // Much of a journal file is padding, so it seeks a byte that is in use.
    const used = content.subarray(0, random.integer(1, content.length)).findLastIndex(Boolean);
    const position = Math.max(0, used - random.integer(0, 20));
    if (how === 'remove') {
      rmSync(path);
      return 'removed';
    }
    const file = openSync(path, 'r+');
    try {
      if (how === 'cut') ftruncateSync(file, position);
      else
        writeSync(
          file,
          Buffer.of(content[position]! ^ (1 << random.integer(0, 7))),
          0,
          1,
          position,
        );
    } finally {
      closeSync(file);
    }
    return `${how === 'cut' ? 'cut' : 'flipped'} at byte ${position}`;
  });
}

const anyHarm = (random: SeededRandom) => random.pick(['flip', 'flip', 'cut', 'remove'] as const);

const nameOf = ({ id, dataDir }: FaultyNode, path: string, deed: string) =>
  `node ${id}: ${relative(dataDir, path)} ${deed}`;

/** Goes by what the node that was last harmed says, since its view cannot be from before the harm. */
async function isWhole({ cluster }: LocalStrike, witness: FaultyNode, voterIds: readonly number[]) {
  if (!cluster.nodes.every(({ joined, frozen }) => joined && !frozen)) return false;
  const client = new Client({ bootstrap: witness.grpc, timeoutMs: ASK_TIMEOUT_MS });
  const partitionsOf = async (topics: readonly { name: string }[]) => {
    const described = topics.map(({ name }) => client.describeTopic(name, { copies: true }));
    return (await Promise.all(described)).flatMap(({ partitions }) => partitions);
  };
  const ask = async () => {
    const { voters, observers } = await client.describeQuorum();
    const isReadmitted = (id: number) =>
      voters.filter((voter) => voter.id === id).length === 1 &&
      !observers.some((observer) => observer.id === id);
    if (![...voterIds, ...voters.map(({ id }) => id)].every(isReadmitted)) return false;
    if (voters.some(({ silentMs }) => (silentMs ?? Infinity) > MAX_VOTER_SILENCE_MS)) return false;
    const topics = await client.listTopics();
    const [before, after] = [await partitionsOf(topics), await partitionsOf(topics)];
    // A node that has lost records may still be listed as in sync, so each must show that it has them.
    return after.every(({ leader, replicas, outOfSync, copies }, index) => {
      const committed = Math.max(
        ...(before[index]?.copies ?? []).map((copy) => copy.highWatermark),
      );
      const complete = copies.filter(
        ({ endOffset, damage }) => endOffset >= committed && damage.length === 0,
      );
      const isPlaced = leader !== null && outOfSync.length === 0 && replicas.length >= REPLICAS;
      return isPlaced && complete.length === replicas.length;
    });
  };
  const answer = await orRefusal(ask()).finally(() => client.close());
  return !(answer instanceof KeelsonError) && answer;
}

export function diskFaults(
  badDiskId: number,
  voterIds: readonly number[],
  beforeDamage: (nodeId: number) => void,
) {
  let isBusy = false;
  let lastWrecked: FaultyNode | undefined;

  /** One at a time, from a whole cluster to the mending. */
  const whenWhole =
    (fault: LocalFault): LocalFault =>
    async (strike) => {
      if (isBusy) return undefined;
      isBusy = true;
      let harm: Harm | undefined;
      for (let attempt = 0; attempt < WHOLENESS_ATTEMPTS; attempt++) {
        if (await isWhole(strike, lastWrecked ?? strike.node, voterIds)) {
          harm = await fault(strike);
          break;
        }
        await sleep(RETRY_MS);
      }
      isBusy = harm !== undefined;
      const mend = async () => {
        await harm?.mend?.();
        isBusy = false;
      };
      return harm && { ...harm, mend };
    };

  /** The node is killed or stopped, harmed, and started again. */
  const wrecking = (harm: (strike: LocalStrike) => string | undefined) =>
    whenWhole(async (strike) => {
      const { node, random } = strike;
      await (random.chance(0.7) ? node.kill() : node.stop());
      lastWrecked = node;
      beforeDamage(node.id);
      const target = harm(strike);
      const mend = () => revive([node]);
      if (target !== undefined) return { target, mend };
      await mend();
      return undefined;
    });

  /** The node runs on, and finds out when it reads or scrubs the file. */
  const rotting = (pattern: RegExp, drawHarm: typeof anyHarm) =>
    whenWhole(({ cluster, random }) => {
      const node = cluster.node(badDiskId);
      beforeDamage(node.id);
      const path = pickFile(node, pattern, random);
      const deed = path && harmFile(path, drawHarm(random), random);
      return path && deed ? { target: nameOf(node, path, deed) } : undefined;
    });

  return {
    'damage-segment': rotting(SEGMENT, (random) => random.pick(['flip', 'flip', 'cut'] as const)),
    'damage-index': rotting(INDEX, anyHarm),
    'damage-node': wrecking(({ node, random }) => {
      const path = pickFile(node, random.pick(VITAL_FILES), random);
      const deed = path && harmFile(path, anyHarm(random), random);
      if (!path || !deed) return undefined;
      const spareDeed = random.chance(0.5) && harmFile(`${path}.copy`, anyHarm(random), random);
      return nameOf(node, path, spareDeed ? `${deed}, and its copy ${spareDeed}` : deed);
    }),
    'remove-partition': wrecking(({ node, random }) => {
      const path = pickFile(node, SEGMENT, random);
      if (path) rmSync(dirname(path), { recursive: true });
      return path && nameOf(node, dirname(path), 'removed');
    }),
    wipe: wrecking(({ node: { id, dataDir } }) => {
      for (const name of readdirSync(dataDir)) {
        if (name !== 'logs') rmSync(join(dataDir, name), { recursive: true });
      }
      return `node ${id}`;
    }),
  } satisfies Record<string, LocalFault>;
}
