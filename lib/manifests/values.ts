/** What a document holds: JSON's values, and templates. */

export type Mapping = Record<string, unknown>;
export type Path = readonly (string | number)[];

/** `{{ … }}` and `${…}`. The bounds keep a long line of opening braces from taking quadratic time. */
export const PLACEHOLDER = /\{\{(?:[^{}\n]|\{(?!\{)|\}(?!\})){0,400}\}\}|\$\{(?:[^{}\n]|\{[^{}\n]{0,400}\}){1,400}\}/g;

/** A one-line value with a placeholder. Its quotes decide its type once it is filled in, so `source` keeps them. */
export class Template {
  readonly text: string;
  readonly source: string;

  constructor(text: string, source: string) {
    this.text = text;
    this.source = source;
  }
}

export const hasPlaceholder = (text: string): boolean => text.search(PLACEHOLDER) >= 0;

export function isMapping(value: unknown): value is Mapping {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Template);
}

export function textOf(value: unknown): string | undefined {
  if (value instanceof Template) return value.text;
  return typeof value === 'string' ? value : undefined;
}

export function valueAt(root: unknown, path: Path): unknown {
  let value = root;
  for (const key of path) {
    if (!(isMapping(value) || Array.isArray(value)) || !Object.hasOwn(value, key)) return undefined;
    value = (value as Mapping)[key];
  }
  return value;
}
