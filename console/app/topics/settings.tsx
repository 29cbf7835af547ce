import { useState } from 'preact/hooks';
import { Checkbox, Field } from '../../ui/controls.tsx';
import { Badge, Card, Notice } from '../../ui/surfaces.tsx';
import { Table } from '../../ui/table.tsx';
import { change, type Answer } from '../api.ts';
import { bytes, duration } from '../format.ts';
import { DialogButton, FormDialog, type Closable } from '../parts/form.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Prose } from '../parts/prose.tsx';
import { usePolled } from '../polling.ts';

type Setting = Answer<'settings'>[number];

/** A change to one of these may delete records. */
const DELETING = /^(retention\.|cleanup\.policy|delete\.retention)/;

/** A number of milliseconds or bytes in larger units. */
function inWords(name: string, text: string): string {
  const value = Number(text);
  if (!/\.(ms|bytes)$/.test(name) || text === '') return '';
  if (value === -1 || value >= Number.MAX_SAFE_INTEGER) return 'no limit';
  if (!(value >= 1000)) return '';
  return name.endsWith('.ms') ? duration(value) : bytes(value);
}

export function Settings({ topic, obstacle }: { topic: string; obstacle: string | undefined }) {
  return (
    <Card flush>
      <Loaded polled={usePolled('settings', { topic })}>
        {(settings) => (
          <Table
            label="Settings"
            rows={settings}
            keyOf={({ name }) => name}
            columns={[
              {
                title: 'Setting',
                cell: ({ name, meaning }) => (
                  <>
                    <code>{name}</code>
                    <div class="muted small">
                      <Prose text={meaning} />
                    </div>
                  </>
                ),
              },
              {
                title: 'Value',
                cell: ({ name, value }) => (
                  <span class="beside">
                    <code>{value}</code>
                    <span class="muted">{inWords(name, value)}</span>
                  </span>
                ),
              },
              {
                title: 'Source',
                cell: ({ isDefault }) =>
                  isDefault ? (
                    <span class="muted">Default</span>
                  ) : (
                    <Badge tone="accent">This topic</Badge>
                  ),
              },
              {
                title: 'Action',
                number: true,
                cell: (setting) => (
                  <DialogButton
                    text="Change"
                    kind="quiet"
                    obstacle={obstacle}
                    dialog={(close) => (
                      <ChangeSetting topic={topic} setting={setting} close={close} />
                    )}
                  />
                ),
              },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

function ChangeSetting({ topic, setting, close }: Closable & { topic: string; setting: Setting }) {
  const { name, meaning, expects } = setting;
  const [value, setValue] = useState(setting.value);
  const [isUnset, setUnset] = useState(false);
  const words = inWords(name, value);
  return (
    <FormDialog
      title={`Change ${name}`}
      action="Change setting"
      isDangerous={DELETING.test(name)}
      close={close}
      submit={() =>
        change('configureTopic', {
          topic,
          set: isUnset ? {} : { [name]: value.trim() },
          unset: isUnset ? [name] : [],
        })
      }
      done={() => `Changed ${name} of ${topic}.`}
    >
      <p>
        <Prose text={meaning} />
      </p>
      <Field label="Value" hint={`${words && `That is ${words}. `}It must be ${expects}.`}>
        <input
          class="mono"
          value={value}
          disabled={isUnset}
          onInput={(event) => setValue(event.currentTarget.value)}
        />
      </Field>
      {!setting.isDefault && (
        <Checkbox checked={isUnset} onChange={setUnset}>
          Go back to the default
        </Checkbox>
      )}
      {DELETING.test(name) && (
        <Notice tone="warn">
          Records of {topic} that the new value does not keep will be deleted for good.
        </Notice>
      )}
    </FormDialog>
  );
}
