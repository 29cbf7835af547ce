import { failure, unwrap, type Result } from '../../model/errors.ts';
import { OFFSETS_TOPIC } from '../../model/internal-topics.ts';
import type { Clock } from '../../platform/ports.ts';
import type { GroupLink } from '../workloads/client-process.ts';
import type { SeededRandom } from './seeded-random.ts';
import type { SimulatedNode } from './simulated-node.ts';

const TIMEOUT_MS = 5000;
const POLL_MS = 100;

/**
 * Stands in for a Kafka connection: it asks any node for the coordinator, and calls that node's
 * operations directly. Some answers are lost.
 */
export const groupLink =
  (nodes: readonly SimulatedNode[], clock: Clock, random: SeededRandom): GroupLink =>
  async (groupId, action) => {
    const call = <Value>(node: SimulatedNode, send: () => Promise<Result<Value>>) =>
      new Promise<Result<Value>>((settle) => {
        if (node.state !== 'ready') return settle(failure('UNAVAILABLE', `${node.host} is away.`));
        const { operations } = node;
        const deadlineMs = clock.monotonicMs() + TIMEOUT_MS;
        const lose = () =>
          settle(failure('UNAVAILABLE', `${node.host} did not answer.`, 'unknown'));
        const watch = () => {
          const isGone = node.state !== 'ready' || node.operations !== operations;
          if (isGone || clock.monotonicMs() > deadlineMs) lose();
          else timer = clock.setTimeout(watch, POLL_MS);
        };
        let timer = clock.setTimeout(watch, POLL_MS);
        void send().then((result) => {
          clock.clearTimeout(timer);
          clock.setTimeout(random.chance(0.02) ? lose : () => settle(result), 1);
        });
      });
    const asked = random.pick(nodes);
    const found = await call(asked, () =>
      asked.operations.findCoordinator(OFFSETS_TOPIC, groupId, 1000),
    );
    const coordinator = nodes.find(({ id }) => id === unwrap(found))!;
    return unwrap(await call(coordinator, () => action(coordinator.operations.groups)));
  };
