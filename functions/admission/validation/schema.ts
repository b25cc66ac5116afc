import { z } from 'zod';
import { ControlPlaneSpec } from '../../../lib/api/control-plane.ts';
import { EtcdClusterSpec } from '../../../lib/api/etcd-cluster.ts';
import { newErrors, type ValidationError } from '../review/validation-error.ts';
import type { Write } from '../review/write.ts';

const SPECS = { ControlPlane: z.compile(ControlPlaneSpec), EtcdCluster: z.compile(EtcdClusterSpec) };

/** Predicts the errors that the API server will find when it checks the CRD's schema. */
export function schemaErrors({ kind, written, stored }: Write): ValidationError[] {
  if (z.validate(SPECS[kind], written.spec)) return [];
  const errorsOf = (spec: unknown): ValidationError[] =>
    (SPECS[kind].safeParse(spec, { reportInput: true }).error?.issues ?? []).map(({ code, path, input, message }) => ({
      field: z.core.toDotPath(['spec', ...path]),
      // Other values are not shown: one that is too long or in the wrong place may be a key or a password.
      value: typeof input === 'number' || code === 'invalid_format' || code === 'invalid_value' ? input : undefined,
      advice: `does not match the schema. ${message}.`,
    }));
  return newErrors(errorsOf, written.spec, stored?.spec);
}
