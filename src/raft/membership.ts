/**
 * Changes to the set of voters. Each adds or removes one, so any majority of the old set meets any
 * majority of the new. That holds only if the change before it has committed, and if the leader has
 * committed in its own epoch, which buries any change that an earlier leader left half done.
 */
import type { BrokerState, Voter } from '../model/cluster.ts';
import { failure, success, type Result } from '../model/errors.ts';
import { hasMajority, isSameMember, type Member } from './majority.ts';

export interface Membership {
  readonly voters: readonly Voter[];
  readonly brokers: ReadonlyMap<number, BrokerState>;
  readonly hasUncommittedChange: boolean;
  /** It follows the leader now, or is the leader, and holds all that is committed. */
  isCaughtUp(member: Member): boolean;
}

const refuse = (message: string) => failure('INVALID_VOTER_CHANGE', message);

const asVoter = ({ id, voterDiskId, endpoints }: BrokerState): Voter => ({
  id,
  diskId: voterDiskId,
  address: endpoints.peer,
});

export function addVoter(membership: Membership, nodeId: number): Result<Voter[]> {
  const broker = membership.brokers.get(nodeId);
  if (!broker) return refuse(`Node ${nodeId} is not a broker of this cluster. Start it first.`);
  const joining = asVoter(broker);
  if (broker.isBrokerOnly && !membership.voters.some(({ id }) => id === nodeId)) {
    return refuse(`Node ${nodeId} cannot vote: its process.roles lacks "controller".`);
  }
  if (membership.voters.some((voter) => isSameMember(voter, joining))) {
    return refuse(`Node ${nodeId} is already a voter.`);
  }
  if (!membership.isCaughtUp(joining)) {
    return failure('UNAVAILABLE', `Node ${nodeId} has not caught up with the metadata log.`);
  }
  return change(membership, [...membership.voters, joining]);
}

export function removeVoter(membership: Membership, nodeId: number): Result<Voter[]> {
  const leaving = membership.voters.filter(({ id }) => id === nodeId);
  if (leaving.length === 0) return refuse(`Node ${nodeId} is not a voter.`);
  if (leaving.length > 1) return failure('UNAVAILABLE', `Node ${nodeId} is being readmitted.`);
  if (membership.voters.length === 1) return refuse(`Node ${nodeId} is the only voter.`);
  return change(
    membership,
    membership.voters.filter(({ id }) => id !== nodeId),
  );
}

/**
 * The next step in following a voter to a new disk or address, if one can be taken now. The new
 * disk is added before the old one is removed, so the set itself remembers what is left to do.
 */
export function repairVoters(membership: Membership): Voter[] | undefined {
  const { voters, brokers } = membership;
  for (const voter of voters) {
    const broker = brokers.get(voter.id);
    if (!broker || broker.fenced) continue;
    const current = asVoter(broker);
    const others = voters.filter((other) => other !== voter);
    let step: Result<Voter[]> | undefined;
    if (isSameMember(voter, current)) {
      const hasMoved = voter.address !== current.address;
      if (hasMoved) step = change(membership, [...others, current]);
    } else if (others.some((other) => isSameMember(other, current))) {
      step = change(membership, others);
    } else {
      step = addVoter(membership, voter.id);
    }
    if (step?.ok) return step.value;
  }
  return undefined;
}

function change(membership: Membership, voters: Voter[]): Result<Voter[]> {
  if (membership.hasUncommittedChange) {
    return failure('UNAVAILABLE', 'An earlier change of voters has not committed yet.');
  }
  if (!hasMajority(voters, (voter) => membership.isCaughtUp(voter))) {
    return failure('UNAVAILABLE', 'That change would leave the quorum without a live majority.');
  }
  return success(voters.sort((a, b) => a.id - b.id));
}
