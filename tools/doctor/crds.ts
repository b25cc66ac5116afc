import { CLUSTERS, KUBEADM_CONFIGS, MACHINES } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { KINDS } from '../../lib/api/crds.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { resolveKind } from '../../lib/kube/contract.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { CRDS, resource, type Resource } from '../../lib/kube/resources.ts';
import { attempt, failed, inWords, passed, type Outcome } from './finding.ts';
import { groupOf } from './objects.ts';
import type { Setup } from './setup.ts';

interface Crd extends KubeObject {
  spec: { versions: { name: string; served: boolean }[] };
}

export interface Kind {
  apiGroup: string;
  kind: string;
}

const DEFINITIONS = resource<Crd>(CRDS.apiVersion, CRDS.kind);

export const crdName = ({ apiGroup, kind }: Kind): string => `${kind.toLowerCase()}s.${apiGroup}`;

/** The kind of the objects that are made from a template. */
export const madeFrom = ({ apiGroup, kind }: Kind): Kind => ({ apiGroup, kind: kind.replace(/Template$/, '') });

/** The CRDs that every cluster needs. */
export async function checkInstallation(kube: KubeApi): Promise<Outcome[]> {
  const own = KINDS.map((each) => each.resource);
  const outcomes = await Promise.all([
    checkServed(kube, 'Quorate', own, "Install Quorate's chart, in the release of this command."),
    checkServed(
      kube,
      'Cluster API',
      [CLUSTERS, MACHINES, KUBEADM_CONFIGS],
      'Install Cluster API v1.11 or later, with its kubeadm bootstrap provider.',
    ),
  ]);
  return outcomes.flat();
}

function checkServed(kube: KubeApi, owner: string, kinds: Resource<KubeObject>[], remedy: string): Promise<Outcome[]> {
  return attempt(`whether the CRDs of ${owner} are installed`, async () => {
    const served = await Promise.all(kinds.map((kind) => isServed(kube, kind)));
    const missing = kinds.filter((_, index) => !served[index]).map(({ apiVersion, kind }) => `${kind} (${apiVersion})`);
    if (missing.length === 0) return passed(`The CRDs of ${owner} are installed.`);
    return failed(`The management cluster does not serve ${inWords(missing)}.`, remedy);
  });
}

async function isServed(kube: KubeApi, kind: Resource<KubeObject>): Promise<boolean> {
  const crd = await kube.get(DEFINITIONS, { name: `${kind.plural}.${groupOf(kind)}` });
  return crd?.spec.versions.some(({ name, served }) => served && kind.apiVersion.endsWith(`/${name}`)) ?? false;
}

/** The CRDs that this cluster's references lead to. A reference has no version, so each needs a contract label. */
export async function checkContracts(
  kube: KubeApi,
  { controlPlane, pools, infrastructure }: Setup,
): Promise<Outcome[]> {
  const referred = [...pools.map(({ template }) => template), ...(infrastructure ? [infrastructure] : [])];
  const own =
    controlPlane?.kind === 'ControlPlane' ? [{ apiGroup: groupOf(CONTROL_PLANES), kind: controlPlane.kind }] : [];
  const kinds = new Map([...own, ...referred, ...referred.map(madeFrom)].map((kind) => [crdName(kind), kind]));
  const names = inWords([...kinds.values()].map(({ kind }) => kind));
  return attempt(`whether the CRDs of ${names} are installed`, async () => {
    const problems = (await Promise.all([...kinds.values()].map((kind) => contractProblems(kube, kind)))).flat();
    return problems.length > 0 ? problems : passed(`The CRDs of ${names} are installed, and have a contract label.`);
  });
}

async function contractProblems(kube: KubeApi, wanted: Kind): Promise<Outcome[]> {
  const name = crdName(wanted);
  const kind = await resolveKind(kube, wanted.apiGroup, wanted.kind);
  if (kind && (await isServed(kube, kind))) return [];
  if (!(await kube.getMetadata(CRDS, { name })))
    return [
      failed(`The CRD ${name} is not installed.`, "Install its provider, or correct the reference's kind and group."),
    ];
  const problem = kind
    ? `The contract label of the CRD ${name} names ${kind.apiVersion}, which it does not serve.`
    : `The CRD ${name} has no contract label, so Cluster API and Quorate can't tell which version to use.`;
  const remedy =
    'Install the provider from its release, whose CRDs have the label `cluster.x-k8s.io/v1beta2` or `cluster.x-k8s.io/v1beta1` with a version that they serve.';
  return [failed(problem, remedy)];
}
