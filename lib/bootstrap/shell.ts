import { readFileSync } from 'node:fs';

/** Writing shell scripts for machines. */

export type ShellVariables = Record<string, string | string[]>;

/** Reads a file without its comments, blank lines and indentation. EC2 allows 16 KiB of user data. */
export function readMinified(file: URL): string {
  return readFileSync(file, 'utf8').replace(/^ *(#.*)?\n|^ +/gm, '');
}

export function assignments(variables: ShellVariables): string {
  return Object.entries(variables)
    .map(([key, value]) => `${key}=${Array.isArray(value) ? `(${value.map(quote).join(' ')})` : quote(value)}\n`)
    .join('');
}

export function quote(text: string): string {
  if (text.includes('\0')) throw new Error("etcd's settings have a NUL character, which no command line can hold");
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
