export default {
  files: [`${process.env.KEELSON_BUILD ?? 'dist'}/test/**/*.test.js`],
  // Native addons and child processes behave as they do for users only in a process of their own.
  workerThreads: false,
  concurrency: 2,
  timeout: '2m',
};
