import { KubeError } from '../../../lib/kube/api.ts';
import type { KubeClient } from '../../../lib/kube/client.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';
import { resource } from '../../../lib/kube/resources.ts';
import { isOldVersion, toV1beta2, updatedInV1beta2, v1beta2Of } from '../../../tools/plan/old-version.ts';
import { printNote } from '../output/terminal.ts';
import { dryRun } from './dry-run.ts';

/** Like `dryRun`, but gives an object of Cluster API's that is written in v1beta1 in v1beta2. */
export async function dryRunAsV1beta2<T extends KubeObject>(kube: KubeClient, manifest: T): Promise<T> {
  if (!isOldVersion(manifest)) return dryRun(kube, manifest);
  const { apiVersion, kind, metadata } = manifest;
  if (!(await isServed(kube, apiVersion))) {
    printNote([`${apiVersion} is not served, so ${kind} ${metadata.name} is planned as v1beta2. Apply it as that.`]);
    return dryRun(kube, toV1beta2(manifest));
  }
  const [written, v1beta1, v1beta2] = await Promise.all([
    dryRun(kube, manifest),
    kube.get(resource<T>(apiVersion, kind), metadata),
    kube.get(resource<T>(v1beta2Of(manifest), kind), metadata),
  ]);
  return v1beta1 && v1beta2 ? updatedInV1beta2(written, { v1beta1, v1beta2 }) : toV1beta2(written);
}

async function isServed(kube: KubeClient, apiVersion: string): Promise<boolean> {
  try {
    await kube.call('GET', `/apis/${apiVersion}`);
    return true;
  } catch (error) {
    if (error instanceof KubeError && error.status === 404) return false;
    throw error;
  }
}
