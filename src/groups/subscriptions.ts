/** Which topics a consumer group's members read, by list and by pattern. */
import { RE2JS, RE2JSException } from 're2js';
import type { ClusterView, TopicState } from '../model/cluster.ts';
import { failure, success, unwrap, type Failure, type Result } from '../model/errors.ts';
import { quote, type Uuid } from '../model/ids.ts';
import { isInternalTopic } from '../model/internal-topics.ts';
import type { SubscribedTopic } from './assignors.ts';
import type { Member } from './records.ts';

const MAX_PATTERN_LENGTH = 1000;
/** Matching a name takes at most this many steps for each character. */
const MAX_PROGRAM_SIZE = 1000;
/** RE2 refuses counted repeats that multiply to more. */
const MAX_REPEATS = 1000;
const MAX_EXPANDED_LENGTH = 100_000;
const STEPS_PER_SLICE = 500_000;

function compile(source: string): Result<RE2JS> {
  const refuse = (why: string) =>
    failure('INVALID_PATTERN', `The pattern ${quote(source)} ${why}.`);
  if (source.length > MAX_PATTERN_LENGTH)
    return refuse(`is longer than ${MAX_PATTERN_LENGTH} characters`);
  // Compiling writes counted repeats out, so it has to be bounded before it starts.
  let repeats = 1;
  for (const [, least, most] of source.matchAll(/\{(\d+),?(\d*)\}/g))
    repeats *= Math.max(1, Number(most || least));
  if (source.length * Math.min(repeats, MAX_REPEATS) > MAX_EXPANDED_LENGTH)
    return refuse('repeats too much');
  try {
    const program = RE2JS.compile(source);
    return program.programSize() > MAX_PROGRAM_SIZE
      ? refuse('is too costly to match')
      : success(program);
  } catch (error) {
    if (error instanceof RE2JSException) return refuse(`is not valid RE2: ${quote(error.message)}`);
    throw error;
  }
}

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
    const compiled = compile(source);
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

  reads({ topics, pattern }: Member, topic: TopicState): boolean {
    return (
      topics.includes(topic.name) || (pattern !== '' && matches(this.#patternOf(pattern), topic))
    );
  }

  /** The topics that exist and have subscribers, by id. Members go by their place in the list. */
  resolve(members: readonly Member[]): SubscribedTopic[] {
    const { topicsById, topicsByName } = this.#cluster;
    const matched = new Map<string, TopicState[]>([['', []]]);
    const subscribers = new Map<TopicState, number[]>();
    members.forEach(({ topics, pattern: source }, member) => {
      if (!matched.has(source)) {
        const pattern = this.#patternOf(source);
        matched.set(
          source,
          [...topicsById.values()].filter((topic) => matches(pattern, topic)),
        );
      }
      for (const topic of [
        ...topics.map((name) => topicsByName.get(name)),
        ...matched.get(source)!,
      ]) {
        if (!topic) continue;
        const list = subscribers.get(topic);
        if (!list) subscribers.set(topic, [member]);
        else if (list.at(-1) !== member) list.push(member);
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
      pattern = { program: unwrap(compile(source)), verdicts: new Map() };
      this.#patterns.set(source, pattern);
    }
    return pattern;
  }
}

function matches({ program, verdicts }: Pattern, { id, name }: TopicState): boolean {
  let verdict = verdicts.get(id);
  if (verdict === undefined)
    verdicts.set(id, (verdict = !isInternalTopic(name) && program.testExact(name)));
  return verdict;
}
