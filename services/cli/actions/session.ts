import { findOwners as findAllOwners } from '../../../functions/observe/owners.ts';
import { CLUSTERS } from '../../../lib/api/cluster-api.ts';
import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import type { EtcdMaintenance } from '../../../lib/api/etcd-maintenance.ts';
import { etcdClusterNameOf, type AnyControlPlane } from '../../../lib/api/kubeadm-control-plane.ts';
import { KubeError } from '../../../lib/kube/api.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { loadUserKubeConfig } from '../../../lib/kube/config.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { EXIT } from './exit-codes.ts';

export interface Connection {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

export interface Session {
  kube: KubeClient;
  namespace: string;
}

// Flux removes the fields of any manager whose name begins with `kubectl`, which would end a pause or a rotation.
const CLIENT = { agent: 'kubectl-quorate', fieldManager: 'quorate-cli', timeoutMs: 30_000 };

export async function withSession<T>(given: Connection, use: (session: Session) => Promise<T>): Promise<T> {
  const config = loadUserKubeConfig(given.kubeconfig, given.context);
  const namespace = given.namespace ?? (config.getContextObject(config.currentContext)?.namespace || 'default');
  process.stdout.once('error', exitOnClosedPipe);
  try {
    return await use({ kube: new KubeClient(config, CLIENT), namespace });
  } catch (error) {
    throw toUserError(error, config.currentContext);
  } finally {
    config.close();
  }
}

/** Exits when the reader, such as `head`, closes the pipe. A command that had not finished exits with an error. */
function exitOnClosedPipe(error: NodeJS.ErrnoException): never {
  if (error.code !== 'EPIPE') throw error;
  process.exit(process.exitCode ?? EXIT.error);
}

function toUserError(error: unknown, context: string): unknown {
  if (!(error instanceof KubeError)) return error;
  if (error.status === 401) return new UserError(`The API server refuses the credentials of the context "${context}".`);
  const unserved = error.status === 404 && /failed with 404|could not find the requested resource/.test(error.message);
  if (!unserved) return error;
  return new UserError(
    `Quorate or Cluster API is not installed in the context "${context}". Is it the management cluster?`,
  );
}

export function noSuchCluster(name: string, namespace?: string): UserError {
  const where = namespace === undefined ? 'any namespace' : `namespace ${namespace}`;
  return new UserError(
    `Quorate runs no cluster "${name}" in ${where}. \`quorate status -A\` lists those that it runs.`,
  );
}

export interface Owners {
  controlPlane?: AnyControlPlane;
  etcdCluster?: EtcdCluster;
  maintenance?: EtcdMaintenance;
}

/** Finds the same objects as the workers do, and throws if Quorate looks after no part of the cluster. */
export async function findOwners({ kube, namespace }: Session, name: string): Promise<Owners> {
  const key = { namespace, name };
  const found = await findAllOwners(kube, key, await kube.get(CLUSTERS, key));
  const { controlPlane, etcdCluster, maintenance } = found;
  if (!controlPlane && !etcdCluster) {
    const [unused] = found.unusedMaintenances;
    throw unused ? new UserError(unused.why.message) : noSuchCluster(name, namespace);
  }
  const inUse = !controlPlane || etcdClusterNameOf(controlPlane) !== undefined;
  return { controlPlane, etcdCluster: inUse ? etcdCluster : undefined, maintenance };
}
