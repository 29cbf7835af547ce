import type { ResourceType } from '../model/access-operations.ts';
import type { OperationSet } from './acl-table.ts';

export const MAX_DECISIONS = 50_000;
const MAX_NAME_LENGTH = 256;

type ByAsker = Map<object, Map<string, OperationSet>>;

/**
 * What a node has decided lately. The bound is on all callers together, since each of thousands may
 * list every topic. A full one starts over, which costs a constant time for each decision.
 */
export class DecisionCache {
  readonly #byType: Record<ResourceType, ByAsker> = {
    topic: new Map(),
    group: new Map(),
    cluster: new Map(),
    'transactional-id': new Map(),
  };
  #addedCount = 0;

  find(asker: object, type: ResourceType, name: string): OperationSet | undefined {
    return this.#byType[type].get(asker)?.get(name);
  }

  keep(asker: object, type: ResourceType, name: string, operations: OperationSet): void {
    if (name.length > MAX_NAME_LENGTH) return;
    if (this.#addedCount++ === MAX_DECISIONS) {
      for (const byAsker of Object.values(this.#byType)) byAsker.clear();
      this.#addedCount = 1;
    }
    const byAsker = this.#byType[type];
    const own = byAsker.get(asker) ?? new Map<string, OperationSet>();
    byAsker.set(asker, own.set(name, operations));
  }

  forget(asker: object): void {
    for (const byAsker of Object.values(this.#byType)) byAsker.delete(asker);
  }
}
