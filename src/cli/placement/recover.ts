/** Shows what a forced recovery would lose, and acts only on the code of what it has shown. */
import { createHash } from 'node:crypto';
import { KeelsonError } from '../../model/errors.ts';
import type { MetadataCopy, PartitionRecovery } from '../../model/placement-operations.ts';
import { connectionOf } from '../connection.ts';
import type { ClientFlags } from '../declare.ts';
import { counted, print } from '../output.ts';
import { withClient } from '../with-client.ts';
import { labelOf } from './carry-out.ts';

interface Flags extends ClientFlags {
  readonly acceptLoss?: string;
  readonly topic?: readonly string[];
}

type Copy = MetadataCopy & { readonly address: string };

const PROBE_TIMEOUT_MS = 5000;
/** So many fit in one change to the metadata. */
const PARTITIONS_PER_CALL = 2000;

const AFTERMATH = [
  'New records may get the offsets of lost ones. A group that has committed past the new end would skip them: see "keelson group describe".',
  'A transaction may be torn, or lose its marker and block readers until it is aborted, at the latest after transaction.max.timeout.ms: see "keelson txn list --blocking".',
].join('\n');

const refusal = (message: string) => new KeelsonError('RECOVERY_REFUSED', message);

export async function recover(flags: Flags): Promise<void> {
  const copies = await gatherCopies(flags);
  const served = copies.find(({ hasController }) => hasController);
  if (served) await recoverPartitions(flags, served.address);
  else await recoverQuorum(copies, flags);
}

/** From every node that any copy knows of, and that answers. */
async function gatherCopies(flags: Flags): Promise<Copy[]> {
  const copies = new Map<number, Copy>();
  const asked = new Set<string>();
  const failures: KeelsonError[] = [];
  const timeout = Math.min(flags.timeout, PROBE_TIMEOUT_MS);
  const ask = async (address: string): Promise<void> => {
    if (asked.size === asked.add(address).size) return;
    try {
      const copy = await withClient(
        { ...flags, timeout },
        ({ placement }) => placement.describeMetadataCopy(),
        { address },
      );
      copies.set(copy.nodeId, { ...copy, address });
      await Promise.all(copy.nodes.map((node) => ask(node.address)));
    } catch (error) {
      if (!(error instanceof KeelsonError && error.retriable)) throw error;
      failures.push(error);
    }
  };
  await Promise.all((await connectionOf(flags)).bootstrap.split(',').map(ask));
  if (copies.size === 0) throw failures[0]!;
  return [...copies.values()].sort((a, b) => a.nodeId - b.nodeId);
}

/** Says whether the operator has accepted this very loss. If not, it prints the loss and its code. */
function isAccepted(flags: Flags, plan: object, loss: unknown, text: string): boolean {
  const code = createHash('sha256').update(JSON.stringify(loss)).digest('hex').slice(0, 8);
  if (flags.acceptLoss === code) return true;
  if (flags.acceptLoss !== undefined) {
    throw refusal(
      'That is not the code of what would be lost now. Run it again without --accept-loss.',
    );
  }
  const next = `Nothing has been changed. To go on, run this again with --accept-loss ${code}`;
  print(flags, { ...plan, code, recovered: false }, () => `${text}\n\n${next}`);
  return false;
}

