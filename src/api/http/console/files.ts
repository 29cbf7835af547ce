/** The console's own files. They hold nothing of the cluster, so they need no sign-in. */
import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { sendText, type Route } from '../route.ts';

const folder = new URL('../../../../console/', import.meta.url);

/** No other path reaches the disk. */
const FILE = /^\/(index\.html|icon\.svg|licenses\.txt|assets\/[\w-]+\.(js|css))$/;

const contentTypes: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.txt': 'text/plain; charset=utf-8',
  '.svg': 'image/svg+xml',
};

/** Only these files run, they call only this node, no text can become markup, and nobody frames them. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

export const serveFile: Route = async ({ request, response, url }) => {
  const [, name] = FILE.exec(url.pathname === '/' ? '/index.html' : url.pathname) ?? [];
  const content = name && (await readFile(new URL(name, folder)).catch(ignoreMissing));
  if (!content) return sendText(response, 404, 'There is no such page.');
  if (request.method !== 'GET' && request.method !== 'HEAD') {
    return sendText(response.setHeader('allow', 'GET, HEAD'), 405, 'A page can only be read.');
  }
  // An asset's name holds a hash of its content.
  if (name.startsWith('assets/'))
    response.setHeader('cache-control', 'max-age=31536000, immutable');
  response.writeHead(200, {
    'content-type': contentTypes[extname(name)],
    'content-security-policy': POLICY,
    'cross-origin-opener-policy': 'same-origin',
    'cross-origin-resource-policy': 'same-origin',
    'referrer-policy': 'same-origin',
  });
  response.end(content);
};

function ignoreMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT' && error.code !== 'ENAMETOOLONG') throw error;
}
