import { createInterface } from 'node:readline/promises';
import { printNote } from '../output/terminal.ts';

/** Asks the person to type the cluster's name. */
export async function isConfirmed(cluster: string): Promise<boolean> {
  if (!process.stdin.isTTY) {
    printNote(['Nothing was changed, because there is no terminal to confirm on. Pass --yes to go ahead.']);
    return false;
  }
  const terminal = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  process.stderr.write(`To go ahead, type the cluster's name (${cluster}): `);
  const { value: answer = '' } = (await terminal[Symbol.asyncIterator]().next()) as { value?: string };
  terminal.close();
  if (answer.trim() !== cluster) printNote(['Nothing was changed.']);
  return answer.trim() === cluster;
}
