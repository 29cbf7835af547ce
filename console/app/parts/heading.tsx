import type { ComponentChildren } from 'preact';
import { useEffect } from 'preact/hooks';

/** A view's title and actions. It also names the browser's tab. */
export function Heading(props: {
  title: string;
  /** The list that it is an entry of. */
  within?: { label: string; href: string };
  badges?: ComponentChildren;
  children?: ComponentChildren;
}) {
  const { title, within } = props;
  useEffect(() => {
    document.title = `${title.slice(0, 80)} · Keelson`;
    scrollTo(0, 0);
  }, [title]);
  return (
    <header class="heading">
      {within && (
        <>
          <a class="clipped" href={within.href}>
            {within.label}
          </a>
          <span class="muted" aria-hidden="true">
            /
          </span>
        </>
      )}
      <h1 class="clipped" title={title}>
        {title}
      </h1>
      {props.badges}
      <div class="row push">{props.children}</div>
    </header>
  );
}
