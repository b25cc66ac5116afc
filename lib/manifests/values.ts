/** The values in a parsed document: those of JSON, and Templates. */

export type Mapping = Record<string, unknown>;
export type Path = readonly (string | number)[];
export type Text = string | Template;

/** `{{ … }}` and `${…}`. The bounds keep a long line of opening braces from taking quadratic time. */
export const PLACEHOLDER = /\{\{(?:[^{}\n]|\{(?!\{)|\}(?!\})){0,400}\}\}|\$\{(?:[^{}\n]|\{[^{}\n]{0,400}\}){1,400}\}/g;

/** The start of a `{{ … }}` that is not a value: it chooses or repeats the text around it, or trims that. */
export const TEMPLATE_LOGIC = /\{\{(?:-| *(?:if|else|end|range|with|define|include|template)\b)/;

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

export const startsWith = (path: Path, prefix: Path): boolean => prefix.every((key, index) => path[index] === key);

export function valueAt(root: unknown, path: Path): unknown {
  let value = root;
  for (const key of path) {
    if (!(isMapping(value) || Array.isArray(value)) || !Object.hasOwn(value, key)) return undefined;
    value = (value as Mapping)[key];
  }
  return value;
}

/** Applies `change` to a string or a Template. A Template keeps its quotes. */
export function mapText(value: Text, change: (text: string) => string): Text {
  if (typeof value === 'string') return change(value);
  const quote = /^["']/.exec(value.source)?.[0] ?? '';
  const inner = quote ? value.source.slice(1, -1) : value.source;
  return new Template(change(value.text), `${quote}${change(inner)}${quote}`);
}

/** A deep copy in which `replace` is applied to each value that is not a list or a mapping. */
export function mapLeaves(value: unknown, replace: (leaf: unknown) => unknown = (same) => same): unknown {
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, replace));
  if (!isMapping(value)) return replace(value);
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, mapLeaves(each, replace)]));
}

/** Whether a value sets nothing, like the `dns: {}` that Go prints for an empty struct. */
export function isEmptyValue(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isMapping(value) ? Object.values(value).every(isEmptyValue) : (value ?? '') === '';
}

export function textAt(root: unknown, path: Path): Text | undefined {
  const value = valueAt(root, path);
  return value instanceof Template || (typeof value === 'string' && value !== '') ? value : undefined;
}
