import base from '../../ava.config.js';

export default {
  ...base,
  files: [`${process.env.KEELSON_BUILD ?? 'dist'}/test/install/*.install.js`],
  timeout: '15m',
};
