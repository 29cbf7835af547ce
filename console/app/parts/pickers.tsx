import { useId, useState } from 'preact/hooks';
import { Field } from '../../ui/controls.tsx';
import { usePolled } from '../polling.ts';

const SUGGESTIONS_MS = 60_000;

/** A name to type, with suggestions from the server, since there may be too many to list. */
export function NamePicker(props: {
  label: string;
  kind: 'topic' | 'group' | 'transaction';
  value: string;
  onPick: (name: string) => void;
}) {
  const [typed, setTyped] = useState<string>();
  const { value: names = [] } = usePolled(
    'names',
    { kind: props.kind, filter: typed ?? '' },
    SUGGESTIONS_MS,
  );
  const listId = useId();
  const pick = (name: string) => {
    setTyped(undefined);
    if (name !== props.value) props.onPick(name);
  };
  return (
    <Field label={props.label}>
      <input
        class="name"
        list={listId}
        autocomplete="off"
        spellcheck={false}
        placeholder="Type to search"
        value={typed ?? props.value}
        onInput={(event) => setTyped(event.currentTarget.value)}
        onChange={(event) => pick(event.currentTarget.value)}
      />
      <datalist id={listId}>
        {names.map((name) => (
          <option value={name} />
        ))}
      </datalist>
    </Field>
  );
}

/** A whole number that takes effect on Enter, or on leaving it. */
export function NumberPicker(props: {
  label: string;
  value: number | undefined;
  max?: number | undefined;
  placeholder?: string;
  onPick: (value: number | undefined) => void;
}) {
  const [typed, setTyped] = useState<string>();
  return (
    <Field label={props.label}>
      <input
        type="number"
        min={0}
        max={props.max}
        placeholder={props.placeholder}
        value={typed ?? props.value ?? ''}
        onInput={(event) => setTyped(event.currentTarget.value)}
        onChange={({ currentTarget: input }) => {
          if (!input.reportValidity()) return;
          setTyped(undefined);
          props.onPick(input.value === '' ? undefined : input.valueAsNumber);
        }}
      />
    </Field>
  );
}

export function Select<Value extends string>(props: {
  label: string;
  value: Value;
  choices: Readonly<Record<Value, string>> | readonly (readonly [Value, string])[];
  onPick: (value: Value) => void;
}) {
  const choices = Array.isArray(props.choices) ? props.choices : Object.entries(props.choices);
  return (
    <Field label={props.label}>
      <select
        value={props.value}
        onChange={(event) => props.onPick(event.currentTarget.value as Value)}
      >
        {choices.map(([value, label]: [string, string]) => (
          <option value={value}>{label}</option>
        ))}
      </select>
    </Field>
  );
}
