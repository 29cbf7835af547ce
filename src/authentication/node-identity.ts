/** Which certificates are those of nodes. The authority's signature is not enough: clients have that too. */
import type { X509Certificate } from 'node:crypto';
import { quote } from '../model/ids.ts';
import { subjectOf } from '../platform/tls/pem.ts';

/** As `subjectOf` writes it, from the way that people and OpenSSL do. */
const tidy = (subject: string) =>
  subject
    .trim()
    .replace(/^User:/, '')
    .replaceAll(/(?<!\\)\s*([,=])\s*/g, '$1');

/** A star never takes a backslash, or an escaped comma in one value would pass for two values. */
function patternOf(subject: string): RegExp {
  const literal = tidy(subject).replaceAll(/[^\w*]/g, '\\$&');
  return new RegExp(`^${literal.replaceAll('*', String.raw`[^,+=\\]*`)}$`);
}

/** Gives the objection to a certificate that a trusted authority has signed, if there is one. */
export function nodeCheck(
  own: () => X509Certificate,
  otherSubjects: string,
): (certificate: X509Certificate | undefined) => string | undefined {
  const others = otherSubjects.split(/(?<!\\);/).map(patternOf);
  return (certificate) => {
    if (!certificate) return 'Only a node may use the peer listener, and no certificate was shown.';
    const subject = subjectOf(certificate);
    const isNode = subject === subjectOf(own()) || others.some((other) => other.test(subject));
    if (isNode && subject !== '') return undefined;
    return (
      `The certificate’s subject, ${quote(subject)}, is not that of a node. ` +
      'If it should be, add it to peer.certificate.subjects.'
    );
  };
}
