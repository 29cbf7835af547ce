/** The same certificates and checks for every system: mutual TLS on every connection, and ACLs. */
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createSecureContext, type SecureContext } from 'node:tls';
import type { SettingTexts } from '../../src/model/settings.ts';
import { SecurityFolder } from '../../src/server/security-folder.ts';

export interface MutualTls {
  /** Both systems take these, and need only their listeners' protocols besides. */
  readonly settings: SettingTexts;
  readonly client: SecureContext;
}

export async function mutualTls(folder: string): Promise<MutualTls> {
  const security = new SecurityFolder(join(folder, 'security'));
  const { 'admin.password.file': _, ...files } = await security.addNode();
  const pem = await readFile(await security.addClient('bench'));
  return {
    settings: {
      ...files,
      'ssl.keystore.type': 'PEM',
      'ssl.truststore.type': 'PEM',
      'ssl.client.auth': 'required',
      'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
      'super.users': 'User:CN=bench;User:CN=node,O=Keelson',
    },
    client: createSecureContext({ ca: await readFile(security.caFile), cert: pem, key: pem }),
  };
}
