/** The cluster, as far as one caller may see it. */
import type { ClusterView, TopicState } from '../model/cluster.ts';
import type { Rights } from './rights.ts';

export function visibleCluster(cluster: ClusterView, rights: Rights): ClusterView {
  return {
    get clusterId() {
      return cluster.clusterId;
    },
    get offset() {
      return cluster.offset;
    },
    get voters() {
      return rights.permits('Describe', 'cluster') ? cluster.voters : [];
    },
    // Every client needs these to find its way.
    brokers: cluster.brokers,
    topicsByName: new VisibleTopics(cluster.topicsByName, rights),
    topicsById: new VisibleTopics(cluster.topicsById, rights),
  };
}

/**
 * The topics that the caller may describe. With ACLs that may be old it lists none. It still finds
 * them one by one, since a reader would take a missing topic for a deleted one.
 */
class VisibleTopics implements ReadonlyMap<string, TopicState> {
  readonly #all: ReadonlyMap<string, TopicState>;
  readonly #rights: Rights;

  constructor(all: ReadonlyMap<string, TopicState>, rights: Rights) {
    this.#all = all;
    this.#rights = rights;
  }

  get size(): number {
    return this.#listed().size;
  }

  get(key: string): TopicState | undefined {
    const topic = this.#all.get(key);
    return topic && this.#rights.permits('Describe', 'topic', topic.name) ? topic : undefined;
  }

  has(key: string): boolean {
    return this.get(key) !== undefined;
  }

  keys() {
    return this.#listed().keys();
  }

  values() {
    return this.#listed().values();
  }

  entries() {
    return this.#listed().entries();
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  forEach(visit: (topic: TopicState, key: string, map: this) => void): void {
    for (const [key, topic] of this) visit(topic, key, this);
  }

  #listed(): Map<string, TopicState> {
    return new Map(this.#rights.areCurrent ? [...this.#all].filter(([key]) => this.has(key)) : []);
  }
}
