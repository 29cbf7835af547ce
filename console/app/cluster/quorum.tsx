import { Badge } from '../../ui/surfaces.tsx';
import { Table } from '../../ui/table.tsx';
import { linkTo } from '../address.ts';
import type { Answer } from '../api.ts';
import { count, duration } from '../format.ts';

export function Quorum({ quorum }: { quorum: Answer<'quorum'> }) {
  const { leaderId, epoch, highWatermark, voters, observers } = quorum;
  const members = [
    ...voters.map((member) => ({ ...member, role: 'Voter' })),
    ...observers.map((member) => ({ ...member, role: 'Observer' })),
  ];
  const known = (figure: number) => (figure < 0 ? undefined : figure);
  return (
    <>
      <Table
        label="Quorum"
        rows={members}
        keyOf={({ id, role }) => `${role} ${id}`}
        columns={[
          {
            title: 'Member',
            cell: ({ id }) => (
              <a href={linkTo('actors', { kind: 'quorum', node: id })}>Node {id}</a>
            ),
          },
          {
            title: 'Role',
            cell: ({ id, role }) =>
              id === leaderId ? <Badge tone="accent">Leader</Badge> : <Badge>{role}</Badge>,
          },
          { title: 'Disk id', cell: ({ diskId }) => <span class="mono muted">{diskId}</span> },
          { title: 'Synced to', number: true, cell: ({ endOffset }) => count(known(endOffset)) },
          {
            title: 'Behind',
            number: true,
            cell: ({ endOffset }) =>
              count(endOffset < 0 ? undefined : Math.max(0, highWatermark - endOffset)),
          },
          {
            title: 'Silent for',
            number: true,
            cell: ({ silentMs }) => (
              <span class="steady">{duration(known(Math.round(silentMs)))}</span>
            ),
          },
        ]}
      />
      <p class="footnote">
        Epoch {count(epoch)}. The metadata log is committed up to offset {count(highWatermark)}.
      </p>
    </>
  );
}
