/** The viewer as one HTML file, which loads nothing. It is served as it is exported. */
import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { Exported } from './run.ts';

const built = (name: string) => readFile(new URL(`../../../lab/${name}`, import.meta.url), 'utf8');

const allowed = (text: string) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

/** With no runs in it, the page asks its server for them. */
export async function pageOf(runs?: Exported): Promise<string> {
  const [code, style, licenses] = await Promise.all([
    built('lab.js'),
    built('lab.css'),
    built('licenses.txt'),
  ]);
  const script = code.replaceAll(/<(?=\/script|!--)/gi, String.raw`\x3c`);
  const data = JSON.stringify(runs ?? null).replaceAll('<', String.raw`\u003c`);
  const policy = [
    "default-src 'none'",
    `script-src ${allowed(script)}`,
    `style-src ${allowed(style)}`,
    'img-src data:',
    `connect-src ${runs ? "'none'" : "'self'"}`,
    "base-uri 'none'",
    "form-action 'none'",
  ];
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy.join('; ')}">
<title>Keelson lab</title>
<link rel="icon" href="data:,">
<style>${style}</style>
</head>
<body>
<noscript>The lab needs JavaScript.</noscript>
<div id="lab"></div>
<script id="runs" type="application/json">${data}</script>
<script type="module">${script}</script>
<!--
${licenses.replaceAll('--', '-')}
-->
</body>
</html>
`;
}
