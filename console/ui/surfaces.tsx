import type { ComponentChildren } from 'preact';
import { Icon, type IconName } from './icon.tsx';

export type Tone = 'neutral' | 'accent' | 'good' | 'warn' | 'bad';

interface Parent {
  readonly children?: ComponentChildren;
}

/** With `flush`, its content reaches the edges, as a table should. */
export function Card(
  props: Parent & { title?: string; actions?: ComponentChildren; flush?: boolean },
) {
  return (
    <section class="card" aria-label={props.title}>
      {props.title && (
        <header class="row">
          <h2>{props.title}</h2>
          <div class="row push">{props.actions}</div>
        </header>
      )}
      {props.flush ? props.children : <div class="padded">{props.children}</div>}
    </section>
  );
}

export function Badge(props: Parent & { tone?: Tone; title?: string }) {
  return (
    <span class={`badge ${props.tone ?? 'neutral'}`} title={props.title}>
      {props.children}
    </span>
  );
}

const icons = {
  neutral: 'info',
  accent: 'info',
  good: 'check',
  warn: 'warning',
  bad: 'warning',
} as const;

export function Notice({ tone, children }: Parent & { tone: Tone }) {
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      <Icon name={icons[tone]} />
      <div>{children}</div>
    </div>
  );
}

/** Stands where content would, and says why there is none. */
export function Empty(props: Parent & { title: string; icon?: IconName }) {
  return (
    <div class="empty">
      <Icon name={props.icon ?? 'info'} />
      <strong>{props.title}</strong>
      <div>{props.children}</div>
    </div>
  );
}

export function Loading() {
  return (
    <div class="empty" role="status" aria-busy="true">
      <span class="spinner" />
      Loading…
    </div>
  );
}

/** A row of headline figures, each a `Stat`. */
export function Stats({ children }: Parent) {
  return <dl class="stats">{children}</dl>;
}

export function Stat(
  props: Parent & { label: string; note?: ComponentChildren; tone?: Tone | undefined },
) {
  return (
    <div class="card">
      <dt>{props.label}</dt>
      <dd class={`figure clipped ${props.tone ? `toned ${props.tone}` : ''}`}>{props.children}</dd>
      {props.note && <dd class="muted small">{props.note}</dd>}
    </div>
  );
}
