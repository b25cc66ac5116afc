import { z } from 'zod';
import { ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import { EtcdClusterSpec } from '../../lib/api/etcd-cluster.ts';
import { hasPlaceholder, mapLeaves, Template, valueAt, type Mapping, type Path } from '../../lib/manifests/values.ts';
import { formatError, type ValidationError } from '../../functions/admission/review/validation-error.ts';
import { writeOf } from '../../functions/admission/review/write.ts';
import { validateControlPlane } from '../../functions/admission/validation/control-plane.ts';
import { validateEtcdCluster } from '../../functions/admission/validation/etcd-cluster.ts';

/** Why creating this ControlPlane or EtcdCluster would be refused, as far as that shows before placeholders are filled in. */
export function validationErrors(object: Mapping): string[] {
  const plain = mapLeaves(object, (leaf) => (leaf instanceof Template ? leaf.text : leaf)) as Mapping;
  const schema = plain['kind'] === 'EtcdCluster' ? EtcdClusterSpec : ControlPlaneSpec;
  const schemaErrors = (schema.safeParse(plain['spec']).error?.issues ?? [])
    .map(({ path, message }) => ({ path: ['spec', ...path] as Path, message }))
    .filter(({ path }) => !isUndecided(valueAt(plain, path)))
    .map(({ path, message }) => `${z.core.toDotPath(path)}: ${message}.`);
  if (schemaErrors.length > 0) return schemaErrors;
  return admissionErrors(plain)
    .filter(({ value }) => !isUndecided(value))
    .map(formatError);
}

/** Whether a value depends on a placeholder. A value of several lines is still checked, since it stays a string. */
const isUndecided = (value: unknown): boolean =>
  typeof value === 'string' && !value.includes('\n') && hasPlaceholder(value);

function admissionErrors(object: Mapping): ValidationError[] {
  const write = writeOf(String(object['kind']), object, undefined);
  if (!write) return [];
  return write.kind === 'EtcdCluster'
    ? validateEtcdCluster(write.written, undefined)
    : validateControlPlane(write.written, undefined);
}
