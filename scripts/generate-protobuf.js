// Turns proto/ into generated/: static codecs and their types, one module per package.
import { execSync } from 'node:child_process';
import {
  appendFileSync,
  copyFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  writeFileSync,
} from 'node:fs';
import { promisify } from 'node:util';
import { pbjs } from 'protobufjs-cli';

const packages = { api: 'proto/keelson/v1', internal: 'proto/keelson/internal/v1' };

for (const folder of ['generated', 'dist/generated']) mkdirSync(folder, { recursive: true });
for (const name of ['runtime.js', 'runtime.d.ts']) {
  copyFileSync(`scripts/protobuf-${name}`, `generated/${name}`);
}
// What gRPC reflection serves: two descriptor sets, which end to end make one.
const sets = [`--path ${packages.api}`, 'node_modules/grpc-health-check/proto'].map((input) =>
  execSync(`buf build ${input} --as-file-descriptor-set -o -`),
);
writeFileSync('generated/api.binpb', Buffer.concat(sets));
for (const [name, folder] of Object.entries(packages)) {
  const files = readdirSync(folder).map((file) => `${folder}/${file}`);
  await promisify(pbjs.main)([
    ...'--target static-module --wrap esm --dts --path proto --dependency ./runtime.js'.split(' '),
    ...'--force-number --null-semantics --no-create --no-verify --no-convert'.split(' '),
    ...'--no-delimited --no-typeurl --no-service'.split(' '),
    '--root',
    name,
    '--out',
    `generated/${name}.js`,
    ...files,
  ]);
  // No type uses `long`, and the package does not depend on it.
  const types = `generated/${name}.d.ts`;
  writeFileSync(types, readFileSync(types, 'utf8').replace('import Long = require("long");\n', ''));
  // The compiler names an inferred type by its path from src/, which from dist/src/ leads here.
  writeFileSync(`dist/generated/${name}.d.ts`, `export * from '../../generated/${name}.js';\n`);
}

// A short name for the internal package, which a type-stripping module cannot declare for itself.
appendFileSync('generated/internal.js', '\nexport const wire = keelson.internal.v1;\n');
appendFileSync('generated/internal.d.ts', '\nexport import wire = keelson.internal.v1;\n');
