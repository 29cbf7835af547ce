import type { ComponentChildren, ComponentProps } from 'preact';
import { Icon, type IconName } from './icon.tsx';

interface ButtonProps extends ComponentProps<'button'> {
  readonly kind?: 'primary' | 'danger' | 'quiet';
  readonly icon?: IconName;
  /** For a button that shows only its icon. */
  readonly label?: string;
}

export function Button({ kind, icon, label, children, ...rest }: ButtonProps) {
  return (
    <button type="button" class={`button ${kind ?? ''}`} aria-label={label} title={label} {...rest}>
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

/** Labels the one input that it holds. */
export function Field(props: { label: string; hint?: string; children: ComponentChildren }) {
  return (
    <div class="field">
      <label class="field">
        <span>{props.label}</span>
        {props.children}
      </label>
      {props.hint && <small class="muted small">{props.hint}</small>}
    </div>
  );
}

export function Checkbox(props: {
  checked: boolean;
  onChange: (checked: boolean) => void;
  children: ComponentChildren;
}) {
  return (
    <label class="check">
      <input
        type="checkbox"
        checked={props.checked}
        onChange={(event) => props.onChange(event.currentTarget.checked)}
      />
      {props.children}
    </label>
  );
}

/** One of a few choices, side by side. A choice with an icon shows only that. */
export function Segmented<Value extends string>(props: {
  label: string;
  value: Value;
  choices: readonly { value: Value; label: string; icon?: IconName }[];
  onChange: (value: Value) => void;
}) {
  return (
    <div class="segmented" role="group" aria-label={props.label}>
      {props.choices.map(({ value, label, icon }) => (
        <button
          type="button"
          aria-pressed={value === props.value}
          aria-label={label}
          title={icon && label}
          onClick={() => props.onChange(value)}
        >
          {icon ? <Icon name={icon} /> : label}
        </button>
      ))}
    </div>
  );
}

export function Tabs(props: {
  label: string;
  tabs: readonly { label: string; href: string; isCurrent: boolean }[];
}) {
  return (
    <nav class="tabs" aria-label={props.label}>
      {props.tabs.map(({ label, href, isCurrent }) => (
        <a href={href} aria-current={isCurrent ? 'page' : undefined}>
          {label}
        </a>
      ))}
    </nav>
  );
}
