import type { ControlPlane } from '../../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import { embeddedEtcdSpec } from '../../build/etcd-cluster.ts';
import { clusterNameOf } from '../../observe/owners.ts';
import { existing } from '../review/moved-objects.ts';
import type { ValidationError } from '../review/validation-error.ts';
import { validateEtcdCluster } from './etcd-cluster.ts';

/** What the write to the EtcdCluster would be refused for, said now, while there is someone to tell. */
export function embeddedEtcdErrors(
  written: ControlPlane,
  stored?: ControlPlane,
  etcd?: EtcdCluster,
): ValidationError[] {
  const described = (controlPlane: ControlPlane | undefined): EtcdCluster | undefined => {
    const spec = controlPlane && embeddedEtcdSpec(controlPlane.spec, etcd?.spec.clusterName ?? clusterNameOf(written));
    const { apiVersion, kind } = ETCD_CLUSTERS;
    return spec && { apiVersion, kind, metadata: { name: '' }, ...etcd, spec };
  };
  const wanted = described(written);
  if (!wanted) return [];
  return validateEtcdCluster(wanted, described(existing(written, stored)) ?? etcd).map(({ field, value, advice }) => ({
    field: `spec.etcdClusterTemplate.${field}`,
    value,
    advice,
  }));
}
