import { useState } from 'preact/hooks';
import { Field } from '../../ui/controls.tsx';
import { Notice } from '../../ui/surfaces.tsx';
import { go, linkTo } from '../address.ts';
import { change, type Answer } from '../api.ts';
import { bytes, count, plural } from '../format.ts';
import { FormDialog, pairsOf, type Closable } from '../parts/form.tsx';

type Props = Closable & { topic: Answer<'topic'> };

export function CreateTopic({ close }: Closable) {
  return (
    <FormDialog
      title="Create a topic"
      action="Create topic"
      close={close}
      submit={(entries) =>
        change('createTopic', {
          topic: entries.text('name').trim(),
          partitionCount: entries.number('partitions'),
          replicaCount: entries.number('replicas'),
          settings: Object.fromEntries(pairsOf(entries.text('settings'))),
        })
      }
      done={(_, entries) => {
        const topic = entries.text('name').trim();
        go(linkTo('topics', { topic }));
        return `Created ${topic}.`;
      }}
    >
      <Field label="Name" hint="Letters, digits, dots, underscores and dashes.">
        <input name="name" required autocomplete="off" spellcheck={false} />
      </Field>
      <div class="pair">
        <Field label="Partitions">
          <input name="partitions" type="number" min={1} placeholder="Default" />
        </Field>
        <Field label="Replicas">
          <input name="replicas" type="number" min={1} placeholder="Default" />
        </Field>
      </div>
      <Field label="Settings" hint="Optional. One name=value on each line.">
        <textarea
          name="settings"
          class="mono"
          rows={3}
          spellcheck={false}
          placeholder="cleanup.policy=compact"
        />
      </Field>
    </FormDialog>
  );
}

export function AddPartitions({ topic: { name, partitionCount }, close }: Props) {
  return (
    <FormDialog
      title={`Add partitions to ${name}`}
      action="Add partitions"
      close={close}
      submit={(entries) =>
        change('addPartitions', { topic: name, partitionCount: entries.number('total')! })
      }
      done={(_, entries) => `${name} now has ${count(entries.number('total'))} partitions.`}
    >
      <Field label="New total" hint={`It has ${plural(partitionCount, 'partition')} now.`}>
        <input name="total" type="number" required min={partitionCount + 1} />
      </Field>
      <Notice tone="warn">
        This cannot be undone. Records stay where they are, so a key’s later records may go to
        another partition.
      </Notice>
    </FormDialog>
  );
}

export function DeleteTopic({ topic, close }: Props) {
  // The topic that was shown when the dialog opened, even if a namesake has since taken its place.
  const [{ id, name }] = useState(topic);
  const [typed, setTyped] = useState('');
  return (
    <FormDialog
      title={`Delete ${name}?`}
      action="Delete topic"
      isDangerous
      isIncomplete={typed.trim() !== name}
      close={close}
      submit={() => change('deleteTopic', { topic: name, topicId: id })}
      done={() => {
        go(linkTo('topics'));
        return `Deleted ${name}.`;
      }}
    >
      <p>
        This deletes {plural(topic.partitionCount, 'partition')} and {bytes(topic.bytes)} of records
        from every broker, for good.
      </p>
      <Field label="Type the topic’s name to confirm">
        <input
          autocomplete="off"
          spellcheck={false}
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
      </Field>
    </FormDialog>
  );
}

export function TrimPartition({
  topic,
  partition,
  close,
}: Closable & { topic: string; partition: number }) {
  return (
    <FormDialog
      title={`Delete old records of ${topic}/${partition}?`}
      action="Delete records"
      isDangerous
      close={close}
      submit={(entries) =>
        change('trimPartition', { topic, partition, offset: entries.number('offset')! })
      }
      done={(_, entries) => `Deleted the records before offset ${count(entries.number('offset'))}.`}
    >
      <p>Every record before this offset is deleted for good, whether or not it has been read.</p>
      <Field label="First offset to keep">
        <input name="offset" type="number" required min={0} />
      </Field>
    </FormDialog>
  );
}
