import { z } from 'zod';
import { MISSING_FIELDS } from '../../lib/api/kubeadm-control-plane-differences.ts';
import { isEmptyValue, isMapping, Template, type Mapping, type Path } from '../../lib/manifests/values.ts';
import type { ObjectEditor } from './object-editor.ts';

const NO_SUCH_FIELD = 'Quorate has no such field.';
const PLACEHOLDER_NOTE = "is a placeholder for several fields. What fills it in has to suit Quorate's schema as it is.";

/**
 * Removes every field under `path` that the schema lacks, with a note for each. Invalid values stay for the user to
 * correct.
 */
export function dropUnknownFields(editor: ObjectEditor, path: Path, schema: z.core.$ZodType): void {
  const visit = (value: unknown, at: Path, type: z.core.$ZodType): void => {
    if (type instanceof z.ZodOptional) visit(value, at, type.unwrap());
    else if (value instanceof Template && hasFields(type)) editor.note(at, PLACEHOLDER_NOTE);
    else if (type instanceof z.ZodArray && Array.isArray(value))
      for (const [index, item] of value.entries()) visit(item, [...at, index], type.element);
    else if (type instanceof z.ZodObject && isMapping(value)) visitFields(value, at, type.shape);
  };
  const visitFields = (fields: Mapping, at: Path, shape: z.ZodRawShape): void => {
    for (const [key, value] of Object.entries(fields)) {
      const type = Object.hasOwn(shape, key) ? shape[key] : undefined;
      if (type && !isUnset(value, type)) visit(value, [...at, key], type);
      else delete fields[key];
      if (!type && !isEmptyValue(value)) editor.noteLost([...at, key], whyMissing([...at, key]));
    }
  };
  visit(editor.get(path), path, schema);
}

function whyMissing(path: Path): string {
  const field = z.core
    .toDotPath(path)
    .replace('spec.template.', '')
    .replaceAll(/\[\d+\]/g, '[]');
  return (Object.hasOwn(MISSING_FIELDS, field) && MISSING_FIELDS[field]) || NO_SUCH_FIELD;
}

function hasFields(type: z.core.$ZodType): boolean {
  return type instanceof z.ZodArray ? hasFields(type.element) : type instanceof z.ZodObject;
}

/** Go serializes some unset fields as their zero value. */
function isUnset(value: unknown, type: z.core.$ZodType): boolean {
  if (value === null) return true;
  return (value === '' || value === 0) && type instanceof z.ZodOptional && !type.safeParse(value).success;
}
