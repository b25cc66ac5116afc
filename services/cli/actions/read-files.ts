import type { KubeObject } from '../../../lib/kube/objects.ts';
import { readManifests } from '../../../lib/manifests/read.ts';
import { UserError } from '../../../lib/process/errors.ts';
import type { Session } from './session.ts';

interface Files {
  filename: string[];
  namespace?: string;
}

/** Reads the objects in the files of `-f`, and gives each a namespace, as kubectl does. */
export async function readAll(session: Session, { filename, namespace: demanded }: Files): Promise<KubeObject[]> {
  const manifests: KubeObject[] = [];
  for (const file of filename) manifests.push(...(await readManifests(file)));
  return manifests.map((manifest) => {
    const { kind, metadata } = manifest;
    const namespace = metadata.namespace || session.namespace;
    if (namespace !== (demanded ?? namespace)) {
      throw new UserError(`${kind} ${metadata.name} is for namespace ${namespace}, and -n says ${demanded}.`);
    }
    return { ...manifest, metadata: { ...metadata, namespace } };
  });
}
