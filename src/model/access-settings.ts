/** The settings for what callers may do. */
import { USER_PREFIX } from './access.ts';
import { flag, oneOf, type SettingType } from './setting-types.ts';

/** Semicolons part them, since the subject of a certificate has commas. */
const principals: SettingType<string> = {
  name: 'text',
  expects: 'principals such as User:alice, with semicolons between them',
  parse(written) {
    const isPrincipal = (item: string) => item.startsWith(USER_PREFIX) && !/,\s*User:/.test(item);
    return splitPrincipals(written).every(isPrincipal) ? written : undefined;
  },
};

export const splitPrincipals = (written: string): string[] =>
  written
    .split(';')
    .map((item) => item.trim())
    .filter(Boolean);

/** Another authorizer would decide otherwise, so a node does not start with its name. */
const authorizer = oneOf<string>(
  'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
  'kafka.security.authorizer.AclAuthorizer',
  '',
);

// oxfmt-ignore
export const accessSettingTable = {
  'super.users': { type: principals, default: '', meaning: 'The principals that may do everything, such as `User:alice;User:CN=ops,O=shop`.' },
  'allow.everyone.if.no.acl.found': { type: flag, default: false, meaning: 'Whether a resource that no ACL bears on is open to every caller. That includes the cluster, and so its ACLs.' },
  'authorizer.class.name': { type: authorizer, default: '', meaning: 'With the name of Kafka’s `StandardAuthorizer`, ACLs are enforced even if no listener authenticates.' },
};
