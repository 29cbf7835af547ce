import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { Failure, Result } from '../../../src/model/errors.ts';
import { Button } from '../../ui/controls.tsx';
import { Dialog } from '../../ui/dialog.tsx';
import type { IconName } from '../../ui/icon.tsx';
import { Notice } from '../../ui/surfaces.tsx';
import { announce } from '../shell/toast.tsx';

/** What was typed in a form, by the inputs' names. */
export interface Entries {
  text(name: string): string;
  /** Undefined if it was left empty. */
  number(name: string): number | undefined;
}

interface FormProps<Value> {
  /** The text of its button. */
  readonly action: string;
  readonly isDangerous?: boolean;
  readonly isIncomplete?: boolean;
  readonly submit: (entries: Entries) => Result<Value> | Promise<Result<Value>>;
  readonly onDone?: (value: Value, entries: Entries) => void;
  readonly onCancel?: () => void;
  readonly children: ComponentChildren;
}

function entriesOf(form: HTMLFormElement): Entries {
  const data = new FormData(form);
  const text = (name: string) => (data.get(name) as string | null) ?? '';
  return { text, number: (name) => (text(name) === '' ? undefined : Number(text(name))) };
}

/** A refusal is shown in place, and what was typed stays. */
export function Form<Value>(props: FormProps<Value>) {
  const [isBusy, setBusy] = useState(false);
  const [failure, setFailure] = useState<Failure>();
  const submit = async (entries: Entries) => {
    setBusy(true);
    const result = await props.submit(entries);
    setBusy(false);
    setFailure(result.ok ? undefined : result);
    if (result.ok) props.onDone?.(result.value, entries);
  };
  return (
    <form
      class="stack"
      aria-busy={isBusy}
      onSubmit={(event) => {
        event.preventDefault();
        if (!isBusy) void submit(entriesOf(event.currentTarget));
      }}
    >
      {props.children}
      {failure && (
        <Notice tone="bad">
          {failure.message}
          {failure.outcome === 'unknown' && (
            <strong> It may have taken effect all the same, so look before you try again.</strong>
          )}
        </Notice>
      )}
      <div class="row buttons">
        {props.onCancel && <Button onClick={props.onCancel}>Cancel</Button>}
        <Button
          type="submit"
          kind={props.isDangerous ? 'danger' : 'primary'}
          disabled={props.isIncomplete}
        >
          {isBusy ? 'Working…' : props.action}
        </Button>
      </div>
    </form>
  );
}

export interface Closable {
  readonly close: () => void;
}

/** A form in a dialog, which closes when it has succeeded. `done` gives the words that say so. */
export function FormDialog<Value>({
  title,
  close,
  done,
  ...form
}: Omit<FormProps<Value>, 'onDone' | 'onCancel'> &
  Closable & { title: string; done: (value: Value, entries: Entries) => string }) {
  const onDone = (value: Value, entries: Entries) => {
    close();
    announce(done(value, entries));
  };
  return (
    <Dialog title={title} onClose={close}>
      <Form {...form} onDone={onDone} onCancel={close} />
    </Dialog>
  );
}

/** A button that opens a dialog. With an `obstacle`, it is off, and says why. */
export function DialogButton(props: {
  text: string;
  kind?: 'primary' | 'danger' | 'quiet';
  icon?: IconName;
  obstacle?: string | false | undefined;
  dialog: (close: () => void) => ComponentChildren;
}) {
  const [isOpen, setOpen] = useState(false);
  const { kind, icon, obstacle } = props;
  return (
    <>
      <Button
        kind={kind}
        icon={icon}
        disabled={!!obstacle}
        title={obstacle || undefined}
        onClick={() => setOpen(true)}
      >
        {props.text}
      </Button>
      {isOpen && props.dialog(() => setOpen(false))}
    </>
  );
}

/** Each line that is not blank, split at its first `=`. */
export function pairsOf(lines: string): [name: string, value: string][] {
  return lines
    .split(/\r?\n/)
    .filter((line) => line.trim())
    .map((line) => {
      const [name, ...rest] = line.split('=');
      return [name!.trim(), rest.join('=').trim()];
    });
}
