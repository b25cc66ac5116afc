import type { Machine } from '../../../lib/api/cluster-api.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { controlPlaneRevision, etcdRevision } from '../../../lib/api/revision.ts';
import { isDeleting, timestamp } from '../../../lib/kube/objects.ts';
import type { AffectedMachines } from '../review/affected-machines.ts';
import type { Write } from '../review/write.ts';

/**
 * Says how many machines a write replaces. If the Machines could not be read, the count comes from the stored status.
 */
export function replacementWarnings(write: Write, affected: AffectedMachines | undefined, now: number): string[] {
  const { written, stored } = write;
  if (!stored || isDeleting(stored)) return [];
  const [before, after] = revisions(write);
  const rolloutAt = Date.parse(written.spec.rollout?.after ?? '');
  const newRollout = !Number.isNaN(rolloutAt) && rolloutAt !== Date.parse(stored.spec.rollout?.after ?? '');
  const dueNow = newRollout && rolloutAt <= now;
  const count = (test: (machine: Machine) => boolean): number =>
    affected ? notDeleting(affected.own).filter(test).length : (stored.status?.replicas ?? 0);
  const outdated = ({ metadata }: Machine): boolean =>
    metadata.annotations?.[ANNOTATION.revision] !== after ||
    (dueNow && Date.parse(metadata.creationTimestamp ?? '') <= rolloutAt);

  const role = write.kind === 'EtcdCluster' ? 'etcd' : 'control-plane';
  const replaced = before !== after || dueNow ? count(outdated) : 0;
  const { replicas = 1 } = written.spec;
  // During a rollout there are more machines than `replicas`, and some of them may already have the new spec.
  const created = replaced > 0 ? Math.max(0, replicas - (count(() => true) - replaced)) : 0;
  const later = newRollout && !dueNow && count(() => true) > 0 ? replicas : 0;
  const resized = replicas !== (stored.spec.replicas ?? 1);
  const changesMode = isStable(written) !== isStable(stored);
  const isEtcd = write.kind === 'EtcdCluster';
  const servers = notDeleting((isEtcd ? affected?.clients : affected?.own) ?? []).length;
  const clients = isEtcd && !changesMode && !isStable(written) ? servers : 0;
  const newEndpoints = created > 0 || later > 0 || resized;
  const unpaused = written.spec.maintenanceWindow ? 'In the maintenance window, this' : 'This';
  const when = written.spec.rollout?.paused ? 'Once the rollout is resumed, this' : unpaused;
  return [
    replaced > 0 && `${when} change ${turnover(replaced, created, role)}.`,
    later > 0 && `At ${timestamp(rolloutAt)}, this change replaces ${machines(later, role)}.`,
    changesMode &&
      servers > 0 &&
      (isEtcd || replaced === 0) &&
      `The change of endpointMode replaces ${machines(servers, 'control-plane')}.`,
    clients > 0 && newEndpoints && `The new etcd endpoints then replace ${machines(clients, 'control-plane')}.`,
    clients > 0 &&
      !newEndpoints &&
      replaced > 0 &&
      'Any control-plane machine that uses a removed member is replaced first.',
  ].filter((warning) => warning !== false);
}

function isStable(object: Write['written']): boolean {
  const spec = object.kind === 'EtcdCluster' ? object.spec : object.spec.etcdClusterTemplate?.spec;
  return spec?.endpointMode === 'Stable';
}

function turnover(outdated: number, created: number, role: string): string {
  if (created === outdated) return `replaces ${machines(outdated, role)}`;
  return `creates ${created === 0 ? 'no machine' : machines(created, role)}, and removes ${machines(outdated, `outdated ${role}`)}`;
}

function revisions({ kind, written, stored }: Write): (string | undefined)[] {
  if (kind === 'EtcdCluster') return [stored, written].map((etcd) => etcd && etcdRevision(etcd.spec));
  return [stored, written].map((controlPlane) => controlPlane && controlPlaneRevision(controlPlane.spec));
}

const notDeleting = (all: Machine[]): Machine[] => all.filter((machine) => !isDeleting(machine));
const machines = (count: number, role: string): string => `${count} ${role} machine${count === 1 ? '' : 's'}`;
