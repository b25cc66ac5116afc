import { defaultControlPlane, withEtcdReference } from '../../functions/admission/mutation/defaults.ts';
import { formatError } from '../../functions/admission/review/validation-error.ts';
import { isKubeadmControlPlane, isWholeMaintenance, writeOf } from '../../functions/admission/review/write.ts';
import { validateControlPlane } from '../../functions/admission/validation/control-plane.ts';
import { etcdTemplateErrors } from '../../functions/admission/validation/etcd-cluster-template.ts';
import { validateEtcdCluster } from '../../functions/admission/validation/etcd-cluster.ts';
import { validateMaintenance } from '../../functions/admission/validation/etcd-maintenance.ts';
import { schemaErrors } from '../../functions/admission/validation/schema.ts';
import { API_VERSION } from '../../lib/api/names.ts';
import { isKubeadm } from '../../lib/api/kubeadm-control-plane.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';

export interface Review {
  /** The object with Quorate's defaults. It is absent if the object is too malformed for other checks to read. */
  object?: KubeObject;
  errors: string[];
}

const MALFORMED: Review = { errors: ['It lacks a required field, or a field has the wrong type.'] };

/** What Quorate's webhook would say of a new object, for when the API server can't be asked. */
export function reviewLocally(object: KubeObject): Review {
  const { apiVersion, kind } = object;
  if (isKubeadm(object)) return isKubeadmControlPlane(object) ? { object, errors: [] } : MALFORMED;
  if (kind === 'EtcdMaintenance')
    return isWholeMaintenance(object)
      ? { object, errors: validateMaintenance(object).errors.map(formatError) }
      : MALFORMED;
  if (apiVersion !== API_VERSION || (kind !== 'ControlPlane' && kind !== 'EtcdCluster')) return { object, errors: [] };
  const write = writeOf(kind, object, undefined);
  if (!write) return MALFORMED;
  if (write.kind === 'ControlPlane')
    write.written = withEtcdReference({ ...write.written, spec: defaultControlPlane(write.written.spec) });
  const schema = schemaErrors(write);
  if (schema.length > 0) return { errors: schema.map(formatError) };
  const errors =
    write.kind === 'EtcdCluster'
      ? validateEtcdCluster(write.written, undefined)
      : [...validateControlPlane(write.written, undefined), ...etcdTemplateErrors(write.written)];
  return { object: write.written, errors: errors.map(formatError) };
}
