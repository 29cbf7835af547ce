/** Which topics a consumer group's members read, by list and by pattern. */
import type { RE2JS } from 're2js';
import type { ClusterView, TopicState } from '../model/cluster.ts';
import { unwrap, type Failure } from '../model/errors.ts';
import type { Uuid } from '../model/ids.ts';
import { isInternalTopic } from '../model/internal-topics.ts';
import { compilePattern } from '../model/pattern.ts';
import type { SubscribedTopic } from './assignors.ts';
import type { Member } from './records.ts';

const STEPS_PER_SLICE = 500_000;

interface Pattern {
  readonly program: RE2JS;
  readonly verdicts: Map<Uuid, boolean>;
}

/** One group's. It remembers what each pattern made of each topic. */
export class Subscriptions {
  readonly #cluster: ClusterView;
  readonly #patterns = new Map<string, Pattern>();

  constructor(cluster: ClusterView) {
    this.#cluster = cluster;
  }

  checkPattern(source: string): Failure | undefined {
    if (source === '' || this.#patterns.has(source)) return undefined;
    const compiled = compilePattern(source);
    return compiled.ok ? undefined : compiled;
  }

  /** Does a slice of the matching that `resolve` would do. Says whether that was all of it. */
  prepare(members: Iterable<Member>): boolean {
    const { topicsById } = this.#cluster;
    const sources = new Set(Array.from(members, ({ pattern }) => pattern).filter(Boolean));
    for (const source of this.#patterns.keys())
      if (!sources.has(source)) this.#patterns.delete(source);
    let steps = 0;
    for (const source of sources) {
      const pattern = this.#patternOf(source);
      for (const id of pattern.verdicts.keys())
        if (!topicsById.has(id)) pattern.verdicts.delete(id);
      for (const topic of topicsById.values()) {
        if (pattern.verdicts.has(topic.id)) continue;
        if (steps > STEPS_PER_SLICE) return false;
        steps += topic.name.length * pattern.program.programSize();
        matches(pattern, topic);
      }
    }
    return true;
  }

  reads(member: Member, topic: TopicState): boolean {
    const { topics, pattern } = member;
    if (topics.includes(topic.name)) return true;
    return pattern !== '' && isOpenTo(member, topic) && matches(this.#patternOf(pattern), topic);
  }

  /** The topics that exist and have subscribers, by id. Members go by their place in the list. */
  resolve(members: readonly Member[]): SubscribedTopic[] {
    const { topicsById, topicsByName } = this.#cluster;
    const matched = new Map<string, TopicState[]>([['', []]]);
    const subscribers = new Map<TopicState, number[]>();
    members.forEach((member, number) => {
      const { topics, pattern: source } = member;
      if (!matched.has(source)) {
        const pattern = this.#patternOf(source);
        matched.set(
          source,
          [...topicsById.values()].filter((topic) => matches(pattern, topic)),
        );
      }
      const byPattern = matched.get(source)!.filter((topic) => isOpenTo(member, topic));
      for (const topic of [...topics.map((name) => topicsByName.get(name)), ...byPattern]) {
        if (!topic) continue;
        const list = subscribers.get(topic);
        if (!list) subscribers.set(topic, [number]);
        else if (list.at(-1) !== number) list.push(number);
      }
    });
    return Array.from(subscribers, ([{ id, partitions }, list]) => ({
      id,
      partitionCount: partitions.length,
      subscribers: list,
    })).sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  #patternOf(source: string): Pattern {
    let pattern = this.#patterns.get(source);
    if (!pattern) {
      pattern = { program: unwrap(compilePattern(source)), verdicts: new Map() };
      this.#patterns.set(source, pattern);
    }
    return pattern;
  }
}

function matches({ program, verdicts }: Pattern, { id, name }: TopicState): boolean {
  let verdict = verdicts.get(id);
  if (verdict === undefined) verdicts.set(id, (verdict = program.testExact(name)));
  return verdict;
}

/** In Kafka, a pattern also matches the internal topics. Nobody who writes `.*` over gRPC means that. */
const isOpenTo = ({ isGrpc }: Member, { name }: TopicState) => !isGrpc || !isInternalTopic(name);
