import type { RE2JS } from 're2js';
import { onAbort } from '../client/cancellation.ts';
import type { Client, TopicSummary } from '../client/index.ts';
import { KeelsonError } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import { sleep } from '../model/sleep.ts';
import type { Clock } from '../platform/ports.ts';
import { forEachConcurrently, Semaphore } from '../storage/semaphore.ts';
import { GroupOffsets, type Locate } from './group-offsets.ts';
import { PartitionCopier } from './partition-copier.ts';
import { clustersBehind, matchTopic, releaseTopic } from './target-topic.ts';

export interface MirrorOptions {
  readonly source: Client;
  readonly target: Client;
  /** Each must match a whole name. */
  readonly topics: RE2JS;
  readonly groups: RE2JS;
  readonly prefix: string;
  readonly replicas: number | undefined;
  readonly exitAtEnd: boolean;
  /** Whether a topic may go back to a cluster that it came from. */
  readonly mayReturn: boolean;
  /** How often it looks for new topics, partitions, settings and group offsets. */
  readonly refreshMs: number;
  readonly clock: Clock;
  readonly signal: AbortSignal;
  /** Hears each thing once, until it changes. */
  readonly remark: (text: string) => void;
}

interface MirroredTopic {
  readonly sourceId: string;
  readonly targetId: string;
  readonly copiers: PartitionCopier[];
  readonly stop: AbortController;
}

/** Each holds a few megabytes. */
const PARTITIONS_CATCHING_UP = 16;
/** Past this, a partition that had caught up lets go of what arrives, and queues with those. */
const MAX_BACKLOG_BYTES = 128 * 1024 * 1024;
/** Each keeps a call open. A node takes 10,000 on a connection, and every other call would wait. */
const MAX_FOLLOWED_PARTITIONS = 9000;
const CALLS_AT_ONCE = 16;
const RETRY_MS = 1000;

/** Follows the source's topics and groups, with a copier for each partition. */
export class Mirror {
  readonly progress = { records: 0, bytes: 0 };
  /** What is not being mirrored, and why. */
  readonly problems = new Map<string, string>();
  readonly syncedGroups = new Set<string>();
  readonly #options: MirrorOptions;
  readonly #topics = new Map<string, MirroredTopic>();
  readonly #groups = new Map<string, GroupOffsets>();
  readonly #returning = new Set<string>();
  /** The copies that it has written to. One that is released is not taken over again. */
  readonly #targetIds = new Set<string>();
  readonly #backlog = { bytes: 0, maxBytes: MAX_BACKLOG_BYTES };
  readonly #running = new Set<Promise<void>>();
  readonly #catchingUp = new Semaphore(PARTITIONS_CATCHING_UP);
  #clusterIds = { source: '', target: '' };

  constructor(options: MirrorOptions) {
    this.#options = options;
  }

