/** The glossary. A term is found in a text by its pattern, or else by its name. */
export interface Term {
  readonly name: string;
  readonly meaning: string;
  readonly pattern?: string;
}

// oxfmt-ignore
export const terms: readonly Term[] = [
  { name: 'acks', pattern: 'acks(?:=\\w+)?', meaning: 'Whose disks must hold a write before its producer is told “written”: nobody’s (0), the leader’s (1), or those of the whole ISR (all).' },
  { name: 'anomaly', pattern: 'anomal(?:y|ies)', meaning: 'Something in the history that the guarantees forbid, such as a lost or repeated record.' },
  { name: 'at-least-once', meaning: 'Nothing is lost, but a crash may repeat something.' },
  { name: 'at-most-once', meaning: 'Nothing is repeated, but a crash may lose something.' },
  { name: 'batch', pattern: 'batch(?:es)?', meaning: 'Records that are sent, written and copied as one piece.' },
  { name: 'checker', meaning: 'A program that looks for anomalies. It sees only the history, and knows nothing of the story or the nodes.' },
  { name: 'committed offset', meaning: 'The place that a group has noted in a partition: the next record to read. It is kept in __consumer_offsets.' },
  { name: '__consumer_offsets', meaning: 'The internal topic that holds each group’s members and committed offsets.' },
  { name: 'controller', meaning: 'The leader of the metadata quorum. It creates topics, notices dead nodes and chooses each partition’s leader.' },
  { name: 'coordinator', meaning: 'The node that decides the transactions of a TID. It is the leader of a partition of __transaction_state.' },
  { name: 'enrol', meaning: 'To add a partition to a transaction’s list before the first write there, so that it is sure to get a marker.' },
  { name: 'epoch', meaning: 'A number that rises whenever a role changes hands, so that an earlier holder is known as such. A producer’s rises with each start, and with each transaction.' },
  { name: 'exactly-once', meaning: 'Each input has one committed result, however often the work was tried.' },
  { name: 'fencing', pattern: 'fenc(?:ing|ed|es)', meaning: 'Refusing a producer or a node that has been replaced, or taken for dead, whatever it believes itself.' },
  { name: 'follower', meaning: 'A replica that copies the leader’s log.' },
  { name: 'group', meaning: 'Consumers that share the partitions of a topic, and one committed offset for each.' },
  { name: 'high watermark', meaning: 'The offset below which every record is on the disks of the whole ISR. Those are committed: they survive a change of leader, and readers may see them.' },
  { name: 'history', meaning: 'All that the clients asked and were told, in order. Each operation succeeded, surely failed, or has an unknown outcome.' },
  { name: 'idempotence', meaning: 'Doing something twice has the effect of doing it once.' },
  { name: 'idempotency key', meaning: 'A name that a caller gives to a request, by which another system knows a repeat.' },
  { name: 'ISR', meaning: 'The in-sync replicas: those that hold all that is committed. A write waits for them, and only one of them can become the leader.' },
  { name: 'last stable offset', meaning: 'The first record of the oldest open transaction, or else the high watermark. A read_committed reader stops there.' },
  { name: 'leader', meaning: 'The one replica of a partition that takes writes.' },
  { name: 'leader epoch', meaning: 'Counts a log’s changes of leader. Each batch carries the epoch in which it was written, so replicas can tell where their logs part.' },
  { name: 'majority', pattern: 'majorit(?:y|ies)', meaning: 'More than half of the voters. Any two majorities have a voter in common.' },
  { name: 'marker', meaning: 'A record, COMMIT or ABORT, that ends a transaction in one partition. It takes an offset, and readers never get it.' },
  { name: 'metadata log', meaning: 'The log that says which nodes and topics exist, and who leads what. Raft replicates it.' },
  { name: 'offset', meaning: 'A record’s position in its partition, counted from 0.' },
  { name: 'partition', meaning: 'One log of a topic. “orders/0” is partition 0 of the topic orders.' },
  { name: 'PID', meaning: 'Producer id: the number by which partitions tell producers apart.' },
  { name: 'PrepareCommit', meaning: 'The record of the decision to commit. Once it is replicated, the transaction is committed, whatever fails next.' },
  { name: 'producer', meaning: 'A client that writes records.' },
  { name: 'quorum', meaning: 'The voters, which keep the metadata log together and elect the controller.' },
  { name: 'Raft', meaning: 'A way to replicate a log, in which a leader needs a majority both to be elected and to commit.' },
  { name: 'read_committed', meaning: 'The isolation level that stops at the last stable offset, and skips aborted records.' },
  { name: 'read_uncommitted', meaning: 'The isolation level that reads all below the high watermark, open and aborted transactions included.' },
  { name: 'replica', meaning: 'One node’s copy of a partition.' },
  { name: 'sequence number', pattern: 'sequence(?: numbers?)?', meaning: 'A producer’s count of its records in one partition. A leader that sees the same PID, epoch and number again knows a retry.' },
  { name: 'split brain', meaning: 'Two nodes act as the leader at once, and both commit.' },
  { name: 'statechart', meaning: 'A state machine with nested states. These are the ones that the nodes run, not drawings of them.' },
  { name: 'TID', meaning: 'Transactional id: a name that the application gives to a job, and that outlives its processes. The coordinator binds it to a PID and an epoch.' },
  { name: 'topic', meaning: 'A named stream of records, kept in one or more partitions.' },
  { name: 'transaction', meaning: 'Writes to any partitions, and a group’s offsets, which count all together or not at all.' },
  { name: '__transaction_state', meaning: 'The internal topic in which coordinators log each TID’s PID, epoch, partitions and decision.' },
  { name: 'truncate', pattern: 'truncate[sd]?', meaning: 'To drop the end of a log. A replica does so only where it differs from its leader.' },
  { name: 'voter', meaning: 'A node that has a say in the quorum.' },
  { name: 'zombie', meaning: 'A process that was taken for dead and replaced, and that still runs.' },
];

/** Longer names first, so that “leader epoch” is not taken for “leader”. */
const byLength = terms.toSorted((left, right) => right.name.length - left.name.length);
const anyTerm = new RegExp(
  `(?<![\\w-])(?:${byLength.map(({ name, pattern }) => `(${pattern ?? `${name}s?`})`).join('|')})(?![\\w-])`,
  'gi',
);

/** The text in pieces, of which the first mention of each term is one. */
export function findTerms(text: string): { text: string; term?: Term }[] {
  const pieces: { text: string; term?: Term }[] = [];
  let end = 0;
  for (const match of text.matchAll(anyTerm)) {
    const term = byLength[match.findLastIndex((group) => group !== undefined) - 1]!;
    if (pieces.some((piece) => piece.term === term)) continue;
    pieces.push({ text: text.slice(end, match.index) }, { text: match[0], term });
    end = match.index + match[0].length;
  }
  return [...pieces, { text: text.slice(end) }];
}
