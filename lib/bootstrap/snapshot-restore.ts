import type { Download } from '../backup/api.ts';
import type { ShellVariables } from './shell.ts';

/** What `etcd-machine/restore.sh` is given, both on an etcd machine and on a control-plane machine with stacked etcd. */
export interface SnapshotRestore {
  /** etcd derives its cluster ID from this. */
  token: string;
  download: Download;
  /** It is added to the revision, where this etcd release can do that. */
  bump: number;
}

export function restoreVariables({ token, download, bump }: SnapshotRestore): ShellVariables {
  const { sha256, replay } = download;
  return { TOKEN: token, BUMP: String(bump), SNAPSHOT_SHA256: sha256, ...(replay && { REPLAY_SHA256: replay.sha256 }) };
}

/** The files that only root may read, by their names in the script's directory `$secrets`. */
export function restoreSecrets({ download }: SnapshotRestore): [name: string, content: string][] {
  const files = {
    // The signed URL goes in a curl configuration file, because any user can read a command line.
    download: `url = ${JSON.stringify(download.url)}\n`,
    replay: download.replay && `url = ${JSON.stringify(download.replay.url)}\n`,
    'storage.crt': download.caCert,
    passphrase: download.passphrase,
  };
  return Object.entries(files).flatMap(([name, content]) => (content === undefined ? [] : [[name, content]]));
}
