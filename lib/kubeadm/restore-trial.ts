import type { NoteLinks } from '../backup/notes.ts';
import { writeCommands } from '../bootstrap/restore-script.ts';
import { assignments, readMinified } from '../bootstrap/shell.ts';

/** The objects in the folder of a machine that restores stacked etcd while the old machines still serve. */
export const REPORT_FILE = 'report';
export const START_FILE = 'start';
export const START_WORD = 'start';

const FUNCTIONS = readMinified(new URL('restore-trial.sh', import.meta.url));

/** What that machine's restore script has in addition. It gives up once it has run for `seconds`. */
export function trialScript({ read, write }: NoteLinks, seconds: number): string {
  const option = (name: string, value: string): string => `${name} = ${JSON.stringify(value)}\n`;
  const headers = Object.entries(write.headers).map((header) => option('header', header.join(': ')));
  const files = writeCommands([
    [REPORT_FILE, option('url', write.url) + headers.join('')],
    [START_FILE, option('url', read)],
  ]);
  return FUNCTIONS + assignments({ WAIT_SECONDS: String(seconds), START_WORD }) + files;
}
