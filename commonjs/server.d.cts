// @ts-ignore Under `module: node16` the compiler does not know that `require` can load this.
export * from '../dist/src/server/index.js';