  get topics(): string[] {
    return [...this.#topics.keys()].sort();
  }

  async run(): Promise<void> {
    const { source, target, exitAtEnd, refreshMs, signal } = this.#options;
    const [from, to] = await Promise.all([source.describeCluster(), target.describeCluster()]);
    if (from.clusterId === to.clusterId) {
      const message = `The source and the target are both the cluster ${quote(from.clusterId)}.`;
      throw new KeelsonError('INVALID_REQUEST', message);
    }
    this.#clusterIds = { source: from.clusterId, target: to.clusterId };
    // At the start it is fatal: a mirror that copies nothing must not look as if it ran.
    if (!exitAtEnd) this.#checkCount(await this.#listWanted());
    do {
      await this.#attempt('The list of topics', () => this.#followTopics());
      if (exitAtEnd) await Promise.all(this.#running);
      await this.#attempt('The list of groups', () => this.#followGroups());
      if (!exitAtEnd) await this.#sleep(refreshMs, signal);
    } while (!exitAtEnd && !signal.aborted);
    for (const { stop } of this.#topics.values()) stop.abort();
    await Promise.all(this.#running);
  }

  /** Once `run` has ended, makes each copy an ordinary topic. */
  release(): Promise<void> {
    const { target, prefix } = this.#options;
    return forEachConcurrently(this.topics, CALLS_AT_ONCE, (name) =>
      releaseTopic(target, prefix + name),
    );
  }

  async #listWanted(): Promise<TopicSummary[]> {
    const { source, topics, signal } = this.#options;
    const listed = await source.listTopics({ signal });
    return listed.filter(({ name, internal }) => !internal && topics.matches(name));
  }

  async #followTopics(): Promise<void> {
    const wanted = await this.#listWanted();
    const ids = new Set(wanted.map(({ id }) => id));
    for (const [name, { sourceId }] of this.#topics) {
      if (ids.has(sourceId)) continue;
      this.#drop(name);
      this.#options.remark(`Topic ${name} was deleted at the source. Its copy stays.`);
    }
    this.#checkCount(wanted);
    await forEachConcurrently(wanted, CALLS_AT_ONCE, async (topic) => {
      await this.#attempt(`Topic ${topic.name}`, () => this.#followTopic(topic));
    });
  }

  /** Copies that run go on, but nothing is added to them. */
  #checkCount(wanted: readonly TopicSummary[]): void {
    const count = wanted
      .filter(({ id }) => !this.#returning.has(id))
      .reduce((sum, { partitionCount }) => sum + partitionCount, 0);
    if (this.#options.exitAtEnd || count <= MAX_FOLLOWED_PARTITIONS) return;
    const message = `${count} partitions match, and one mirror can follow ${MAX_FOLLOWED_PARTITIONS}. Share the topics among several mirrors, or use --exit-at-end.`;
    throw new KeelsonError('POLICY_VIOLATION', message);
  }

  async #followTopic({ name, id }: TopicSummary): Promise<void> {
    const { source, target, prefix, replicas, mayReturn, signal, remark } = this.#options;
    if (signal.aborted || this.#returning.has(id)) return;
    const from = await source.describeTopic(name, { copies: false, signal });
    if (!mayReturn && clustersBehind(from).includes(this.#clusterIds.target)) {
      this.#returning.add(id);
      return remark(`Topic ${name} came from the target, so it is not mirrored back.`);
    }
    const mayAdopt = (targetId: string) => !this.#targetIds.has(targetId);
    const wanted = { client: target, name: prefix + name, replicas, mayAdopt, signal };
    const to = await matchTopic(from, this.#clusterIds.source, wanted).catch((error: unknown) => {
      // It is no longer ours, and neither are the offsets that groups have in it.
      if ((error as KeelsonError).code === 'TOPIC_EXISTS') this.#drop(name);
      throw error;
    });
    this.#targetIds.add(to.id);

    const known = this.#topics.get(name);
    if (known && (known.targetId !== to.id || known.sourceId !== from.id)) this.#drop(name);
    const topic = this.#topics.get(name) ?? {
      sourceId: from.id,
      targetId: to.id,
      copiers: [],
      stop: new AbortController(),
    };
    this.#topics.set(name, topic);
    for (const { partition } of from.partitions.slice(topic.copiers.length)) {
      const subject = `Partition ${name}/${partition}`;
      const copier = new PartitionCopier(
        { client: source, name, id: from.id },
        { client: target, name: to.name, id: to.id },
        partition,
        this.#backlog,
        {
          copied: (records, bytes) => {
            this.progress.records += records;
            this.progress.bytes += bytes;
          },
          missed: (first, end) =>
            remark(
              `${subject}: the source deleted offsets ${first} to ${end - 1} before they were copied.`,
            ),
          waits: (offset) =>
            remark(`${subject}: waiting for the transaction that is open from offset ${offset}.`),
        },
      );
      topic.copiers.push(copier);
      const running = this.#keepCopying(
        subject,
        copier,
        AbortSignal.any([signal, topic.stop.signal]),
      );
      this.#running.add(running);
      void running.then(() => this.#running.delete(running));
    }
  }

  #drop(name: string): void {
    this.#topics.get(name)?.stop.abort();
    this.#topics.delete(name);
  }

  async #keepCopying(subject: string, copier: PartitionCopier, signal: AbortSignal): Promise<void> {
    const { exitAtEnd } = this.#options;
    const attempt = (copy: () => Promise<void>) =>
      this.#attempt(subject, () => pastRaces(copy), signal);
    const catchUp = () => (exitAtEnd ? copier.copyAll(signal) : copier.copy('end', signal));
    while (!signal.aborted) {
      const hasCaughtUp = await this.#catchingUp.run(() => attempt(catchUp));
      if (exitAtEnd) return;
      if (hasCaughtUp) await attempt(() => copier.copy(undefined, signal));
      await this.#sleep(RETRY_MS, signal);
    }
    this.problems.delete(subject);
  }

  async #followGroups(): Promise<void> {
    const { source, target, groups, prefix, signal } = this.#options;
    const locate: Locate = (topic, partition) => {
      const copiedOffset = this.#topics.get(topic)?.copiers[partition]?.copiedOffset;
      return copiedOffset === undefined ? undefined : { name: prefix + topic, copiedOffset };
    };
    const listed = await source.listGroups({ signal });
    const wanted = new Set(
      listed.map(({ group }) => group).filter((group) => groups.matches(group)),
    );
    for (const group of this.#groups.keys()) if (!wanted.has(group)) this.#groups.delete(group);
    await forEachConcurrently(wanted, CALLS_AT_ONCE, async (group) => {
      const offsets = this.#groups.get(group) ?? new GroupOffsets(source, target, group);
      this.#groups.set(group, offsets);
      await this.#attempt(`Group ${quote(group)}`, async () => {
        if (await offsets.sync(locate, signal)) this.syncedGroups.add(group);
      });
    });
  }

  /** One subject's trouble does not stop the others. Says whether the work was done. */
  async #attempt(subject: string, work: () => Promise<void>, signal = this.#options.signal) {
    try {
      await work();
      if (this.problems.delete(subject))
        this.#options.remark(`${subject} is being mirrored again.`);
      return true;
    } catch (error) {
      if (!(error instanceof KeelsonError)) throw error;
      if (signal.aborted || this.problems.get(subject) === error.message) return false;
      this.problems.set(subject, error.message);
      this.#options.remark(`${subject}: ${error.message}`);
      return false;
    }
  }

  async #sleep(delayMs: number, signal: AbortSignal): Promise<void> {
    if (!signal.aborted) await sleep(this.#options.clock, delayMs, (wake) => onAbort(signal, wake));
  }
}

/** A write that was made twice, or by a predecessor that was killed, only means reading the end again. */
async function pastRaces(copy: () => Promise<void>) {
  for (;;) {
    try {
      return await copy();
    } catch (error) {
      if ((error as KeelsonError).code !== 'UNEXPECTED_OFFSET') throw error;
    }
  }
}
