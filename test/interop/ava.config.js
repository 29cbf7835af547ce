import base from '../../ava.config.js';

export default {
  ...base,
  files: [`${process.env.KEELSON_BUILD ?? 'dist'}/test/interop/**/*.interop.js`],
  // Each file runs clusters and JVMs of its own.
  concurrency: 1,
  serial: true,
  timeout: '10m',
};
