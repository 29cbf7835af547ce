import { Card, Empty } from '../../ui/surfaces.tsx';
import { Table } from '../../ui/table.tsx';
import { linkTo, useAddress } from '../address.ts';
import { count } from '../format.ts';
import { Heading } from '../parts/heading.tsx';
import { Filter, NoMatch, Pager } from '../parts/listing.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { usePolled } from '../polling.ts';
import { GroupState, GroupView } from './group-view.tsx';

const LAGS_MS = 5000;

export function GroupsPage() {
  const groupId = useAddress().text('group');
  return groupId ? <GroupView key={groupId} groupId={groupId} /> : <GroupList />;
}

function GroupList() {
  const address = useAddress();
  const filter = address.text('filter');
  const groups = usePolled('groups', { filter, page: address.pageIndex() });
  const groupIds = groups.value?.rows.map(({ groupId }) => groupId);
  const { value: lags } = usePolled('groupLags', groupIds && { groupIds }, LAGS_MS);
  const none = (
    <Empty icon="groups" title="No groups yet">
      A group appears when a consumer joins it, as with{' '}
      <code>keelson consume TOPIC --group NAME</code>.
    </Empty>
  );
  return (
    <>
      <Heading title="Groups">
        <Filter label="Filter groups" />
      </Heading>
      <Card flush>
        <Loaded polled={groups}>
          {(page) => (
            <>
              <Table
                label="Groups"
                rows={page.rows}
                keyOf={({ groupId }) => groupId}
                empty={filter ? <NoMatch things="groups" /> : none}
                columns={[
                  {
                    title: 'Group',
                    fill: 45,
                    cell: ({ groupId }) => (
                      <a href={linkTo('groups', { group: groupId })}>{groupId}</a>
                    ),
                  },
                  { title: 'State', cell: ({ state }) => <GroupState state={state} /> },
                  { title: 'Protocol', cell: ({ type }) => type },
                  { title: 'Members', number: true, cell: ({ memberCount }) => count(memberCount) },
                  {
                    title: 'Lag',
                    number: true,
                    cell: ({ groupId }) => (
                      <span class="steady">
                        {count(lags?.find((each) => each.groupId === groupId)?.lag)}
                      </span>
                    ),
                  },
                ]}
              />
              <Pager of={page} />
            </>
          )}
        </Loaded>
      </Card>
    </>
  );
}
