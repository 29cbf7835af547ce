import { execFileSync } from 'node:child_process';
import { chromium, type Browser, type BrowserContextOptions } from 'playwright-core';

const LAPTOP = { width: 1366, height: 800 };

export function launchChromium(): Promise<Browser> {
  const executablePath = execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  return chromium.launch({ executablePath });
}

/**
 * A page at a laptop's size, with storage of its own. `problems` collects its console errors, its
 * uncaught exceptions and its alerts, and a test ends by asserting that there are none.
 */
export async function openPage(browser: Browser, options: BrowserContextOptions = {}) {
  const context = await browser.newContext({
    viewport: LAPTOP,
    locale: 'en-US',
    timezoneId: 'UTC',
    ...options,
  });
  const page = await context.newPage();
  const problems: string[] = [];
  page.on('console', (message) => {
    if (message.type() === 'error') problems.push(message.text());
  });
  page.on('pageerror', (error) => problems.push(error.stack ?? error.message));
  page.on('dialog', (dialog) => {
    problems.push(`A script opened a dialog: ${dialog.message()}`);
    void dialog.dismiss();
  });
  return { page, problems };
}
