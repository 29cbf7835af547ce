import { useEffect } from 'preact/hooks';
import { go, linkTo } from '../address.ts';

/** `g` and then a page's key goes to that page. `/` goes to the filter. */
export function useShortcuts(pages: readonly { name: string; key: string }[]): void {
  useEffect(() => {
    let isGoing = false;
    const onKeyDown = (event: KeyboardEvent) => {
      const isTyping = (event.target as Element).closest('input, select, textarea, dialog');
      if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
      const page = isGoing && pages.find(({ key }) => key === event.key);
      isGoing = !isGoing && event.key === 'g';
      if (page) go(linkTo(page.name));
      const filter = event.key === '/' && document.querySelector<HTMLElement>('input[type=search]');
      if (!filter) return;
      event.preventDefault();
      filter.focus();
    };
    addEventListener('keydown', onKeyDown);
    return () => removeEventListener('keydown', onKeyDown);
  }, [pages]);
}
