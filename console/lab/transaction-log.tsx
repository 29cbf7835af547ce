import { leaderAmong } from '../../src/verify/lab/trace/moment.ts';
import { labelOf } from '../../src/verify/lab/trace/trace.ts';
import { Explained } from './glossary.tsx';
import type { Replica } from './logs.tsx';

const MAX_ROWS = 6;

/** A partition of `__transaction_state`, as its leader has it, or else the replica that has most. */
export function TransactionLog({ name, replicas }: { name: string; replicas: readonly Replica[] }) {
  const leader = leaderAmong(replicas);
  const shown =
    leader ?? replicas.toSorted((left, right) => right.endOffset! - left.endOffset!)[0]!;
  const holders = (offset: number, leaderEpoch: number) =>
    replicas.filter(({ cells }) =>
      cells.some((cell) => cell.offset === offset && cell.batch.leaderEpoch === leaderEpoch),
    ).length;
  return (
    <section class="card log entries" aria-label={name}>
      <div class="row">
        <h2>
          <Explained text={name} />
        </h2>
        <span class="push small muted">
          {leader ? (
            <Explained text={`coordinator: ${labelOf(leader.lane)}`} isQuiet />
          ) : (
            'no coordinator'
          )}
        </span>
      </div>
      <table>
        <thead>
          <tr>
            {['offset', 'TID', 'state', 'PID', 'epoch', 'partitions', 'copies'].map((head) => (
              <th scope="col">
                <Explained text={head} isQuiet />
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {shown.cells.slice(-MAX_ROWS).map(({ offset, batch: { entry, leaderEpoch } }) => (
            <tr
              class={`${offset >= shown.newOffset ? 'new' : ''} ${offset >= shown.highWatermark! ? 'pending' : ''}`}
            >
              <td>{offset}</td>
              <td>{entry?.transactionalId}</td>
              <td>
                <strong>{entry?.state}</strong>
              </td>
              <td>{entry?.producerId}</td>
              <td>{entry && entry.epoch >= 0 ? entry.epoch : '–'}</td>
              <td>{entry?.partitions.join(', ')}</td>
              <td class="nowrap">
                {holders(offset, leaderEpoch)} of {replicas.length}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
