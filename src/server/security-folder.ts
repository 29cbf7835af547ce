/** A folder with a cluster's authority, its certificates and its admin's password. */
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { resolve } from 'node:path';
import type { SecurityOptions } from '../client/security.ts';
import { KeelsonError } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import type { SettingTexts } from '../model/settings.ts';
import type { CertificateRequest, Issued } from '../platform/tls/authority.ts';
import { identityOf } from '../platform/tls/pem.ts';
import { passwordIn, readSecretFile } from '../platform/tls/secret-files.ts';

/** The longest that Apple's systems accept. */
const DEFAULT_DAYS = 825;

const ADMIN = 'admin';
const OWN_HOSTS = ['localhost', '127.0.0.1', '::1'];

/** Nodes know each other by this subject. No client's has two parts. */
const NODE_SUBJECT: CertificateRequest['subject'] = [{ O: ['Keelson'] }, { CN: ['node'] }];

const MAX_COMMON_NAME_LENGTH = 64;
const PRIVATE = 0o600;

/** What a client needs to be the admin. It fits into `ClientOptions`. */
export interface AdminCredentials extends SecurityOptions {
  readonly tls: { readonly ca: string };
  readonly user: string;
  readonly password: string;
}

export class SecurityFolder {
  readonly path: string;

  constructor(path: string) {
    this.path = resolve(path);
  }

  get caFile(): string {
    return this.#file('ca.pem');
  }

  get passwordFile(): string {
    return this.#file('admin.password');
  }

  /** For a shell: it makes every command act as the admin. */
  get environmentFile(): string {
    return this.#file('admin.env');
  }

  /** The same for Kafka's tools. */
  get kafkaPropertiesFile(): string {
    return this.#file('admin.properties');
  }

  /** Whether an authority has been made here. */
  get exists(): boolean {
    return existsSync(this.caFile);
  }

  /** Issues or renews a certificate, and gives the settings of a secure node that uses it. */
  async addNode(hosts: readonly string[] = OWN_HOSTS, days = DEFAULT_DAYS): Promise<SettingTexts> {
    const bad = hosts.find(
      (host) => !isIP(host) && !/^(\*\.)?[\w-]{1,63}(\.[\w-]{1,63})*$/.test(host),
    );
    if (bad !== undefined) {
      const message = `${quote(bad)} is not a host name or an IP address. Give it with no port.`;
      throw new KeelsonError('INVALID_REQUEST', message);
    }
    const request = { subject: NODE_SUBJECT, hosts: [...new Set([...hosts, ...OWN_HOSTS])], days };
    await this.#issue(`node-${hosts[0]}`, request);
    return this.settingsOf(hosts[0]);
  }

  /** For the node whose first name is `host`. */
  settingsOf(host = OWN_HOSTS[0]): SettingTexts {
    return {
      'ssl.keystore.location': this.#keyFile(`node-${host}`),
      'ssl.truststore.location': this.caFile,
      'admin.password.file': this.passwordFile,
    };
  }

  /** Issues or renews the certificate of `User:CN=<name>`, and gives its file. */
  async addClient(name: string, days = DEFAULT_DAYS): Promise<string> {
    if (!/^\w[\w.@-]*$/.test(name) || name.length > MAX_COMMON_NAME_LENGTH) {
      const message = `A client's name has up to ${MAX_COMMON_NAME_LENGTH} letters, digits and "._@-", unlike ${quote(name)}.`;
      throw new KeelsonError('INVALID_REQUEST', message);
    }
    return this.#issue(`client-${name}`, { subject: [{ CN: [name] }], days });
  }

  async admin(): Promise<AdminCredentials> {
    const ca = String((await readSecretFile('The authority', this.caFile)).content);
    const password = passwordIn(await readSecretFile('The password', this.passwordFile));
    return { tls: { ca }, user: ADMIN, password };
  }

  async #issue(name: string, request: CertificateRequest): Promise<string> {
    const { issue } = await import('../platform/tls/authority.ts');
    const { cert, key } = await issue(await this.#authority(), request);
    await this.#provideAdmin();
    const path = this.#keyFile(name);
    await replaceFile(path, key + cert, PRIVATE);
    return path;
  }

  /** One that is there is never replaced: every certificate so far depends on it. */
  async #authority(): Promise<Issued> {
    const keyFile = this.#file('ca.key');
    if (!this.exists) {
      const { createAuthority } = await import('../platform/tls/authority.ts');
      const { cert, key } = await createAuthority();
      await mkdir(this.path, { recursive: true, mode: 0o700 });
      await writeFile(keyFile, key, { mode: PRIVATE, flag: 'wx', flush: true }).catch((error) => {
        if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
        const message = `${this.path} has ca.key but no ca.pem. Put that back, or remove the key to start a new authority.`;
        throw new KeelsonError('INVALID_CONFIG', message);
      });
      await replaceFile(this.caFile, cert, 0o644);
    }
    return identityOf(
      await readSecretFile('The authority', this.caFile),
      await readSecretFile('The authority’s key', keyFile),
    );
  }

  async #provideAdmin(): Promise<void> {
    if (!existsSync(this.passwordFile)) {
      await replaceFile(this.passwordFile, `${randomBytes(18).toString('hex')}\n`, PRIVATE);
    }
    const { password } = await this.admin();
    const inShell = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;
    const inProperties = (text: string) =>
      text.replaceAll(
        /[^ -[\]-~]/g,
        (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
      );
    const login = `username="${ADMIN}" password=${JSON.stringify(password)}`;
    const environment = [
      `export KEELSON_TLS_CA=${inShell(this.caFile)}`,
      `export KEELSON_USER=${ADMIN}`,
      `export KEELSON_PASSWORD_FILE=${inShell(this.passwordFile)}`,
    ];
    const properties = [
      'security.protocol=SASL_SSL',
      'sasl.mechanism=SCRAM-SHA-512',
      `sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required ${login};`,
      'ssl.truststore.type=PEM',
      `ssl.truststore.location=${this.caFile}`,
    ].map(inProperties);
    await replaceFile(this.environmentFile, `${environment.join('\n')}\n`, PRIVATE);
    await replaceFile(this.kafkaPropertiesFile, `${properties.join('\n')}\n`, PRIVATE);
  }

  #keyFile(name: string): string {
    return this.#file(`${name.replaceAll(/[*:]/g, '_')}.pem`);
  }

  #file(name: string): string {
    return resolve(this.path, name);
  }
}

/** A node that watches the file never sees half of it. */
async function replaceFile(path: string, text: string, mode: number): Promise<void> {
  const draft = `${path}.${randomBytes(4).toString('hex')}.new`;
  await writeFile(draft, text, { mode, flush: true });
  await rename(draft, path);
}
