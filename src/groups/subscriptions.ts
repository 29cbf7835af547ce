/** Which topics a consumer group's members read, by list and by pattern. */
import type { RE2JS } from 're2js';
import type { TopicRights } from '../model/access.ts';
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
  readonly #rights: TopicRights;
  readonly #patterns = new Map<string, Pattern>();

  constructor(cluster: ClusterView, rights: TopicRights) {
    this.#rights = rights;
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
    return topics.includes(topic.name) || (pattern !== '' && this.#isMatch(member, topic));
  }

  /**
   * The topics that exist and have subscribers, by id. Members go by their place in the list. Most
   * ask for the same, so each subscription is resolved once, and topics share their subscribers.
   */
  resolve(members: readonly Member[]): SubscribedTopic[] {
    const alike = new Map<string, number[]>();
    members.forEach(({ isGrpc, pattern, topics, principal, principalHost }, number) =>
      addTo(alike, JSON.stringify([isGrpc, pattern, topics, principal, principalHost]), number),
    );
    const parties = [...alike.values()];
    const partiesOf = new Map<TopicState, number[]>();
    parties.forEach(([first], party) => {
      for (const topic of this.#topicsOf(members[first!]!)) addTo(partiesOf, topic, party);
    });
    const audiences = new Map<string, number[]>();
    return Array.from(partiesOf, ([{ id, partitions }, readers]) => {
      const key = readers.join();
      const subscribers =
        audiences.get(key) ?? readers.flatMap((party) => parties[party]!).sort((a, b) => a - b);
      audiences.set(key, subscribers);
      return { id, partitionCount: partitions.length, subscribers };
    }).sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  #topicsOf(member: Member): Set<TopicState> {
    const { topicsById, topicsByName } = this.#cluster;
    const topics = new Set(member.topics.flatMap((name) => topicsByName.get(name) ?? []));
    if (member.pattern === '') return topics;
    for (const topic of topicsById.values()) if (this.#isMatch(member, topic)) topics.add(topic);
    return topics;
  }

  #isMatch(member: Member, topic: TopicState): boolean {
    if (!isOpenTo(member, topic) || !matches(this.#patternOf(member.pattern), topic)) return false;
    const { principal, principalHost: host, isGrpc } = member;
    // Kafka asks only for Describe, and leaves its clients to fail at the fetch.
    const operation = isGrpc ? 'Read' : 'Describe';
    return !principal || this.#rights.permitsOnTopic({ principal, host }, operation, topic.name);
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

function addTo<Key>(lists: Map<Key, number[]>, key: Key, number: number): void {
  const list = lists.get(key);
  if (list) list.push(number);
  else lists.set(key, [number]);
}

function matches({ program, verdicts }: Pattern, { id, name }: TopicState): boolean {
  let verdict = verdicts.get(id);
  if (verdict === undefined) verdicts.set(id, (verdict = program.testExact(name)));
  return verdict;
}

/** In Kafka, a pattern also matches the internal topics. Nobody who writes `.*` over gRPC means that. */
const isOpenTo = ({ isGrpc }: Member, { name }: TopicState) => !isGrpc || !isInternalTopic(name);
