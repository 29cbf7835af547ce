/** When a node may take the quorum over with no election, and what it then writes. */
import type { NewRecord } from '../../metadata/records.ts';
import { afterQuorumLoss } from '../../metadata/recovery-rules.ts';
import type { Voter } from '../../model/cluster.ts';
import { eraOf, hasNextEra } from '../../model/eras.ts';
import type { LogPosition } from '../../model/log.ts';
import { hasMajority, isSameMember } from '../../raft/majority.ts';
import { comparePositions, positionOf } from '../../replication/epochs.ts';
import type { QuorumContext } from './context.ts';

/** If not, its log still names the voters that a forced recovery has replaced, or began to. */
export const knowsItsEra = ({ ballot, metadata }: QuorumContext): boolean =>
  eraOf(ballot.epoch) === eraOf(positionOf(metadata.log).epoch);

/** One that is being readmitted does not: its old seat is for ever silent. */
export function countsInElections(context: QuorumContext): boolean {
  const { member, metadata } = context;
  const seats = metadata.voters.filter(({ id }) => id === member.id);
  return knowsItsEra(context) && hasMajority(seats, (seat) => isSameMember(seat, member));
}

/** The operator may not reach all the nodes that this one does, so it looks for itself. */
export function findObjection(context: QuorumContext, seen: LogPosition): string | undefined {
  const { member, metadata, ballot, peers, logEnds } = context;
  const own = positionOf(metadata.log);
  if (own.endOffset === 0) return 'it has no metadata';
  if (comparePositions(seen, own) !== 0) return 'its metadata has changed since the plan was made';
  if (!hasNextEra(ballot.epoch)) return 'forced recoveries have used up the epochs of this cluster';

  const heard = [...peers.channels('control')].filter(
    ({ nodeId }) => !peers.isLost(nodeId, 'control'),
  );
  const running = [member, ...heard.map(({ nodeId, diskId }) => ({ id: nodeId, diskId }))];
  const runs = (voter: Voter) => running.some((one) => isSameMember(one, voter));
  if (knowsItsEra(context) && hasMajority(metadata.voters, runs)) {
    return 'it hears a majority of the voters, who elect a controller once they reach each other';
  }
  const ahead = heard.find((channel) => comparePositions(logEnds.get(channel) ?? own, own) > 0);
  return ahead && `node ${ahead.nodeId} runs and has more metadata, so name it in --bootstrap`;
}

export function seizureRecords({ member, metadata, ballot }: QuorumContext): NewRecord[] {
  const image = metadata.imageAtEnd();
  const address = image.brokers.get(member.id)?.endpoints.peer ?? '';
  const voters = [{ ...member, address }];
  return [{ voters: { voters } }, ...afterQuorumLoss(image, ballot.epoch)];
}
