/** Markup that is safe to put in a page. Any other value that is put in `markup` stays text. */
export class Markup {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

export type Part = Markup | string | number | false | undefined | readonly Part[];

function sourceOf(part: Part): string {
  if (part instanceof Markup) return part.source;
  if (typeof part === 'object') return part.map(sourceOf).join('');
  if (part === undefined || part === false) return '';
  return String(part).replaceAll(/[&<>"']/g, (special) => `&#${special.charCodeAt(0)};`);
}

export const markup = (literals: TemplateStringsArray, ...parts: Part[]): Markup =>
  new Markup(literals.map((literal, index) => literal + sourceOf(parts[index])).join(''));
