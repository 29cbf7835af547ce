import base from '../../ava.config.js';

export default {
  ...base,
  files: [`${process.env.KEELSON_BUILD ?? 'dist'}/test/faults/**/*.faults.js`],
  // Each test runs clusters of its own, and needs the cores to make progress.
  concurrency: 1,
  serial: true,
  timeout: '10m',
};
