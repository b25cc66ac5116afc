import type { ScriptLink } from '../backup/api.ts';
import type { ShellVariables } from './shell.ts';

/**
 * What bootstrap data holds for a restore, both on an etcd machine and on a control-plane machine with stacked etcd. It
 * only leads to the script in the storage (`restore-script.ts`), and is of no use once Quorate has deleted that.
 */
export interface SnapshotRestore {
  /** etcd derives its cluster ID from this. */
  token: string;
  script: ScriptLink;
}

/** A file that only root may read, by its name in the scripts' directory `$secrets`. */
export type SecretFile = [name: string, content: string];

export function restoreVariables({ token, script }: SnapshotRestore): ShellVariables {
  return { TOKEN: token, SCRIPT_SHA256: script.sha256 };
}

export function restoreSecrets({ script }: SnapshotRestore): SecretFile[] {
  return [...downloadFiles('script', script), ['script.key', script.key]];
}

/** For the function `download`. The signed URL goes in a curl configuration, because any user can read a command line. */
export function downloadFiles(name: string, { url, caCert }: { url: string; caCert?: string }): SecretFile[] {
  const config: SecretFile = [name, `url = ${JSON.stringify(url)}\n`];
  return caCert === undefined ? [config] : [config, [`${name}.crt`, caCert]];
}
