import type { Download, Parts } from '../backup/api.ts';
import { WRITE_RUNNING_SCRIPTS } from './etcd-scripts.ts';
import { assignments, quote, readMinified } from './shell.ts';
import { downloadFiles, type SecretFile } from './snapshot-restore.ts';

/**
 * The script that restores a backup on one machine. It holds the backup's passphrase, which opens that backup for ever,
 * so it is no part of the bootstrap data. The machine fetches it from the storage, under a key that opens nothing else.
 */

export interface RestorePlan {
  download: Download;
  /** It is added to the revision, where this etcd release can do that. */
  bump: number;
}

const FUNCTIONS = readMinified(new URL('restore-snapshot.sh', import.meta.url));

/** The script for an etcd machine. */
export const restoreScript = (plan: RestorePlan): string => WRITE_RUNNING_SCRIPTS + restoreFunctions(plan);

/** They define `restore_snapshot`. */
export function restoreFunctions({ download, bump }: RestorePlan): string {
  const { sha256, replay, caCert, passphrase, parts } = download;
  const variables = {
    BUMP: String(bump),
    SNAPSHOT_SHA256: sha256,
    STORED_SHA256: parts?.storedSha256 ?? '',
    PARTS: parts ? positionsOf(parts) : '',
    REPLAY_SHA256: replay?.sha256 ?? '',
  };
  const files = [
    ...downloadFiles('snapshot', download),
    ...(replay ? downloadFiles('replay', { url: replay.url, caCert }) : []),
    ...(passphrase === undefined ? [] : [['passphrase', passphrase] satisfies SecretFile]),
  ];
  return FUNCTIONS + assignments(variables) + writeCommands(files);
}

/** Three numbers for each part: its offset and its size in the compressed file, and its offset in the snapshot. */
function positionsOf({ partBytes, compressedParts }: Parts): string {
  let end = 0;
  return compressedParts.map((size, index) => `${(end += size) - size} ${size} ${index * partBytes}`).join(' ');
}

export const writeCommands = (files: SecretFile[]): string =>
  files.map(([name, content]) => `printf %s ${quote(content)} >"$secrets/${name}"\n`).join('');
