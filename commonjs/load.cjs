const { Module } = require('node:module');

/**
 * Has Node itself load an entry point, which is an ES module. Jest replaces `require` and
 * `createRequire` with a loader that cannot, but leaves the `require` of a new module as it is.
 */
module.exports = (folder) =>
  new Module(__filename).require(require.resolve(`../dist/src/${folder}/index.js`));
