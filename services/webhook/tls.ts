import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { explain, UserError } from '../../lib/errors.ts';

export function readServingPair(certFile: string, keyFile: string): { cert: string; key: string } {
  const pair = { cert: read('--tls-cert', certFile), key: read('--tls-key', keyFile) };
  try {
    createSecureContext(pair);
  } catch (error) {
    throw new UserError(`${certFile} and ${keyFile} are not a PEM certificate and its key: ${explain(error)}`);
  }
  return pair;
}

function read(flag: string, file: string): string {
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
