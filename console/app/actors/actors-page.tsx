import { Tabs } from '../../ui/controls.tsx';
import { Card, Empty } from '../../ui/surfaces.tsx';
import { adjust, linkTo, useAddress } from '../address.ts';
import type { Request } from '../api.ts';
import { Heading } from '../parts/heading.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { NamePicker, NumberPicker, Select } from '../parts/pickers.tsx';
import { usePolled } from '../polling.ts';
import { useServingNode } from '../shell/serving-node.ts';
import { ActorView } from './actor-view.tsx';

type Kind = Request<'actor'>['kind'];

interface Description {
  readonly title: string;
  /** What names one, if a node has many. */
  readonly namedBy?: 'topic' | 'group' | 'transaction';
  /** The node that is shown if none is chosen. Absent, there is no choice. */
  readonly home?: string;
}

const kinds: Record<Kind, Description> = {
  broker: { title: 'Broker', home: 'This node' },
  quorum: { title: 'Quorum', home: 'The leader' },
  controller: { title: 'Controller', home: 'The active one' },
  replica: { title: 'Replica', namedBy: 'topic', home: 'The leader' },
  group: { title: 'Group', namedBy: 'group' },
  transaction: { title: 'Transaction', namedBy: 'transaction' },
};

const labels = { topic: 'Topic', group: 'Group', transaction: 'Transactional id' };

export function ActorsPage() {
  const address = useAddress();
  const { brokerIds } = useServingNode();
  const kind = address.choice('kind', Object.keys(kinds) as Kind[]);
  const { namedBy, home } = kinds[kind];
  const request = {
    kind,
    name: address.text('name'),
    partition: address.number('partition') ?? 0,
    nodeId: address.number('node'),
  };
  return (
    <>
      <Heading title="Actors" />
      <Tabs
        label="Kinds of actor"
        tabs={Object.entries(kinds).map(([each, { title }]) => ({
          label: title,
          href: linkTo('actors', { kind: each }),
          isCurrent: each === kind,
        }))}
      />
      <div class="toolbar" key={kind}>
        {namedBy && (
          <NamePicker
            label={labels[namedBy]}
            kind={namedBy}
            value={request.name}
            onPick={(name) => adjust({ name, partition: undefined })}
          />
        )}
        {namedBy === 'topic' && (
          <NumberPicker
            label="Partition"
            value={request.partition}
            onPick={(partition) => adjust({ partition })}
          />
        )}
        {home && (
          <Select
            label="Node"
            value={address.text('node')}
            choices={[['', home], ...brokerIds.map((id) => [String(id), `Node ${id}`] as const)]}
            onPick={(node) => adjust({ node })}
          />
        )}
      </div>
      {namedBy && !request.name ? (
        <Choice key={`${kind} choice`} kind={kind} namedBy={namedBy} />
      ) : (
        <ActorView key={JSON.stringify(request)} request={request} />
      )}
    </>
  );
}

function Choice({ kind, namedBy }: { kind: Kind; namedBy: keyof typeof labels }) {
  const noun = labels[namedBy].toLowerCase();
  return (
    <Card flush>
      <Loaded polled={usePolled('names', { kind: namedBy, filter: '' })}>
        {(names) => (
          <Empty icon="actors" title={names.length > 0 ? `Choose a ${noun}` : `No ${noun}s yet`}>
            <div class="row choices">
              {names.slice(0, 12).map((name) => (
                <a class="button" href={linkTo('actors', { kind, name })}>
                  <span class="clipped">{name}</span>
                </a>
              ))}
            </div>
          </Empty>
        )}
      </Loaded>
    </Card>
  );
}
