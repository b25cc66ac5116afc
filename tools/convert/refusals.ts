import { z } from 'zod';
import { ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import { EtcdClusterSpec } from '../../lib/api/etcd-cluster.ts';
import { hasPlaceholder, mapLeaves, Template, valueAt, type Mapping, type Path } from '../../lib/manifests/values.ts';
import { describeFault, type Fault } from '../../functions/admission/faults.ts';
import { writeOf } from '../../functions/admission/shapes.ts';
import { validateControlPlane } from '../../functions/admission/validate-control-plane.ts';
import { validateEtcdCluster } from '../../functions/admission/validate-etcd-cluster.ts';

/** Why creating this ControlPlane or EtcdCluster would be refused, as far as that shows before placeholders are filled in. */
export function refusals(object: Mapping): string[] {
  const plain = mapLeaves(object, (leaf) => (leaf instanceof Template ? leaf.text : leaf)) as Mapping;
  const schema = plain['kind'] === 'EtcdCluster' ? EtcdClusterSpec : ControlPlaneSpec;
  const misfits = (schema.safeParse(plain['spec']).error?.issues ?? [])
    .map(({ path, message }) => ({ path: ['spec', ...path] as Path, message }))
    .filter(({ path }) => !isOpen(valueAt(plain, path)))
    .map(({ path, message }) => `${z.core.toDotPath(path)}: ${message}.`);
  if (misfits.length > 0) return misfits;
  return admissionFaults(plain)
    .filter(({ value }) => !isOpen(value))
    .map(describeFault);
}

/** A text of several lines stays text, whatever is filled in. */
const isOpen = (value: unknown): boolean => typeof value === 'string' && !value.includes('\n') && hasPlaceholder(value);

function admissionFaults(object: Mapping): Fault[] {
  const write = writeOf(String(object['kind']), object, undefined);
  if (!write) return [];
  return write.kind === 'EtcdCluster'
    ? validateEtcdCluster(write.written, undefined)
    : validateControlPlane(write.written, undefined);
}
