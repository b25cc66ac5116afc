import { createWriteStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { UserError } from '../../../lib/process/errors.ts';
import { isExecutable } from '../../../lib/setup/executables.js';
import { flags } from '../management/components.ts';
import type { Workspace } from './workspace.ts';

/** The copy's etcd has no port. It listens on a socket in the private directory. */

const SOCKET = 'client:0';
export const ETCD_URL = `unix://${SOCKET}`;
const DATA = 'data';
const PAGE = 200;
const REQUEST_DEADLINE_MS = 120_000;
const ALL_KEYS = Buffer.from([0]).toString('base64');

export interface Data {
  snapshot: AsyncIterable<Uint8Array>;
  /** The script that a machine would run to apply later changes to the snapshot. */
  changes?: AsyncIterable<Uint8Array>;
}

interface Range {
  header: { revision: string };
  kvs?: { key: string; value?: string }[];
  more?: boolean;
}

/** Restores the data as a machine would, and starts etcd on it. Returns its revision. */
export async function startEtcd(space: Workspace, directory: string, { snapshot, changes }: Data): Promise<number> {
  const etcd = join(directory, 'etcd');
  const tool = ['etcdutl', 'etcdctl'].map((name) => join(directory, name)).find(isExecutable);
  if (tool === undefined) throw new UserError(`${directory} has no etcdutl, which a restore needs.`);
  const save = async (name: string, content: AsyncIterable<Uint8Array>): Promise<string> => {
    await pipeline(content, createWriteStream(space.path(name), { mode: 0o600 }), { signal: space.signal });
    return space.path(name);
  };
  const file = await save('snapshot.db', snapshot);
  await space.run(tool, ['snapshot', 'restore', file, `--data-dir=${DATA}`]);
  await rm(file);
  if (changes) await space.run('bash', [await save('changes.sh', changes), etcd, DATA]);

  const settings = flags({
    'data-dir': DATA,
    'listen-peer-urls': 'unix://peer:0',
    'listen-client-urls': ETCD_URL,
    'advertise-client-urls': ETCD_URL,
    // A lone member still waits out an election before it serves.
    'heartbeat-interval': 10,
    'election-timeout': 100,
    'quota-backend-bytes': -1,
  });
  await space.serve(etcd, settings, () => post(space, 'maintenance/alarm', {}));
  // The snapshot holds the alarms of the etcd that it was taken from, and an API server can't start without writing.
  const { alarms = [] } = await post<{ alarms?: object[] }>(space, 'maintenance/alarm', {});
  for (const alarm of alarms) await post(space, 'maintenance/alarm', { ...alarm, action: 'DEACTIVATE' });
  return Number((await post<Range>(space, 'kv/range', { key: ALL_KEYS })).header.revision);
}

export async function* readAllKeys(space: Workspace): AsyncIterable<[key: string, value: Buffer]> {
  for (let key = ALL_KEYS; ;) {
    const { kvs = [], more } = await post<Range>(space, 'kv/range', { key, range_end: ALL_KEYS, limit: PAGE });
    for (const each of kvs) yield [Buffer.from(each.key, 'base64').toString(), Buffer.from(each.value ?? '', 'base64')];
    if (!more) return;
    key = Buffer.concat([Buffer.from(kvs.at(-1)?.key ?? '', 'base64'), Buffer.from([0])]).toString('base64');
  }
}

function post<T>(space: Workspace, path: string, body: object): Promise<T> {
  const signal = AbortSignal.any([space.signal, AbortSignal.timeout(REQUEST_DEADLINE_MS)]);
  return new Promise((resolve, reject) => {
    const options = { socketPath: space.path(SOCKET), method: 'POST', path: `/v3/${path}`, agent: false, signal };
    request(options, (response) => {
      json(response).then((answer) => {
        if (response.statusCode === 200) resolve(answer as T);
        else reject(new Error(`etcd answered: ${(answer as { message?: string }).message}`));
      }, reject);
    })
      .on('error', reject)
      .end(JSON.stringify(body));
  });
}
