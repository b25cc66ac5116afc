import { BadBackup, type BackupStore, type VerifiedBackup } from '../../lib/backup/api.ts';
import type { Gate } from './clients.ts';
import type { Snapshot, State, StoredSnapshot } from './state.ts';

/** The object storage. A snapshot is the JSON of a `Snapshot`. */

export function modelStore(state: State, gate: Gate): BackupStore {
  const ask = <T>(perform: () => T, write?: Parameters<Gate>[1]): Promise<T> =>
    gate(() => {
      if (state.provider.storageDown) throw new Error('the storage does not answer');
      return perform();
    }, write);
  const verified = (path: string): VerifiedBackup => {
    const stored = state.bucket?.find((each) => each.path === path);
    if (!stored || stored.damaged) throw new BadBackup(`${path} is ${stored ? 'damaged' : 'missing'}`);
    return stored.facts;
  };
  return {
    check: () => ask(() => {}),
    async save(path, stream, provenance) {
      const snapshot = JSON.parse(Buffer.concat(await Array.fromAsync(stream)).toString()) as Snapshot;
      const put = (): VerifiedBackup => {
        if (state.provider.truncates) throw new BadBackup('the snapshot lacks its hash');
        const facts = { ...provenance, sizeBytes: 1, sha256: String(++state.serial).padStart(64, '0') };
        state.bucket = [...(state.bucket ?? []), { path, facts, snapshot }];
        return facts;
      };
      return ask(put, { to: 'storage', verb: 'save', path });
    },
    verify: (path) => ask(() => verified(path)),
    download: (path) => ask(() => ({ url: `https://storage.example/${path}`, sha256: verified(path).sha256 })),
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
