import { all, find } from '../../model/objects.ts';
import type { Write } from '../../model/clients.ts';
import { serverOf, type State } from '../../model/state.ts';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { ETCD_CLUSTERS } from '../../../lib/api/etcd-cluster.ts';
import { ETCD_RESTORES } from '../../../lib/api/etcd-restore.ts';
import { LABEL } from '../../../lib/api/names.ts';
import type { Finding } from './checks.ts';

/** Invariant 10, for a write that was made on behalf of `cluster`. */
export function* judgeOwnership(state: State, cluster: string, write: Write): Generator<Finding> {
  if (write.to === 'storage' && write.verb === 'erase') yield* judgeErasure(state, cluster, write.path);
  if (write.to !== 'management' || write.kind === 'Event') return;
  const stored = find(state, write, write.name);
  if (write.verb !== 'create') {
    const owner = stored?.spec?.clusterName ?? stored?.metadata.labels?.[LABEL.clusterName] ?? cluster;
    if (owner !== cluster) yield ['own-objects', `${cluster} wrote to the ${write.kind} ${write.name} of ${owner}`];
  } else if (write.kind === 'Machine' && !stored) {
    // The provider adopts a VM by its name. It also serves a namesake of the cluster, which the first release made.
    const isNamesakes = new RegExp(`^${cluster}-(etcd|cp)-\\d+$`).test(write.name);
    if (isNamesakes || serverOf(state, write.name)) yield ['own-hosts', `${write.name} would adopt another's VM`];
  }
}

function* judgeErasure(state: State, cluster: string, path: string): Generator<Finding> {
  const ofOthers = (kind) => all(state, kind).filter(({ spec }) => spec.clusterName !== cluster);
  const holdsIt = ({ spec }) => spec.stored?.path.replace(/\/$/, '') === path;
  const names = all(state, ETCD_BACKUPS).flatMap((backup) => (holdsIt(backup) ? backup.metadata.name : []));
  const [user] = [
    ...ofOthers(ETCD_BACKUPS).filter(holdsIt),
    ...ofOthers(ETCD_CLUSTERS).filter(({ spec }) => names.includes(spec.initialBackup)),
    ...ofOthers(ETCD_RESTORES).filter(({ spec, status }) => !status && names.includes(spec.from.backup)),
  ];
  if (user) yield ['own-backups', `${cluster} erased ${path}, which the ${user.kind} ${user.metadata.name} needs`];
}
