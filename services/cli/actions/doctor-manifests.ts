import { KubeError } from '../../../lib/kube/api.ts';
import type { KubeClient } from '../../../lib/kube/client.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';
import { explain, UserError } from '../../../lib/process/errors.ts';
import { reviewLocally } from '../../../tools/doctor/admission.ts';
import { failed, inWords, isForbidden, passed, unchecked, type Result } from '../../../tools/doctor/finding.ts';
import { groupOf } from '../../../tools/doctor/objects.ts';
import { isOldVersion, toV1beta2 } from '../../../tools/plan/old-version.ts';
import { dryRun } from './dry-run.ts';

interface Checked {
  /** As they would be stored. They are absent if one is too malformed for other checks to read. */
  manifests?: KubeObject[];
  outcomes: Result[];
}

/** These kinds are all namespaced, and have a regular plural. */
const isSent = (object: KubeObject): boolean =>
  groupOf(object).endsWith('cluster.x-k8s.io') && /(Cluster|ControlPlane|Maintenance|Template)$/.test(object.kind);

const inV1beta2 = (object: KubeObject): KubeObject => (isOldVersion(object) ? toV1beta2(object) : object);

/** Sends the clusters' objects and templates to the API server as a dry run. */
export async function checkManifests(kube: KubeClient, given: KubeObject[]): Promise<Checked> {
  const objects: (KubeObject | undefined)[] = [];
  const outcomes: Result[] = [];
  for (const manifest of given) {
    const { object, outcome } = isSent(manifest) ? await checkManifest(kube, manifest) : { object: manifest };
    objects.push(object);
    if (outcome) outcomes.push(outcome);
  }
  const others = [...new Set(given.filter((manifest) => !isSent(manifest)).map(({ kind }) => kind))];
  if (others.length > 0) {
    const remedy = 'Run `kubectl apply --dry-run=server` on the files.';
    outcomes.push(unchecked(`The API server was not asked about objects of kind ${inWords(others)}.`, remedy));
  }
  return { manifests: objects.every((object) => object !== undefined) ? objects : undefined, outcomes };
}

async function checkManifest(
  kube: KubeClient,
  manifest: KubeObject,
): Promise<{ object?: KubeObject; outcome?: Result }> {
  const { apiVersion, kind, metadata } = manifest;
  const what = `${kind} ${metadata.name}`;
  try {
    return { object: inV1beta2(await dryRun(kube, manifest)), outcome: passed(`The API server would accept ${what}.`) };
  } catch (error) {
    const { object, errors } = reviewLocally(inV1beta2(manifest));
    if (error instanceof KubeError && error.status === 404) {
      const remedy = 'Install its provider, or correct its `apiVersion` and `kind`.';
      return { object, outcome: failed(`The API server does not serve ${kind} in ${apiVersion}.`, remedy) };
    }
    if (error instanceof UserError && !isForbidden(error)) {
      const isWebhookDown = error.message.includes('failed calling webhook');
      const remedy = isWebhookDown ? "Look at that webhook's Pods and Service." : 'Correct the manifest.';
      return { object, outcome: failed(error.message, remedy) };
    }
    if (errors.length > 0)
      return { object, outcome: failed(`${what} would be refused: ${errors.join(' ')}`, 'Correct the manifest.') };
    const cause = explain(error instanceof UserError ? error.cause : error);
    const remedy = 'Run this again, as a user who may apply it.';
    return { object, outcome: unchecked(`Can't tell whether the API server would accept ${what}: ${cause}`, remedy) };
  }
}
