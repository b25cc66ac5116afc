import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { binOf, cacheDirectory } from '../../lib/setup/cache.js';
import { install } from '../../lib/setup/install.js';

/** The programs that check and render deploy/. They are installed when first used, since nothing else needs them. */
const PINS = {
  helm: { name: 'kubernetes-helm', version: '4.2.0', programs: ['helm'] },
  'docker-compose': { name: 'docker-compose', version: '5.5.1', programs: ['docker-compose'] },
};

export const DEPLOY = join(import.meta.dirname, '../../deploy');

/** Gives what it printed. It gets none of the caller's environment, so it finds no cluster that it was not given. */
export async function runTool(name: keyof typeof PINS, args: string[], env: NodeJS.ProcessEnv = {}): Promise<string> {
  const variable = `QUORATE_${name.toUpperCase().replace('-', '_')}`;
  const given = process.env[variable];
  if (!given) await install([PINS[name]], `set ${variable} to the path of your own ${name}.`);
  const options = { env: { HOME: join(cacheDirectory(), 'tools-home'), ...env }, timeout: 120_000, maxBuffer: 2 ** 24 };
  return (await promisify(execFile)(given || join(binOf(PINS[name]), name), args, options)).stdout;
}
