import { describeTopic, type TopicDescription } from './descriptions.ts';
import type { Nodes } from './nodes.ts';

const MIN_REFRESH_INTERVAL_MS = 250;

/** A busy producer notices new partitions within this time. */
const MAX_AGE_MS = 30_000;

/** Where a topic's leaders are. Only a speed-up: a node that does not lead forwards. */
export class Routes {
  readonly #nodes: Nodes;
  #topic: TopicDescription;
  #refreshedAtMs: number;
  #refreshing = false;

  constructor(nodes: Nodes, topic: TopicDescription) {
    this.#nodes = nodes;
    this.#topic = topic;
    this.#refreshedAtMs = nodes.ports.clock.monotonicMs();
  }

  get topic(): TopicDescription {
    return this.#topic;
  }

  get #ageMs(): number {
    return this.#nodes.ports.clock.monotonicMs() - this.#refreshedAtMs;
  }

  leaderOf(partition: number): string | undefined {
    return this.#nodes.addressOf(this.#topic.partitions[partition]?.leader ?? null);
  }

  refreshIfOld(): void {
    if (this.#ageMs > MAX_AGE_MS) this.refresh();
  }

  /** In the background, and not too often. */
  refresh(prefer?: string): void {
    if (this.#refreshing || this.#ageMs < MIN_REFRESH_INTERVAL_MS) return;
    this.#refreshing = true;
    void Promise.allSettled([
      this.#nodes.describeCluster({ prefer }),
      describeTopic(this.#nodes, this.#topic.name, { prefer }).then(
        (topic) => (this.#topic = topic),
      ),
    ]).then(() => {
      // If it failed, the requests that follow the old routes will meet the cause and report it.
      this.#refreshing = false;
      this.#refreshedAtMs = this.#nodes.ports.clock.monotonicMs();
    });
  }
}
