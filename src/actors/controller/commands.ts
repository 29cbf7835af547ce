/** From a command to the rule that decides it. */
import type { wire } from '#generated/internal';
import { decideAccess } from '../../access/changes.ts';
import * as brokers from '../../metadata/broker-rules.ts';
import { decideMoves } from '../../metadata/move-rules.ts';
import type { NewRecord } from '../../metadata/records.ts';
import { recoverPartitions } from '../../metadata/recovery-rules.ts';
import * as topics from '../../metadata/topic-rules.ts';
import type { Voter } from '../../model/cluster.ts';
import { failure, success, type Result } from '../../model/errors.ts';
import { encodeFailure } from '../../peers/calls.ts';
import { addVoter, removeVoter } from '../../raft/membership.ts';
import type { ControllerInput, Office } from './office.ts';

export function decide(
  node: ControllerInput,
  office: Office,
  command: wire.Command,
): Result<topics.Decided> {
  switch (command.kind) {
    case 'read':
      return success({ records: [] });
    case 'createTopic':
      return topics.createTopic(office, command.createTopic!, node.random);
    case 'createInternalTopic':
      return topics.createInternalTopic(office, command.createInternalTopic!, node.random);
    case 'trim':
      return topics.trim(office, command.trim!);
    case 'deleteTopic':
      return topics.deleteTopic(office, command.deleteTopic!);
    case 'configureTopic':
      return topics.configureTopic(office, command.configureTopic!);
    case 'addPartitions':
      return topics.addPartitions(office, command.addPartitions!, node.random);
    case 'access':
      return decideAccess(office.image.access, command.access!, node.random);
    case 'reserveProducerIds': {
      const firstProducerId = office.image.nextProducerId;
      const nextProducerId = firstProducerId + command.reserveProducerIds!;
      return success({ records: [{ nextProducerId }], decision: { firstProducerId } });
    }
    case 'describeQuorum':
      return success({ records: [], decision: { quorum: office.describeQuorum() } });
    case 'addVoter':
      return recordVoters(addVoter(office, command.addVoter!));
    case 'removeVoter': {
      const voters = removeVoter(office, command.removeVoter!);
      // The next leader removes this one, so a leader is always a voter.
      const removesSelf = voters.ok && command.removeVoter === node.member.id;
      return removesSelf ? handOver(node) : recordVoters(voters);
    }
    case 'transferLeadership':
      return transfer(node, office, command.transferLeadership!);
    case 'move': {
      const { records, refused } = decideMoves(office, command.move!);
      const refusals = Array.from(refused, ([at, why]) => [at, encodeFailure(why)] as const);
      return success({ records, decision: { refusals: Object.fromEntries(refusals) } });
    }
    case 'throttle':
      return record(brokers.throttle(office, command.throttle!));
    case 'setDraining':
      return record(brokers.setDraining(office, command.setDraining!));
    case 'unregister':
      return record(brokers.unregister(office, command.unregister!));
    case 'recover':
      return record(recoverPartitions(office, command.recover!, node.clock.now()));
    case undefined:
      return failure('INVALID_REQUEST', 'The controller does not know that command.');
  }
}

function record(records: Result<NewRecord[]>): Result<topics.Decided> {
  return records.ok ? success({ records: records.value }) : records;
}

function recordVoters(voters: Result<Voter[]>): Result<topics.Decided> {
  return voters.ok ? success({ records: [{ voters: { voters: voters.value } }] }) : voters;
}

function transfer(node: ControllerInput, office: Office, to: number): Result<topics.Decided> {
  if (to === node.member.id) return success({ records: [] });
  const seats = office.voters.filter(({ id }) => id === to);
  if (seats.length === 0) return failure('INVALID_VOTER_CHANGE', `Node ${to} is not a voter.`);
  if (seats.some((voter) => office.isCaughtUp(voter))) return handOver(node, to);
  return failure('UNAVAILABLE', `Node ${to} has not caught up with the metadata log.`);
}

/** The caller tries again, and so gets its answer from the successor. */
function handOver(node: ControllerInput, to?: number) {
  node.transferLeadership(to);
  return failure('NOT_CONTROLLER', 'The controller is handing over.');
}
