import { UserError } from '../process/errors.ts';
import type { KubeObject } from '../kube/objects.ts';
import { parseDocuments } from './documents.ts';
import { readSource, sourceName } from './source.ts';
import { isMapping, type Mapping } from './values.ts';

/**
 * Reads the objects in a YAML or JSON file, or on standard input for `-`. A List is replaced by its items. The only
 * check is that each object has an `apiVersion`, a `kind` and `metadata`.
 */
export async function readManifests(path: string): Promise<KubeObject[]> {
  const name = sourceName(path);
  return parseDocuments(await readSource(path), name).flatMap(({ object, line }) => {
    if (!object) return [];
    if (isObject(object)) return object;
    throw new UserError(`${name}, line ${line}: a Kubernetes object needs apiVersion, kind and metadata.`);
  });
}

function isObject(object: Mapping): object is Mapping & KubeObject {
  return (
    typeof object['apiVersion'] === 'string' && typeof object['kind'] === 'string' && isMapping(object['metadata'])
  );
}
