import { useId, useRef } from 'preact/hooks';
import { Dialog } from '../ui/dialog.tsx';
import { findTerms, terms, type Term } from './terms.ts';

const TIP_WIDTH = 300;
const TIP_ROOM = 140;

/** A text whose terms explain themselves on hover or focus. With `isQuiet`, Tab passes them by. */
export function Explained({ text, isQuiet }: { text: string; isQuiet?: boolean }) {
  return (
    <>
      {findTerms(text).map((piece) =>
        piece.term ? <Mention text={piece.text} term={piece.term} isQuiet={isQuiet} /> : piece.text,
      )}
    </>
  );
}

function Mention({ text, term, isQuiet }: { text: string; term: Term; isQuiet?: boolean }) {
  const tip = useRef<HTMLSpanElement>(null);
  const id = useId();
  const show = ({ currentTarget }: { currentTarget: HTMLElement }) => {
    const { left, top, bottom } = currentTarget.getBoundingClientRect();
    const isAbove = bottom + TIP_ROOM > innerHeight;
    Object.assign(tip.current!.style, {
      left: `${Math.max(8, Math.min(left, innerWidth - TIP_WIDTH - 8))}px`,
      top: isAbove ? 'auto' : `${bottom + 6}px`,
      bottom: isAbove ? `${innerHeight - top + 6}px` : 'auto',
    });
    tip.current!.togglePopover(true);
  };
  const hide = () => tip.current!.togglePopover(false);
  return (
    <>
      <span
        class="term"
        tabIndex={isQuiet ? -1 : 0}
        aria-describedby={id}
        onMouseEnter={show}
        onFocus={show}
        onMouseLeave={hide}
        onBlur={hide}
      >
        {text}
      </span>
      <span
        ref={tip}
        id={id}
        class="tip"
        role="tooltip"
        popover="auto"
        data-name={term.name}
        aria-label={term.meaning}
      />
    </>
  );
}

export function Glossary({ onClose }: { onClose: () => void }) {
  return (
    <Dialog title="Glossary" wide onClose={onClose}>
      <dl class="glossary">
        {terms.map(({ name, meaning }) => (
          <>
            <dt>{name}</dt>
            <dd>{meaning}</dd>
          </>
        ))}
      </dl>
    </Dialog>
  );
}
