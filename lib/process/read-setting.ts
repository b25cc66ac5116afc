import { readFileSync } from 'node:fs';
import { explain, UserError } from './errors.ts';

/** The text of a file that a flag names. */
export function readSetting(flag: string, file: string): string {
  let text: string;
  try {
    text = readFileSync(file, 'utf8');
  } catch (error) {
    throw new UserError(`Can't read ${flag} ${file}: ${explain(error)}`);
  }
  // TLS takes an empty certificate without complaint, and then fails every handshake.
  if (text === '') throw new UserError(`${flag} ${file} is empty.`);
  return text;
}
