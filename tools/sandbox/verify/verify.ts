import type { SnapshotMetadata } from '../../../lib/backup/api.ts';
import type { ProgramOptions } from '../programs/options.ts';
import { startApiServer } from './api-server.ts';
import { describeContents, type Contents } from './contents.ts';
import { readAllKeys, startEtcd, type Data } from './etcd.ts';
import { findProgram } from './programs.ts';
import { encodingOf, objectAt, prefixOf, type Encoding } from './stored-objects.ts';
import { Workspace } from './workspace.ts';

/** Restores a backup into an etcd and an API server that last only as long as it takes to look at the data. */

export interface Copy extends Contents {
  /** The versions that read the data. No API server is started if etcd holds no Kubernetes cluster. */
  readBy: { etcd: string; kubernetes?: string };
  /** The revision of the copy's etcd. After changes have been applied, it is not that of the original. */
  revision: number;
  /** How many of etcd's keys hold no Kubernetes object. */
  otherKeys: number;
}

export interface CopyOptions extends ProgramOptions {
  signal: AbortSignal;
  onProgress: (message: string) => void;
}

const KUBEADM_CONFIG = '/configmaps/kube-system/kubeadm-config';

export async function examineCopy(facts: SnapshotMetadata, data: Data, options: CopyOptions): Promise<Copy> {
  const { signal, onProgress } = options;
  // A missing program is reported before anything is downloaded, if the backup says which one it needs.
  const etcd = await findProgram('etcd', facts.etcdVersion, options);
  const known = facts.kubernetesVersion && (await findProgram('kubernetes', facts.kubernetesVersion, options));
  const space = new Workspace(signal);
  try {
    onProgress(`Restoring the backup into a temporary etcd ${etcd.version}`);
    const revision = await startEtcd(space, etcd.directory, data);
    // The keys are read before the API server starts, because it writes objects of its own.
    const encodings = new Map<string, Encoding>();
    let configured: string | undefined;
    for await (const [key, value] of readAllKeys(space)) {
      encodings.set(key, encodingOf(value));
      if (key.endsWith(KUBEADM_CONFIG)) configured = /kubernetesVersion: "?(v[\d.]+)/.exec(value.toString())?.[1];
    }
    const prefix = prefixOf(encodings.keys());
    if (prefix === undefined) {
      const nothing = { resources: {}, namespaces: {}, nodes: [], unreadable: [] };
      return { readBy: { etcd: etcd.version }, revision, ...nothing, otherKeys: encodings.size };
    }
    const objects = [...encodings].flatMap(([key, encoding]) => objectAt(prefix, key, encoding) ?? []);
    const kubernetes = known || (await findProgram('kubernetes', configured, options));
    onProgress(`Reading its objects through a temporary kube-apiserver v${kubernetes.version}`);
    const contents = await describeContents(objects, await startApiServer(space, kubernetes.directory, prefix));
    const readBy = { etcd: etcd.version, kubernetes: `v${kubernetes.version}` };
    return { readBy, revision, ...contents, otherKeys: encodings.size - objects.length };
  } finally {
    await space.remove();
  }
}
