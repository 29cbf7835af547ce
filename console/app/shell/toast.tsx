import { useEffect } from 'preact/hooks';
import { Icon } from '../../ui/icon.tsx';
import { Store } from '../store.ts';

const SHOWN_MS = 5000;

const latest = new Store<{ text: string } | undefined>(undefined);

/** Says for a few seconds that a change was made. */
export const announce = (text: string): void => latest.set({ text });

export function Toast() {
  const message = latest.use();
  useEffect(() => {
    const timer = setTimeout(() => latest.set(undefined), SHOWN_MS);
    return () => clearTimeout(timer);
  }, [message]);
  return (
    <div role="status">
      {message && (
        <div class="toast good">
          <Icon name="check" />
          <span class="clipped">{message.text}</span>
        </div>
      )}
    </div>
  );
}
