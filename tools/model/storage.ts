import { BadBackup, type BackupStore, type StorageAccess, type VerifiedBackup } from '../../lib/backup/api.ts';
import { sealedObjects } from '../../lib/backup/sealed-objects.ts';
import { bucketOver } from './bucket.ts';
import type { Gate } from './clients.ts';
import type { Snapshot, State, StoredSnapshot } from './state.ts';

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
    objects: sealedObjects(bucketOver(state, ask), access.encryptionKey),
    remove(path, except) {
      const isKept = (each: StoredSnapshot): boolean => each.path === except || !`${each.path}/`.startsWith(`${path}/`);
      return ask(() => void (state.bucket = state.bucket?.filter(isKept)), { to: 'storage', verb: 'erase', path });
    },
  };
}

export function fetchSnapshot({ bucket, provider }: State, sha256: string): Snapshot | undefined {
  return provider.storageDown
    ? undefined
    : bucket?.find((each) => each.facts.sha256 === sha256 && !each.damaged)?.snapshot;
}
