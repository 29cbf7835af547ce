/** A client for the length of one command. */
import type { Admin } from '../client/admin.ts';
import type { Client, ClientOptions } from '../client/index.ts';
import { KeelsonError } from '../model/errors.ts';
import type { ClientFlags } from './declare.ts';

interface Reach {
  /** As for `addSecurityFlags`. */
  readonly side?: string;
  /** One node of the cluster that the flags name, to be asked and no other. */
  readonly address?: string;
}

const using =
  <Kind extends Admin>(open: (options: ClientOptions) => Promise<Kind>) =>
  async <Value>(
    flags: ClientFlags,
    work: (client: Kind) => Promise<Value>,
    { side, address }: Reach = {},
  ): Promise<Value> => {
    const { connectionOf } = await import('./connection.ts');
    const connection = await connectionOf(flags, side);
    const { bootstrap, security } = connection;
    const options = { bootstrap: address ?? bootstrap, timeoutMs: flags.timeout, ...security };
    const client = await open(options);
    try {
      return await work(client);
    } catch (error) {
      if (!(error instanceof KeelsonError)) throw error;
      const advice = await (await import('./advice.ts')).adviceOn(error, client, connection);
      throw advice ? new KeelsonError(error.code, error.message + advice, error.outcome) : error;
    } finally {
      await client.close();
    }
  };

export const withClient = using<Client>(
  async (options) => new (await import('../client/client.ts')).Client(options),
);

/** It starts sooner, since it loads nothing that reads or writes records. */
export const withAdmin = using<Admin>(async (options) => {
  const { Admin } = await import('../client/admin.ts');
  return new Admin((await import('../client/open-nodes.ts')).openNodes(options));
});
