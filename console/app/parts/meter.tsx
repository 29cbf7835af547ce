import type { Tone } from '../../ui/surfaces.tsx';

/** A share from 0 to 1. The figure itself must stand beside it. */
export function Meter({ share, tone = 'accent' }: { share: number; tone?: Tone }) {
  return (
    <span class={`meter ${tone}`} aria-hidden="true">
      <span style={{ width: `${Math.min(1, share || 0) * 100}%` }} />
    </span>
  );
}
