import type { EtcdCluster, EtcdClusterSpec } from '../../../lib/api/etcd-cluster.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { etcdRevision } from '../../../lib/api/revision.ts';
import { etcdVersion, isOlder } from '../../../lib/api/versions.ts';
import { hasAnnotation } from '../../../lib/kube/objects.ts';
import { NEWEST_MINIMUM } from '../../../lib/kubeadm/etcd-versions.ts';
import { ensureAnnotation, markIfArriving } from './annotations.ts';
import { defaultEtcdCluster } from './defaults.ts';

// `kubectl replace` would drop these. The cluster ID shows that this etcd exists and must never be bootstrapped again. The
// other is the only sign that machines which are gone were given the CA's key.
const KEPT_ANNOTATIONS = [ANNOTATION.etcdClusterId, ANNOTATION.exposedCa];

export function mutateEtcdCluster(written: EtcdCluster, stored: EtcdCluster | undefined, now: number): EtcdCluster {
  const defaulted = { ...written, spec: defaultEtcdCluster(written.spec) };
  if (!stored) return markIfArriving(defaulted, stored);
  const kept = KEPT_ANNOTATIONS.reduce((object, name) => {
    const value = stored.metadata.annotations?.[name];
    return value === undefined ? object : ensureAnnotation(object, name, value);
  }, defaulted);
  const upgrading = hasPublished(stored) && mayNeedHold(defaultEtcdCluster(stored.spec), kept.spec, now);
  return upgrading ? ensureAnnotation(kept, ANNOTATION.upgrading, 'true') : kept;
}

export function hasPublished(etcd: EtcdCluster): boolean {
  return (etcd.status?.endpoints?.length ?? 0) > 0 || hasAnnotation(etcd, ANNOTATION.etcdClusterId);
}

/** The webhook doesn't read the control plane here, so the rules take the annotation off again if it is not needed. */
function mayNeedHold(before: EtcdClusterSpec, after: EtcdClusterSpec, now: number): boolean {
  const [wasStable, isStable] = [before, after].map(({ endpointMode }) => endpointMode === 'Stable');
  if (wasStable !== isStable) return true;
  if (!isStable) return changesMembers(before, after, now);
  const needsBackup = after.backup !== undefined && after.backup.beforeUpgrade !== false;
  const isUpgrade = etcdVersion(before.version) !== etcdVersion(after.version);
  return isUpgrade && (needsBackup || isOlder(before.version, NEWEST_MINIMUM));
}

function changesMembers(before: EtcdClusterSpec, after: EtcdClusterSpec, now: number): boolean {
  const rolloutAt = (spec: EtcdClusterSpec): number => Date.parse(spec.rollout?.after ?? '');
  const rolloutDue = rolloutAt(after) <= now && rolloutAt(after) !== rolloutAt(before);
  return etcdRevision(before) !== etcdRevision(after) || before.replicas !== after.replicas || rolloutDue;
}
