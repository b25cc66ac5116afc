import type { ControlPlane } from '../../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import { embeddedEtcdSpec } from '../../model/embedded-etcd.ts';
import { clusterNameOf } from '../../model/world.ts';
import { baselineOf } from '../review/moved-objects.ts';
import type { ValidationError } from '../review/validation-error.ts';
import { validateEtcdCluster } from './etcd-cluster.ts';
import { INFRASTRUCTURE_REF } from './machine-template.ts';

/**
 * Validates `spec.etcdClusterTemplate` as the EtcdCluster that Quorate will write from it. Otherwise that later write
 * would be refused, with nobody there to read the error.
 */
export function etcdTemplateErrors(
  written: ControlPlane,
  stored?: ControlPlane,
  etcd?: EtcdCluster,
): ValidationError[] {
  const etcdClusterOf = (controlPlane: ControlPlane | undefined): EtcdCluster | undefined => {
    const spec = controlPlane && embeddedEtcdSpec(controlPlane.spec, etcd?.spec.clusterName ?? clusterNameOf(written));
    const { apiVersion } = ETCD_CLUSTERS;
    return spec && { apiVersion, kind: 'EtcdCluster', metadata: { name: '' }, ...etcd, spec };
  };
  const wanted = etcdClusterOf(written);
  if (!wanted) return [];
  // A reference that etcd takes from the ControlPlane is reported there.
  const inherits = !written.spec.etcdClusterTemplate?.spec.machineTemplate?.spec?.infrastructureRef;
  return validateEtcdCluster(wanted, etcdClusterOf(baselineOf(written, stored)) ?? etcd)
    .filter(({ field }) => !(inherits && field.startsWith(INFRASTRUCTURE_REF)))
    .map(({ field, value, advice }) => ({
      field: `spec.etcdClusterTemplate.${field}`,
      value,
      advice,
    }));
}
