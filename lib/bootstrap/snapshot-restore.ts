import type { Download } from '../backup/api.ts';
import { quote, type ShellVariables } from './shell.ts';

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
    download: curlConfig(download.url),
    'replay.sh': download.replay && replayCommands(download.url, download.replay.url),
    'storage.crt': download.caCert,
    passphrase: download.passphrase,
  };
  return Object.entries(files).flatMap(([name, content]) => (content === undefined ? [] : [[name, content]]));
}

/** The signed URL goes in a curl configuration file, because any user can read a command line. */
const curlConfig = (url: string): string => `url = ${JSON.stringify(url)}\n`;

/**
 * Downloads and runs the script that applies later changes to the snapshot. User data has little room, so the longest
 * parameter that the two URLs share, which may be a session token of 2 kB, is taken from the snapshot's.
 */
function replayCommands(snapshotUrl: string, url: string): string {
  const [first, second] = [curlConfig(snapshotUrl), curlConfig(url)];
  const [shared = ''] = second
    .split(/[?&"]/)
    .filter((part) => first.includes(part))
    .sort((a, b) => b.length - a.length);
  const at = second.indexOf(shared);
  const [before, after] = [second.slice(0, at), second.slice(at + shared.length).trimEnd()].map(quote);
  return [
    'u=$(<"$secrets/download")',
    `echo ${before}"\${u:${first.indexOf(shared)}:${shared.length}}"${after} >"$secrets/replay"`,
    'fetch replay "$REPLAY_SHA256"',
    'bash "$work/db" "$bin/etcd" "$work/data" 2>"$work/errors" || fail "could not replay: $(tail -1 "$work/errors")"\n',
  ].join('\n');
}
