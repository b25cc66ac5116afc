import { styleText } from 'node:util';
import { stringify } from 'yaml';
import { printable } from './printable.ts';

/** All output goes through here, so that text from an object can't send escape sequences to the terminal. */

export type Format = 'json' | 'yaml';
export type Colour = 'red' | 'yellow' | 'green' | 'cyan' | 'bold';
export type Span = string | { text: string; colour: Colour };
export type Line = Span | Span[];

const textOf = (span: Span): string => printable((typeof span === 'string' ? span : span.text).replace(/[\n\t]/g, ' '));

export function render(lines: Line[], stream: NodeJS.WriteStream = process.stdout): string {
  const coloured = stream.isTTY && !process.env['NO_COLOR'] && process.env['TERM'] !== 'dumb';
  const paint = (span: Span): string =>
    coloured && typeof span !== 'string'
      ? styleText(span.colour, textOf(span), { validateStream: false })
      : textOf(span);
  return lines.map((line) => `${[line].flat().map(paint).join('').trimEnd()}\n`).join('');
}

export function print(lines: Line[]): void {
  process.stdout.write(render(lines));
}

/** Writes to standard error, for text that is not part of the result. */
export function printNote(lines: Line[]): void {
  process.stderr.write(render(lines, process.stderr));
}

export function serialize(value: unknown, format: Format): string {
  // YAML decodes the escapes of `printable` only in double quotes. Version 1.1 quotes values that kubectl would misread.
  const quoted = { defaultStringType: 'QUOTE_DOUBLE', defaultKeyType: 'PLAIN', doubleQuotedAsJSON: true } as const;
  const json = JSON.stringify(value, undefined, 2);
  const style = isPlain(json) ? {} : quoted;
  const text =
    format === 'json' ? `${json}\n` : stringify(JSON.parse(json), { version: '1.1', lineWidth: 0, ...style });
  return text.split('\n').map(printable).join('\n');
}

const isPlain = (json: string): boolean => !/\\[tr]/.test(json) && json.split('\n').every((it) => it === printable(it));

export function printData(value: unknown, format: Format): void {
  process.stdout.write(serialize(value, format));
}

export function table(rows: Span[][], indent = ''): Line[] {
  const widths: number[] = [];
  for (const row of rows) row.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 0, textOf(cell).length)));
  const gap = (cell: Span, column: number): string => ' '.repeat((widths[column] ?? 0) - textOf(cell).length + 3);
  return rows.map((row) => [indent, ...row.flatMap((cell, column) => [cell, gap(cell, column)])]);
}
