import type { EtcdMaintenance } from '../../../lib/api/etcd-maintenance.ts';
import type { Wait } from '../../model/decision.ts';
import { baselineOf, isMoved } from '../review/moved-objects.ts';
import { newErrors, type ValidationError } from '../review/validation-error.ts';
import { backupErrors } from './backup.ts';
import { windowErrors } from './common.ts';

/**
 * `whyUnused` says why it would have no effect. That refuses a new one, unless the objects that it needs are only
 * missing, since a manifest or a move may bring them next.
 */
export function validateMaintenance(
  written: EtcdMaintenance,
  stored?: EtcdMaintenance,
  whyUnused?: Wait,
): { errors: ValidationError[]; warnings: string[] } {
  const errors = newErrors(
    ({ spec }) => [...backupErrors('spec.backup', spec.backup), ...windowErrors(spec.maintenanceWindow)],
    written,
    baselineOf(written, stored),
  );
  if (!whyUnused) return { errors, warnings: [] };
  if (stored || isMoved(written) || whyUnused.wait !== 'Unused')
    return { errors, warnings: [`This EtcdMaintenance has no effect for now. ${whyUnused.message}`] };
  const advice = `can't get this EtcdMaintenance. ${whyUnused.message}`;
  return { errors: [...errors, { field: 'spec.clusterName', value: written.spec.clusterName, advice }], warnings: [] };
}
