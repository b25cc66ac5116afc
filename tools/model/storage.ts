import {
  BadBackup,
  type BackupStore,
  type ScriptLink,
  type StorageAccess,
  type VerifiedBackup,
} from '../../lib/backup/api.ts';
import { notesIn } from '../../lib/backup/notes.ts';
import { sealedObjects } from '../../lib/backup/sealed-objects.ts';
import { bucketOver } from './bucket.ts';
import type { Gate } from './clients.ts';
import type { Server, Snapshot, State, StoredSnapshot } from './state.ts';

/** The object storage. A snapshot is the JSON of a `Snapshot`. */

export function modelStore(state: State, gate: Gate, access: StorageAccess): BackupStore {
  const ask = <T>(perform: () => T, write?: Parameters<Gate>[1]): Promise<T> =>
    gate(() => {
      if (state.provider.storageDown) throw new Error('the storage does not answer');
      return perform();
    }, write);
  const find = (path: string): StoredSnapshot => {
    const stored = state.bucket?.find((each) => each.path === path);
    if (!stored) throw new BadBackup(`${path} is missing`);
    return stored;
  };
  const verified = (path: string): StoredSnapshot => {
    const stored = find(path);
    if (stored.damaged) throw new BadBackup(`${path} is damaged`);
    return stored;
  };
  return {
    check: () => ask(() => {}),
    async save(path, stream, metadata, _signal, options = {}) {
      const snapshot = JSON.parse(Buffer.concat(await Array.fromAsync(stream)).toString()) as Snapshot;
      const bound = await options.upperBound?.();
      const resources = access.encryptionKey && options.resources;
      const put = (): VerifiedBackup => {
        if (state.provider.truncates) throw new BadBackup('the snapshot lacks its hash');
        const files = { sizeBytes: 1, storedBytes: 1, sha256: String(++state.serial).padStart(64, '0') };
        const facts = { ...metadata, ...bound, ...files, hasKeys: resources !== undefined };
        state.bucket = [...(state.bucket ?? []), { path, facts, snapshot, ...(resources && { resources }) }];
        return facts;
      };
      return ask(put, { to: 'storage', verb: 'save', path });
    },
    verify: (path) => ask(() => verified(path).facts),
    describe: (path) => ask(() => find(path).facts),
    list: (folder) =>
      ask(() =>
        (state.bucket ?? [])
          .filter(({ path }) => folder === '' || `${path}/`.startsWith(`${folder}/`))
          .map(({ path, facts }) => ({ path, facts }))
          .toSorted((a, b) => (a.path < b.path ? -1 : 1)),
      ),
    async *readSnapshot(path) {
      yield Buffer.from(JSON.stringify(await ask(() => verified(path).snapshot)));
    },
    readResources: (path) => ask(() => verified(path).resources),
    download: (path, _, replay) =>
      ask(() => ({
        url: `https://storage.example/${path}`,
        sha256: verified(path).facts.sha256,
        replay: replay && { url: `https://storage.example/${path}/${replay.file}`, sha256: replay.sha256 },
      })),
    // Of a script, only what it restores is kept. Its key stands in for its hash.
    saveScript(path, script) {
      const put = (): ScriptLink => {
        const key = `${path}/script-${++state.serial}`;
        state.objects = { ...state.objects, [key]: btoa(JSON.stringify(restoreIn(script))) };
        return { url: `https://storage.example/${key}`, sha256: key, key: 'key' };
      };
      return ask(put, { to: 'storage', verb: 'save', path });
    },
    erase(path): Promise<undefined> {
      const others = (): [string, string][] =>
        Object.entries(state.objects ?? {}).filter(([key]) => !key.startsWith(`${path}/`));
      return ask(() => void (state.objects = Object.fromEntries(others())), { to: 'storage', verb: 'erase', path });
    },
    // In place of a hash, a replay has the last revision that it writes.
    async saveReplay(path, script) {
      const text = Buffer.concat(await Array.fromAsync(script)).toString();
      const sha256 = atob(/"value":"([^"]*)"[^\n]*\n$/.exec(text)?.[1] ?? '');
      return ask(() => ({ file: 'replay', sha256 }), { to: 'storage', verb: 'save', path });
    },
    verifyReplay: () => ask(() => {}),
    async *readReplay(_, { sha256 }) {
      yield await ask(() => Buffer.from(sha256));
    },
    notes: notesIn({
      ...bucketOver(state, ask),
      presign: (key) => ask(() => `https://storage.example/${key}`),
      presignUpload: (key) => ask(() => ({ url: `https://storage.example/${key}`, headers: {} })),
    }),
    objects: sealedObjects(bucketOver(state, ask), access.encryptionKey),
    remove(path, except) {
      const isKept = (each: StoredSnapshot): boolean => each.path === except || !`${each.path}/`.startsWith(`${path}/`);
      return ask(() => void (state.bucket = state.bucket?.filter(isKept)), { to: 'storage', verb: 'erase', path });
    },
  };
}

type Restore = NonNullable<Server['restoresFrom']>;

export const settingIn = (text: string, name: string): string | undefined =>
  new RegExp(`^ *${name}='?(.*?)'?$`, 'm').exec(text)?.[1];

function restoreIn(script: string): Restore {
  const replay = settingIn(script, 'REPLAY_SHA256');
  const waitsIn = /storage\.example\/(\S+)\/start"/.exec(script)?.[1];
  return {
    sha256: settingIn(script, 'SNAPSHOT_SHA256') ?? '',
    bump: Number(settingIn(script, 'BUMP')),
    ...(replay && { replaysTo: Number(replay) }),
    ...(waitsIn && { waitsIn }),
  };
}

export const storedScripts = ({ objects = {} }: State): string[] =>
  Object.keys(objects).filter((key) => /\/restore-scripts\/.*\/script-/.test(key));

/** What the script with that key restores. One that is gone names no snapshot. */
export function restoreOfScript({ objects }: State, key: string): Restore {
  const stored = objects?.[key];
  return stored === undefined ? { sha256: '', bump: 0 } : (JSON.parse(atob(stored)) as Restore);
}

/** A machine gets a snapshot only through a script that names it. */
export function fetchSnapshot(state: State, sha256: string): Snapshot | undefined {
  if (state.provider.storageDown) return undefined;
  if (!storedScripts(state).some((key) => restoreOfScript(state, key).sha256 === sha256)) return undefined;
  return state.bucket?.find((each) => each.facts.sha256 === sha256 && !each.damaged)?.snapshot;
}
