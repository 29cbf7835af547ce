import type { Logger } from './ports.ts';

export const silentLogger: Logger = { debug() {}, info() {}, warn() {}, error() {} };
