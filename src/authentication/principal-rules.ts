/** Kafka's `ssl.principal.mapping.rules`. */
import { KeelsonError } from '../model/errors.ts';
import { quote } from '../model/ids.ts';

/** From a certificate's subject to a user name, if any rule gives one. */
export type SubjectMapper = (subject: string) => string | undefined;

const RULE = /\s*(?:DEFAULT|RULE:((?:\\.|[^\\/])*)\/((?:\\.|[^\\/])*)\/([LU]?))\s*(?:,|$)/y;

export function parsePrincipalRules(written: string): SubjectMapper {
  const text = written.trim() || 'DEFAULT';
  const rules: SubjectMapper[] = [];
  for (RULE.lastIndex = 0; RULE.lastIndex < text.length;) {
    const rest = text.slice(RULE.lastIndex);
    const match = RULE.exec(text);
    if (!match) throw malformed(`cannot be read from ${quote(rest)}`);
    const [, pattern, replacement = '', casing] = match;
    rules.push(pattern === undefined ? String : ruleOf(pattern, replacement, casing));
  }
  return (subject) => rules.map((rule) => rule(subject)).find((name) => name !== undefined);
}

function ruleOf(pattern: string, replacement: string, casing: string | undefined): SubjectMapper {
  const whole = compile(pattern);
  return (subject) => {
    const groups = whole.exec(subject);
    if (!groups) return undefined;
    const name = replacement.replaceAll(
      /\\(.)|\$(\d)/g,
      (_, escaped?: string, group?: string) => escaped ?? groups[Number(group)] ?? '',
    );
    return casing === 'L' ? name.toLowerCase() : casing === 'U' ? name.toUpperCase() : name;
  };
}

function compile(pattern: string): RegExp {
  const caseless = pattern.replace(/^(\^?)\(\?i\)/, '$1');
  try {
    return new RegExp(`^(?:${caseless})$`, caseless === pattern ? '' : 'i');
  } catch {
    throw malformed(`has the malformed pattern ${quote(pattern)}`);
  }
}

const malformed = (why: string) =>
  new KeelsonError('INVALID_CONFIG', `ssl.principal.mapping.rules ${why}.`);
