import type { ShownRecord } from '../../../src/api/http/console/shown-record.ts';
import { Badge } from '../../ui/surfaces.tsx';

/** What a record has to do with a transaction. */
export function Standing({ record: { marker, fate, producer } }: { record: ShownRecord }) {
  const title = `Producer ${producer.id}, epoch ${producer.epoch}`;
  if (marker) return <Badge title={title}>{marker === 'commit' ? 'Commit' : 'Abort'} marker</Badge>;
  if (fate === 'open')
    return (
      <Badge tone="warn" title={title}>
        Open
      </Badge>
    );
  if (fate === 'aborted')
    return (
      <Badge tone="bad" title={title}>
        Aborted
      </Badge>
    );
  return fate ? (
    <Badge tone="good" title={title}>
      Committed
    </Badge>
  ) : null;
}
