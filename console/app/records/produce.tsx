import { useState } from 'preact/hooks';
import { failure } from '../../../src/model/errors.ts';
import { Checkbox, Field, Segmented } from '../../ui/controls.tsx';
import { change, toBase64 } from '../api.ts';
import { count } from '../format.ts';
import { FormDialog, pairsOf, type Closable, type Entries } from '../parts/form.tsx';
import { formats, isJson, parseHex, type Format } from './bytes.ts';

export function Produce(
  props: Closable & { topic: string; partition: number | undefined; partitionCount: number },
) {
  const { topic } = props;
  const [format, setFormat] = useState<Format>('text');
  const [isTombstone, setTombstone] = useState(false);

  function submit(entries: Entries) {
    const [key, value] = ['key', 'value'].map((name) =>
      format === 'hex'
        ? parseHex(entries.text(name))
        : new TextEncoder().encode(entries.text(name)),
    );
    if (!key || !value)
      return failure('INVALID_REQUEST', `The ${key ? 'value' : 'key'} is not pairs of hex digits.`);
    if (format === 'json' && !isTombstone && !isJson(entries.text('value'))) {
      return failure('INVALID_REQUEST', 'The value is not valid JSON.');
    }
    return change('produce', {
      topic,
      partition: entries.number('partition'),
      key: key.length > 0 ? toBase64(key) : undefined,
      value: isTombstone ? undefined : toBase64(value),
      headers: pairsOf(entries.text('headers')).map(([name, text]) => ({ key: name, value: text })),
    });
  }

  return (
    <FormDialog
      title={`Produce to ${topic}`}
      action="Produce record"
      isDangerous={isTombstone}
      close={props.close}
      submit={submit}
      done={({ partition, offset }) =>
        `Written to partition ${partition} at offset ${count(offset)}.`
      }
    >
      <div class="pair">
        <Field label="Key">
          <input name="key" class="mono" autocomplete="off" spellcheck={false} placeholder="null" />
        </Field>
        <Field label="Partition">
          <input
            name="partition"
            type="number"
            min={0}
            max={props.partitionCount - 1}
            defaultValue={props.partition}
            placeholder="By its key"
          />
        </Field>
      </div>
      <Field label="Value">
        <textarea name="value" class="mono" rows={6} spellcheck={false} disabled={isTombstone} />
      </Field>
      <div class="row">
        <Segmented
          label="Format of the key and value"
          value={format}
          choices={formats}
          onChange={setFormat}
        />
        <span class="push" />
        <Checkbox checked={isTombstone} onChange={setTombstone}>
          Null value, which deletes a compacted key
        </Checkbox>
      </div>
      <Field label="Headers" hint="Optional. One name=value on each line.">
        <textarea name="headers" class="mono" rows={2} spellcheck={false} />
      </Field>
    </FormDialog>
  );
}
