/**
 * Pictures the lab's views, in both themes, into build/screenshots, and renews the one in docs/images.
 * Names given as arguments pick views.
 */
import { Course } from '../../src/verify/lab/course.ts';
import { lessons } from '../../src/verify/lab/lessons.ts';
import { serveLab } from '../../src/verify/lab/server.ts';
import { launchChromium, openPage } from './chromium.ts';

const press = (name) => (page) => page.getByRole('button', { name, exact: true }).click();
const story = (words) => (page) =>
  page.locator('.diagram li', { hasText: words }).locator('.time').click();
const end = press('Last step (End)');

const GAME = [
  ['send', 'ann', 'orders', 'record-1', 'all'],
  ['start', 'ann', 'job'],
  ['begin', 'ann'],
  ['send', 'ann', 'orders', 'record-2', 'all'],
  ['isolate', 1],
  ['send', 'bob', 'orders', 'record-3', 'all'],
];

const README_VIEW = 'torn';
const views = {
  home: [''],
  glossary: ['', press('Glossary')],
  missing: ['lesson=absent'],
  [README_VIEW]: ['lesson=coordinator-crash&safeguard=off', story('took over')],
  charts: ['lesson=coordinator-crash', story('now visible'), press('Statecharts')],
  play: [`play=${JSON.stringify(GAME)}`],
  seed: ['seed=1&bug=retry-as-new'],
  ...Object.fromEntries(lessons.map(({ name }) => [name, [`lesson=${name}&safeguard=off`, end]])),
};

const wanted = process.argv.slice(2);
const [server, browser] = await Promise.all([serveLab(new Course(), 0), launchChromium()]);
try {
  for (const [name, [link, ...actions]] of Object.entries(views)) {
    if (wanted.length > 0 && !wanted.includes(name)) continue;
    const { page } = await openPage(browser);
    await page.goto(`${server.url}#${String(link)}`);
    await page.locator('.viewer, .lessons, .empty strong').waitFor({ timeout: 120_000 });
    for (const action of actions) await action(page);
    await page.mouse.move(0, 0);
    for (const colorScheme of ['dark', 'light']) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: `build/screenshots/lab-${name}-${colorScheme}.png` });
    }
    if (name === README_VIEW) await page.screenshot({ path: 'docs/images/lab.png' });
    await page.context().close();
  }
} finally {
  await Promise.all([browser.close(), server.close()]);
}
