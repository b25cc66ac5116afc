import { z } from 'zod';
import { ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import { EtcdClusterSpec } from '../../lib/api/etcd-cluster.ts';
import { newFaults, type Fault } from './faults.ts';
import type { Write } from './shapes.ts';

const SPECS = { ControlPlane: z.compile(ControlPlaneSpec), EtcdCluster: z.compile(EtcdClusterSpec) };

/** What the CRD's schema is going to refuse. */
export function schemaFaults({ kind, written, stored }: Write): Fault[] {
  if (z.validate(SPECS[kind], written.spec)) return [];
  const faultsOf = (spec: unknown): Fault[] =>
    (SPECS[kind].safeParse(spec, { reportInput: true }).error?.issues ?? []).map(({ code, path, input, message }) => ({
      field: z.core.toDotPath(['spec', ...path]),
      // What is too long or in the wrong place may be a key or a password.
      value: typeof input === 'number' || code === 'invalid_format' || code === 'invalid_value' ? input : undefined,
      advice: `does not fit the schema. ${message}.`,
    }));
  return newFaults(faultsOf, written.spec, stored?.spec);
}
