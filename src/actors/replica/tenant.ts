/** How a leader lets a coordinator write to its log. */
import { failure, type Failure } from '../../model/errors.ts';
import type { Settle } from '../../replication/wait-queue.ts';
import type { LedLog } from '../coordinator-runtime.ts';
import type { ReplicaContext } from './context.ts';
import { diskFull, leadOf, notEnoughReplicas } from './leading.ts';

const asCoordinator =
  (settle: Settle): Settle =>
  (why) =>
    settle(why?.code === 'NOT_LEADER' ? { ...why, code: 'NOT_COORDINATOR' } : why);

/** `now` gives the replica's context, and whether its chart takes writes, at a later time. */
export function ledLog(
  context: ReplicaContext,
  now: () => { context: ReplicaContext; takesWrites: boolean },
): LedLog {
  const { partition, wantTick } = context;
  const lead = leadOf(context);
  const { leadership, inSync } = lead;
  return {
    get endOffset() {
      return partition.log.endOffset;
    },
    get refusal(): Failure | undefined {
      const replica = now();
      if (!replica.takesWrites || replica.context.lead !== lead) {
        return failure('NOT_COORDINATOR', `${partition.label} is changing its leader.`);
      }
      const { fullMember } = inSync;
      if (inSync.hasEnoughLiveMembers && fullMember === undefined) return undefined;
      wantTick();
      if (fullMember !== undefined) return diskFull(replica.context, fullMember);
      return { ...notEnoughReplicas(replica.context), code: 'COORDINATOR_NOT_AVAILABLE' };
    },
    append(batch) {
      leadership.append(batch);
      partition.apply(batch);
      wantTick();
      lead.tenant?.appended(batch);
    },
    whenCommitted(offset, deadlineMs, settle) {
      leadership.whenCommitted(offset, deadlineMs, asCoordinator(settle));
      wantTick();
    },
    whenCertain(deadlineMs, settle) {
      leadership.whenCertain(deadlineMs, asCoordinator(settle));
      wantTick();
    },
  };
}