async function recoverQuorum(copies: readonly Copy[], flags: Flags): Promise<void> {
  const [best] = copies.toSorted(
    (a, b) =>
      b.epoch - a.epoch || b.endOffset - a.endOffset || Number(b.isVoter) - Number(a.isVoter),
  ) as [Copy];
  const { nodeId, epoch, endOffset, voterIds, topicCount } = best;
  if (endOffset === 0) throw refusal('No node that answers has any metadata. Restore a backup.');
  const isLeft = (id: number) => copies.some((copy) => copy.nodeId === id && copy.isVoter);
  const [left, lost] = [voterIds.filter(isLeft), voterIds.filter((id) => !isLeft(id))];
  if (left.length > lost.length) {
    throw refusal(
      `Voters ${left.join(', ')} run, and are a majority. They elect a controller once they reach each other.`,
    );
  }
  const quorum = { nodeId, epoch, endOffset, lostVoters: lost };
  const text = [
    `The cluster has no controller: of voters ${voterIds.join(', ')}, these are down or can no longer vote: ${lost.join(', ')}.`,
    `Of the nodes that answer (${copies.map((copy) => copy.nodeId).join(', ')}), node ${nodeId} has the most metadata: up to offset ${endOffset}, with ${counted(topicCount, 'topic')}. It would take over the quorum.`,
    'Lost would be any later change to topics, settings, replicas, users and ACLs: what was deleted or revoked comes back.',
    'If such a change moved a partition or changed its in-sync set, it may go on by itself from replicas that lack acknowledged records.',
    'If the other voters still run where this command cannot reach them, what they accept from now on is lost too. Stop them first.',
  ].join('\n');
  if (!isAccepted(flags, { quorum }, quorum, text)) return;

  await withClient(
    flags,
    async (client) => {
      await client.placement.recoverQuorum(best);
      for (const id of left) if (id !== nodeId) await client.addVoter(id);
    },
    { address: best.address },
  );
  print(flags, { quorum, recovered: true }, () =>
    [
      `Node ${nodeId} is the controller. Each partition now compares its replicas, which takes about 5 s.`,
      'Then run this again, for those that cannot go on, and restore three voters with "keelson quorum add-voter".',
    ].join('\n'),
  );
}

const recoverPartitions = (flags: Flags, address: string) =>
  withClient(
    flags,
    async (client) => {
      for (const topic of flags.topic ?? []) await client.describeTopic(topic, { copies: false });
      const partitions = (await client.placement.planRecovery()).filter(
        ({ topic }) => flags.topic?.includes(topic) ?? true,
      );
      if (partitions.length === 0) {
        return print(
          flags,
          { partitions, recovered: false },
          () => 'Nothing needs to be recovered.',
        );
      }
      const losses = partitions.map((step) => `${labelOf(step)}: ${describeLoss(step)}`);
      const steps = partitions.map(({ reason }, at) => `${losses[at]}\n  ${reason}`);
      const text = [...steps, '', AFTERMATH].join('\n');
      if (!isAccepted(flags, { partitions }, losses, text)) return;
      for (let at = 0; at < partitions.length; at += PARTITIONS_PER_CALL) {
        await client.placement.recoverPartitions(partitions.slice(at, at + PARTITIONS_PER_CALL));
      }
      print(
        flags,
        { partitions, recovered: true },
        () =>
          `Recovered ${counted(partitions.length, 'partition')}. "keelson cluster health" says what they still need.`,
      );
    },
    { address },
  );

function describeLoss(step: PartitionRecovery): string {
  const { survivor, endOffset, resumeOffset, damage, overruled, isLeading } = step;
  const others = `node ${overruled.join(', ')}`;
  if (isLeading) {
    const ranges = damage.map((range) => `${range.baseOffset} to ${range.endOffset - 1}`);
    return [
      ranges.length > 0 ? `offsets ${ranges.join(', ')} would be given up.` : '',
      overruled.length > 0 ? `${others} would drop the records that node ${survivor} lacks.` : '',
    ]
      .join(' ')
      .trim();
  }
  return [
    endOffset > 0
      ? `node ${survivor} would lead, with the records before offset ${endOffset}.`
      : `node ${survivor} would lead, with NO records.`,
    resumeOffset > endOffset
      ? `Offsets ${endOffset} to ${resumeOffset - 1} are known to be lost.`
      : '',
    overruled.length > 0 ? `Any record that only ${others} had would be dropped.` : '',
  ]
    .filter(Boolean)
    .join(' ');
}
