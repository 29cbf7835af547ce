import { useLayoutEffect, useState } from 'preact/hooks';
import { Segmented } from './controls.tsx';

const STORAGE_KEY = 'keelson.theme';

const choices = [
  { value: 'light', label: 'Light theme', icon: 'sun' },
  { value: 'system', label: 'System theme', icon: 'screen' },
  { value: 'dark', label: 'Dark theme', icon: 'moon' },
] as const;

/** Sets the page's theme, and remembers the choice. */
export function ThemeSwitch() {
  const [theme, setTheme] = useState(() => localStorage.getItem(STORAGE_KEY) ?? 'system');
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem(STORAGE_KEY, theme);
  }, [theme]);
  return <Segmented label="Theme" value={theme} choices={choices} onChange={setTheme} />;
}
