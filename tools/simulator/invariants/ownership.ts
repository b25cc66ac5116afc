import { MACHINES } from '../../../lib/api/cluster-api.ts';
import { ETCD_BACKUPS, type EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import { ETCD_RESTORES, type EtcdRestore } from '../../../lib/api/etcd-restore.ts';
import { LABEL } from '../../../lib/api/names.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';
import { EVENTS, type Resource } from '../../../lib/kube/resources.ts';
import type { Write } from '../../model/clients.ts';
import { all, find } from '../../model/objects.ts';
import { serverOf, type State } from '../../model/state.ts';
import type { Findings } from './checks.ts';

type OfCluster = EtcdBackup | EtcdCluster | EtcdRestore;

/** Invariant 10, for a write that was made on behalf of `cluster`. */
export function* checkOwnership(state: State, cluster: string, write: Write): Findings {
  if (write.to === 'storage' && write.verb === 'erase') yield* checkErasure(state, cluster, write.path);
  if (write.to !== 'management' || write.kind === EVENTS.kind) return;
  const stored = find<KubeObject & Partial<Pick<OfCluster, 'spec'>>>(state, write, write.name);
  if (write.verb !== 'create') {
    const owner = stored?.spec?.clusterName ?? stored?.metadata.labels?.[LABEL.clusterName] ?? cluster;
    if (owner !== cluster) yield ['own-objects', `${cluster} wrote to the ${write.kind} ${write.name} of ${owner}`];
  } else if (write.kind === MACHINES.kind && !stored) {
    // A provider adopts a VM by its name. A name with no unique part may be that of a VM which release 0.1 made for
    // a cluster of the same name in another namespace.
    const mayClash = new RegExp(`^${cluster}-(etcd|cp)-\\d+$`).test(write.name);
    if (mayClash || serverOf(state, write.name)) yield ['own-machines', `${write.name} would adopt another's VM`];
  }
}

function* checkErasure(state: State, cluster: string, path: string): Findings {
  const ofOthers = <T extends OfCluster>(kind: Resource<T>): T[] =>
    all(state, kind).filter(({ spec }) => spec.clusterName !== cluster);
  const isErased = ({ spec }: EtcdBackup): boolean => spec.stored?.path.replace(/\/$/, '') === path;
  const namesErased = (name?: string): boolean =>
    all(state, ETCD_BACKUPS).some((backup) => backup.metadata.name === name && isErased(backup));
  const [user] = [
    ...ofOthers(ETCD_BACKUPS).filter(isErased),
    ...ofOthers(ETCD_CLUSTERS).filter(({ spec }) => namesErased(spec.initialBackup)),
    ...ofOthers(ETCD_RESTORES).filter(({ spec, status }) => !status && namesErased(spec.from.backup)),
  ];
  if (user) yield ['own-backups', `${cluster} erased ${path}, which the ${user.kind} ${user.metadata.name} needs`];
}
