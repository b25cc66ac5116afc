import { z } from 'zod';
import { ControlPlaneTemplateSpec } from '../../lib/api/control-plane-template.ts';
import { ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import { EtcdClusterSpec } from '../../lib/api/etcd-cluster.ts';
import {
  hasPlaceholder,
  mapLeaves,
  Template,
  textOf,
  valueAt,
  type Mapping,
  type Path,
} from '../../lib/manifests/values.ts';
import { formatError, type ValidationError } from '../../functions/admission/review/validation-error.ts';
import { writeOf } from '../../functions/admission/review/write.ts';
import { validateControlPlane } from '../../functions/admission/validation/control-plane.ts';
import { validateEtcdCluster } from '../../functions/admission/validation/etcd-cluster.ts';

const SCHEMAS: Record<string, z.ZodType> = {
  ControlPlane: ControlPlaneSpec,
  ControlPlaneTemplate: ControlPlaneTemplateSpec,
  EtcdCluster: EtcdClusterSpec,
};

/**
 * Why creating this object of Quorate's would be refused, as far as that shows before placeholders are filled in. With
 * `isPartial`, the fields that it lacks may come from elsewhere.
 */
export function validationErrors(object: Mapping, { isPartial = false } = {}): string[] {
  const plain = mapLeaves(object, (leaf) => (leaf instanceof Template ? leaf.text : leaf)) as Mapping;
  const issues = (SCHEMAS[String(plain['kind'])]?.safeParse(plain['spec']).error?.issues ?? []).map((issue) => {
    const path = ['spec', ...issue.path] as Path;
    return { ...issue, path, value: valueAt(plain, path) };
  });
  const certain = issues.filter(
    ({ path, value }) =>
      isGoTemplate(z.core.toDotPath(path), value) || !(isUndecided(value) || (isPartial && value === undefined)),
  );
  if (certain.length > 0) return certain.map(({ path, message }) => `${z.core.toDotPath(path)}: ${message}.`);
  // Admission reads an object only if its fields have the right types. Every rule allows three replicas.
  for (const { path } of issues.filter(({ code }) => code === 'invalid_type')) {
    const parent = valueAt(plain, path.slice(0, -1)) as Mapping;
    parent[String(path.at(-1))] = path.at(-1) === 'replicas' ? 3 : undefined;
  }
  const unknown = issues.map(({ path }) => z.core.toDotPath(path));
  return admissionErrors(plain)
    .filter(
      ({ field, value }) =>
        isGoTemplate(field, value) || !(isUndecided(value) || unknown.includes(field) || isTemplateAt(plain, field)),
    )
    .map(formatError);
}

/** Whether a value depends on a placeholder. A value of several lines is still checked, since it stays a string. */
const isUndecided = (value: unknown): boolean =>
  typeof value === 'string' && !value.includes('\n') && hasPlaceholder(value);

/** In this field, `{{ … }}` is part of the value, and nobody fills it in beforehand. */
const isGoTemplate = (field: string, value: unknown): boolean =>
  field === 'spec.machineNaming.template' && !textOf(value)?.includes('${');

/** Admission reads some texts, such as Ignition's configuration, and a placeholder in one may stand for anything. */
function isTemplateAt(object: Mapping, field: string): boolean {
  const text = valueAt(object, field.match(/[^.[\]]+/g) ?? []);
  return typeof text === 'string' && hasPlaceholder(text);
}

function admissionErrors(object: Mapping): ValidationError[] {
  const write = writeOf(String(object['kind']), object, undefined);
  if (!write) return [];
  return write.kind === 'EtcdCluster'
    ? validateEtcdCluster(write.written, undefined)
    : validateControlPlane(write.written, undefined);
}
