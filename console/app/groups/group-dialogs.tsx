import { useState } from 'preact/hooks';
import { Field } from '../../ui/controls.tsx';
import { Dialog } from '../../ui/dialog.tsx';
import { Notice } from '../../ui/surfaces.tsx';
import { Table } from '../../ui/table.tsx';
import { go, linkTo } from '../address.ts';
import { change, read, type Answer, type Request } from '../api.ts';
import { count, plural } from '../format.ts';
import { Form, FormDialog, type Closable, type Entries } from '../parts/form.tsx';
import { Select } from '../parts/pickers.tsx';

type Reset = Request<'resetOffsets'>;

const targets = { start: 'The oldest record', end: 'The end', time: 'A time', offset: 'An offset' };

/** In two steps: the first only works out the offsets, and the second commits them. */
export function ResetOffsets({
  groupId,
  topics,
  close,
}: Closable & { groupId: string; topics: readonly string[] }) {
  const [topic, setTopic] = useState(topics[0] ?? '');
  const [to, setTo] = useState<Reset['to']>('start');
  const [plan, setPlan] = useState<{ reset: Reset; offsets: Answer<'resetOffsets'> }>();
  const resetOf = (entries: Entries): Reset => ({
    groupId,
    topic,
    partition: entries.number('partition'),
    to,
    at:
      to === 'time'
        ? Math.max(0, new Date(entries.text('time')).getTime())
        : (entries.number('offset') ?? 0),
    validateOnly: true,
  });

  if (plan) {
    const { reset, offsets } = plan;
    return (
      <FormDialog
        title={`Reset the offsets of ${plural(offsets.total, 'partition')}?`}
        action="Reset offsets"
        isDangerous
        close={close}
        submit={() => change('resetOffsets', { ...reset, validateOnly: false })}
        done={({ total }) => `Reset the offsets of ${plural(total, 'partition')}.`}
      >
        <div class="card scrolling" tabindex={0}>
          <Table
            label="New offsets"
            rows={offsets.rows}
            keyOf={({ partition }) => partition}
            columns={[
              {
                title: 'Partition',
                fill: 70,
                cell: ({ partition }) => `${reset.topic}/${partition}`,
              },
              { title: 'New offset', number: true, cell: ({ offset }) => count(offset) },
            ]}
          />
          {offsets.total > offsets.rows.length && (
            <p class="footnote">And {count(offsets.total - offsets.rows.length)} more.</p>
          )}
        </div>
        <Notice tone="warn">
          The group’s present offsets are lost. It will skip records, or read them again.
        </Notice>
      </FormDialog>
    );
  }
  return (
    <Dialog title="Reset offsets" onClose={close}>
      <Form
        action="Preview"
        submit={(entries) => read('resetOffsets', resetOf(entries))}
        onDone={(offsets, entries) => setPlan({ reset: resetOf(entries), offsets })}
        onCancel={close}
      >
        <div class="pair">
          <Select
            label="Topic"
            value={topic}
            choices={topics.map((name) => [name, name] as const)}
            onPick={setTopic}
          />
          <Field label="Partition">
            <input name="partition" type="number" min={0} placeholder="All" />
          </Field>
          <Select label="Move to" value={to} choices={targets} onPick={setTo} />
          {to === 'offset' && (
            <Field label="Offset">
              <input name="offset" type="number" min={0} required />
            </Field>
          )}
          {to === 'time' && (
            <Field label="Local time">
              <input name="time" type="datetime-local" step={1} required />
            </Field>
          )}
        </div>
      </Form>
    </Dialog>
  );
}

export function DeleteGroup({ groupId, close }: Closable & { groupId: string }) {
  return (
    <FormDialog
      title="Delete this group?"
      action="Delete group"
      isDangerous
      close={close}
      submit={() => change('deleteGroup', { groupId })}
      done={() => {
        go(linkTo('groups'));
        return 'Deleted the group.';
      }}
    >
      <strong class="clipped">{groupId}</strong>
      <p>Its offsets are deleted for good. A consumer that joins it later starts afresh.</p>
    </FormDialog>
  );
}
