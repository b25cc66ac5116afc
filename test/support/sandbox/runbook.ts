import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';

const NAMES = ['fetch', 'stopApiServers', 'stopEtcd', 'restore', 'readClusterId', 'startApiServers', 'tellQuorate'];

/** Every shell block of a runbook, by the names that are given for them in its order. */
export function blocksOf(page, names) {
  const text = readFileSync(new URL(`../../../docs/how-to/runbooks/${page}.md`, import.meta.url), 'utf8');
  const blocks = [...text.matchAll(/^```sh\n(.*?)^```$/gms)].map(([, block]) => block);
  if (blocks.length !== names.length) throw new Error(`${page}.md has ${blocks.length} blocks, for ${names.join()}`);
  return Object.fromEntries(names.map((name, index) => [name, blocks[index]]));
}

const BLOCKS = blocksOf('restore-by-hand', NAMES);

/** Runs a block of docs/how-to/runbooks/restore-by-hand.md, with `cwd` as its `/`, and returns what it printed. */
export async function runBlock(name, cwd, env?) {
  const script = BLOCKS[name].replaceAll(' /etc/', ' "$PWD"/etc/');
  const options = { cwd, env: { PATH: process.env.PATH, ...env }, timeout: 120_000 };
  return (await promisify(execFile)('bash', ['--norc', '-c', script], options)).stdout.trim();
}

/** Returns the path of the snapshot, as the first step leaves it. */
export async function fetchByHand(storage, path, directory, key?) {
  const file = (name, content) => content && (writeFileSync(join(directory, name), content), name);
  await runBlock('fetch', directory, {
    BACKUP_URL: `${storage.endpoint}/${storage.bucket}/${path}`,
    ACCESS_KEY_ID: storage.accessKeyId,
    SECRET_ACCESS_KEY: storage.secretAccessKey,
    STORAGE_CA: file('storage ca.crt', storage.caCert),
    KEY_FILE: file('the key', key),
  });
  return join(directory, 'snapshot.db');
}

/** Steps 3 and 4, on machines that are each a `dir` and an `env`. Returns the new cluster ID. */
export async function restoreByHand(machines, snapshot) {
  const on = ({ dir, env }, name, variables?) => runBlock(name, dir, { ...env, ...variables });
  const lines = await Promise.all(machines.map((machine) => on(machine, 'stopEtcd')));
  const variables = { SNAPSHOT: snapshot, MEMBERS: lines.join(','), RESTORE: 'restore-1' };
  await Promise.all(machines.map((machine) => on(machine, 'restore', variables)));
  return on(machines[0], 'readClusterId');
}
