import test from 'ava';
import { newPartition, withBroker, withoutBroker } from '../../src/metadata/partition-rules.ts';

test('the only copy leads again if its disk, taken for wiped, comes back', (t) => {
  const isLive = () => true;
  const lost = withoutBroker(
    newPartition([1], 1, isLive),
    { id: 1, wipedDiskId: 'old' },
    1,
    isLive,
  );
  t.like(lost, { leader: -1, isr: [] });
  t.is(withBroker(lost, { id: 1, diskId: 'empty' }), undefined);
  t.like(withBroker(lost, { id: 1, diskId: 'old' }), { leader: 1, isr: [1], lostDiskId: '' });
});
