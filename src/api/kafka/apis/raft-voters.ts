/**
 * AddRaftVoter and RemoveRaftVoter. Unlike Kafka, a node has registered its own address, so the
 * listeners are ignored and the directory id may be left out. The answer always waits for the commit.
 */
import { quote, type Uuid } from '../../../model/ids.ts';
import type { Operations } from '../../../model/operations.ts';
import { errorFields } from '../error-codes.ts';
import { answering, DEFAULT_TIMEOUT_MS, timeoutFor } from '../handler.ts';
import { AddRaftVoter, RemoveRaftVoter } from '../messages/placement.ts';

const [INVALID_REQUEST, INCONSISTENT_CLUSTER_ID, DUPLICATE_VOTER, VOTER_NOT_FOUND] = [
  42, 104, 126, 127,
];

interface Named {
  readonly clusterId: string | null;
  readonly voterId: number;
  readonly voterDirectoryId: Uuid;
}

const refusal = (errorCode: number, errorMessage: string) => ({ errorCode, errorMessage });

/** The seats that the node has, unless the request cannot go on. */
async function seatsOf(operations: Operations, { clusterId, voterId }: Named, timeoutMs: number) {
  const quorum =
    operations.access.check('Alter', 'cluster') ?? (await operations.describeQuorum(timeoutMs));
  if (!quorum.ok) return errorFields(quorum);
  const own = operations.cluster.clusterId;
  if ((clusterId ?? own) === own) return quorum.value.voters.filter(({ id }) => id === voterId);
  return refusal(
    INCONSISTENT_CLUSTER_ID,
    `This is cluster ${quote(own)}, not ${quote(clusterId!)}.`,
  );
}

export const addRaftVoter = answering(AddRaftVoter, async (request, { operations }) => {
  const { voterId, voterDirectoryId } = request;
  const timeoutMs = timeoutFor(request.timeoutMs);
  const seats = await seatsOf(operations, request, timeoutMs);
  if (!Array.isArray(seats)) return seats;
  if (seats.length > 0) return refusal(DUPLICATE_VOTER, `Node ${voterId} is already a voter.`);
  const diskId = operations.cluster.brokers.get(voterId)?.voterDiskId;
  if (diskId && voterDirectoryId && diskId !== voterDirectoryId) {
    return refusal(INVALID_REQUEST, `The directory id of node ${voterId} is ${diskId}.`);
  }
  return errorFields(await operations.addVoter(voterId, timeoutMs));
});

export const removeRaftVoter = answering(RemoveRaftVoter, async (request, { operations }) => {
  const { voterId, voterDirectoryId } = request;
  const seats = await seatsOf(operations, request, DEFAULT_TIMEOUT_MS);
  if (!Array.isArray(seats)) return seats;
  if (!seats.some(({ diskId }) => diskId === (voterDirectoryId || diskId))) {
    return refusal(VOTER_NOT_FOUND, `No voter has the id ${voterId} and that directory id.`);
  }
  return errorFields(await operations.removeVoter(voterId, DEFAULT_TIMEOUT_MS));
});
