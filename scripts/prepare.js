// Builds the package when npm asks for it: on `npm ci` and `npm pack`, twice in an install from git,
// and before every `npx keelson` in a clone. So it builds only if something has changed.
import { execSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';

const SETTINGS = ['package.json', 'package-lock.json', 'tsconfig.json', 'buf.yaml'];
const SOURCES = ['src', 'console', 'proto', 'scripts'];
const PRODUCTS = ['dist/src', 'dist/console', 'dist/lab', 'dist/generated', 'generated'];
const STAMP = 'dist/prepared.sha256';

const filesIn = (folder) =>
  fs
    .readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

function digest() {
  const files = [...SOURCES, ...PRODUCTS].filter(fs.existsSync).flatMap(filesIn);
  const hash = createHash('sha256');
  for (const file of [...SETTINGS, ...files.sort()])
    hash.update(file).update(fs.readFileSync(file));
  return hash.digest('hex');
}

// Standard output may be the name of a tarball, or the records of `npx keelson consume`.
const npm = (args) => execSync(`npm ${args} --global=false`, { stdio: ['ignore', 2, 2] });

// npm would report success, and leave a link to its temporary clone.
const { _PACOTE_NO_PREPARE_: fromGit, npm_config_global, npm_config_install_links } = process.env;
if (fromGit && npm_config_global === 'true' && npm_config_install_links !== 'true') {
  console.error('A global install from git needs --install-links. Add it, and try again.');
  process.exit(1);
}

if (!fs.existsSync(STAMP) || fs.readFileSync(STAMP, 'utf8') !== digest()) {
  // A global install brings no build tools, and nor has a fresh clone any.
  if (!fs.existsSync('node_modules/typescript')) {
    npm('ci --prefix=. --include=dev --ignore-scripts --no-audit --no-fund --dry-run=false');
  }
  // The compiler leaves the output of a deleted source behind.
  fs.rmSync('dist/src', { recursive: true, force: true });
  npm('run build --prefix=.');
  fs.chmodSync('dist/src/cli/keelson.cjs', 0o755);
  fs.writeFileSync(STAMP, digest());
}
