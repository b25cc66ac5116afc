import { etcdMode, type ControlPlaneSpec } from '../../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import { etcdClusterNameOf, type AnyControlPlane } from '../../../lib/api/kubeadm-control-plane.ts';
import { isOlder, kubernetesVersion, releaseIn } from '../../../lib/api/versions.ts';
import { minimumExternalEtcd, minimumStackedEtcd, NEWEST_MINIMUM } from '../../../lib/kubeadm/etcd-versions.ts';
import type { Lookup } from '../review/lookup.ts';
import type { Write } from '../review/write.ts';

/**
 * Warnings about an etcd that is too old for kubeadm. They are not errors, because a machine image may skip kubeadm's
 * check, and `kubeadm join` does not make it. Only the write that creates such a pair of versions gets the warning.
 */

export type KubeadmSettings = Partial<Pick<ControlPlaneSpec, 'version' | 'kubeadmConfigSpec'>>;

const CHECK = 'ExternalEtcdVersion';
/** When no control plane uses the etcd yet, it is checked against what kubeadm requires since this release. */
const ASSUMED_SINCE = '1.31';

/** `source` names the object or the field that gives etcd's version. */
export function externalEtcdWarning(
  { version, kubeadmConfigSpec }: KubeadmSettings,
  etcd: string | undefined,
  source: string,
): string | undefined {
  const ignored = kubeadmConfigSpec?.initConfiguration?.nodeRegistration?.ignorePreflightErrors ?? [];
  if (ignored.some((name) => ['all', CHECK.toLowerCase()].includes(name.toLowerCase()))) return undefined;
  const minimum = minimumExternalEtcd(version ?? ASSUMED_SINCE);
  if (etcd === undefined || !isOlder(etcd, minimum)) return undefined;
  const refuses = `refuses to initialize a cluster on external etcd older than ${minimum}, and ${source} has ${etcd}.`;
  return version === undefined
    ? `Since Kubernetes ${ASSUMED_SINCE}, kubeadm ${refuses} Recent releases need ${NEWEST_MINIMUM}.`
    : `kubeadm ${kubernetesVersion(version)} ${refuses} Use etcd ${minimum} or later.`;
}

function stackedEtcdWarning({ version, kubeadmConfigSpec }: ControlPlaneSpec): string | undefined {
  const etcd = releaseIn(kubeadmConfigSpec?.clusterConfiguration?.etcd?.local?.imageTag ?? '');
  const minimum = etcd && minimumStackedEtcd(version, etcd);
  if (!etcd || !isOlder(etcd, minimum)) return undefined;
  return (
    `kubeadm ${kubernetesVersion(version)} probes stacked etcd at /livez and /readyz, which etcd ${etcd} lacks, ` +
    `so the kubelet would keep restarting it. Set etcd.local.imageTag to ${minimum} or later.`
  );
}

function warningFor(controlPlane: AnyControlPlane, etcd: EtcdCluster | undefined): string | undefined {
  if (controlPlane.kind === 'ControlPlane') {
    const { spec } = controlPlane;
    if (etcdMode(spec) === 'stacked') return stackedEtcdWarning(spec);
    if (spec.etcdClusterTemplate)
      return externalEtcdWarning(spec, spec.etcdClusterTemplate.spec.version, 'spec.etcdClusterTemplate');
  }
  const name = etcdClusterNameOf(controlPlane);
  if (name === undefined) return undefined;
  return externalEtcdWarning(controlPlane.spec, etcd?.spec.version, `the EtcdCluster ${name}`);
}

export const ifNew = (warning: string | undefined, before: string | undefined): string[] =>
  warning === undefined || warning === before ? [] : [warning];

/** `etcd` is the EtcdCluster that the written control plane names. */
export function controlPlaneWarnings(written: AnyControlPlane, stored?: AnyControlPlane, etcd?: EtcdCluster): string[] {
  return ifNew(warningFor(written, etcd), stored && warningFor(stored, etcd));
}

export async function oldEtcdWarnings({ kind, written, stored }: Write, lookup: Lookup): Promise<string[]> {
  if (kind === 'ControlPlane') {
    const { etcdClusterRef: reference, etcdClusterTemplate: template } = written.spec;
    const etcd = reference && !template ? await lookup.get(ETCD_CLUSTERS, reference.name) : undefined;
    return controlPlaneWarnings(written, stored, etcd);
  }
  const { name } = written.metadata;
  if (written.spec.version === stored?.spec.version) return [];
  const controlPlanes = (await lookup.controlPlanes()) ?? [];
  const users = controlPlanes.flatMap((each) => (etcdClusterNameOf(each) === name ? each.spec : []));
  return (users.length > 0 ? users : [{}]).flatMap(
    (spec) => externalEtcdWarning(spec, written.spec.version, `the EtcdCluster ${name}`) ?? [],
  );
}
