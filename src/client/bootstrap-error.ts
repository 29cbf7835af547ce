import { KeelsonError } from '../model/errors.ts';

/** The client never reached a node, so it knows no other address to try. */
export class BootstrapError extends KeelsonError {
  constructor(bootstrap: readonly string[]) {
    super('UNAVAILABLE', `No node answers at ${bootstrap.join(', ')}.`);
  }
}
