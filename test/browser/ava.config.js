import base from '../../ava.config.js';

export default {
  ...base,
  files: [`${process.env.KEELSON_BUILD ?? 'dist'}/test/browser/**/*.browser.js`],
  // Each file runs a cluster and a browser of its own.
  concurrency: 1,
  serial: true,
  timeout: '5m',
};
