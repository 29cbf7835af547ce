#!/usr/bin/env node
// A sync keeps a thread of libuv's pool until it ends, so the usual four cap a slow disk's throughput.
// The pool is sized at its first use. This file is CommonJS because loading an ES module is such a use.
process.env.UV_THREADPOOL_SIZE ||= '16';

void import('./main.ts');
