import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Course } from '../../verify/lab/course.ts';
import { formatQuery, type RunQuery } from '../../verify/lab/run.ts';
import { serveLab } from '../../verify/lab/server.ts';
import type { OutputFlags } from '../declare.ts';
import { interruption } from '../interruption.ts';
import { print, remark } from '../output.ts';

export interface ViewFlags extends OutputFlags {
  readonly port?: number;
  readonly open: boolean;
}

const OPENERS: Partial<Record<string, string[]>> = {
  darwin: ['open'],
  win32: ['rundll32', 'url.dll,FileProtocolHandler'],
};

function openBrowser(url: string): void {
  const [program = 'xdg-open', ...words] = OPENERS[process.platform] ?? [];
  const excuse = () => remark('No browser could be started. Open that address in one.');
  spawn(program, [...words, url], { stdio: 'ignore', detached: true })
    .on('error', excuse)
    .on('exit', (status) => status && excuse())
    .unref();
}

/** Serves the lab until the process is interrupted. */
export async function view(course: Course, flags: ViewFlags, query?: RunQuery): Promise<void> {
  // A broken lesson file is reported here, and not only in the browser.
  await course.lessons();
  const server = await serveLab(course, flags.port ?? 0);
  const interrupted = once(interruption(), 'abort');
  const url = server.url + (query ? `#${formatQuery(query)}` : '');
  print(flags, { url }, () => `The lab is at ${url}\nPress Ctrl-C to stop it.`);
  if (flags.open) openBrowser(url);
  await interrupted;
  await server.close();
}
