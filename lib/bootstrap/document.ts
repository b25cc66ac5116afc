import { splitAtLookups } from './instance-data.ts';

/**
 * Renders cloud-config so that every string reaches the machine unchanged. cloud-init reads it twice, as Jinja and then
 * as YAML 1.1. Except for look-ups of instance data, anything that Jinja would expand is hidden in a YAML escape. No
 * YAML library offers that.
 */

export const CLOUD_CONFIG_HEADER = '## template: jinja\n#cloud-config\n';
export const SUCCESS_FILE = '/run/cluster-api/bootstrap-success.complete';
export const REPORT_SUCCESS = `mkdir -p /run/cluster-api && echo success > ${SUCCESS_FILE}`;

/** Text in which cloud-init fills in nothing, not even instance data. */
export class Verbatim {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

// A brace at the end counts too, because an expression may follow it.
const NEEDS_ESCAPE = /["\\]|[^ -~]|\{(?=[{%#]|$)/gu;
const SHORT_ESCAPES: Record<string, string> = { '"': '\\"', '\\': '\\\\', '\n': '\\n' };

export function renderDocument(sections: object): string {
  const body = `${lines(sections).join('\n')}\n`;
  // Jinja is asked for only if there is a look-up. A provider that writes the YAML again, as KubeVirt does, drops the
  // escapes that hide other text from it.
  return `${body.includes('{{') ? CLOUD_CONFIG_HEADER : '#cloud-config\n'}${body}`;
}

function lines(collection: object): string[] {
  const isList = Array.isArray(collection);
  return Object.entries(collection).flatMap(([key, value]: [string, unknown]) => {
    if (value === undefined) return [];
    const label = isList ? '-' : `${/^[a-z_]{4,}$/.test(key) && !isKeyword(key) ? key : template(key)}:`;
    const nested = typeof value === 'object' && value !== null && !(value instanceof Verbatim);
    const body = nested ? lines(value) : scalar(value);
    if (body.length === 0) return [`${label} ${Array.isArray(value) ? '[]' : '{}'}`];
    const indented = body.map((line) => (line === '' ? '' : `  ${line}`));
    if (!nested || isList) return [`${label} ${body[0]}`, ...indented.slice(1)];
    return [label, ...(Array.isArray(value) ? body : indented)];
  });
}

function isKeyword(word: string): boolean {
  return ['true', 'false', 'null'].includes(word);
}

function scalar(value: unknown): string[] {
  if (typeof value === 'string') return [template(value)];
  if (!(value instanceof Verbatim)) return [JSON.stringify(value)];
  return fitsBlock(value.text) ? ['|', ...value.text.slice(0, -1).split('\n')] : [`"${escape(value.text)}"`];
}

/** A block scalar is easier to read, but has no escapes. PEM is kept out of blocks to save the indentation. */
function fitsBlock(text: string): boolean {
  return /^[!-~][ -~\n]*[!-~]\n$/.test(text) && !/\{[{%#]|-----BEGIN/.test(text);
}

function template(text: string): string {
  const parts = splitAtLookups(text).map((part, index) => (index % 2 === 1 ? `{{ ${part} }}` : escape(part)));
  return `"${parts.join('')}"`;
}

function escape(text: string): string {
  return text.toWellFormed().replace(NEEDS_ESCAPE, (character) => {
    const hex = (character.codePointAt(0) ?? 0).toString(16);
    return SHORT_ESCAPES[character] ?? (hex.length > 4 ? `\\U${hex.padStart(8, '0')}` : `\\u${hex.padStart(4, '0')}`);
  });
}
