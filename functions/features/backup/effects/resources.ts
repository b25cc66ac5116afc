import { CLUSTERS, type ContractReference } from '../../../../lib/api/cluster-api.ts';
import { DEFRAGMENTATION_HOLD } from '../../../../lib/api/etcd-maintenance.ts';
import type { MachineSetup } from '../../../../lib/api/machine-setup.ts';
import { ANNOTATION, GROUP, HOLD, LABEL, secretName } from '../../../../lib/api/names.ts';
import type { ResourceList } from '../../../../lib/backup/api.ts';
import type { KubeApi } from '../../../../lib/kube/api.ts';
import { proxyUrlIn } from '../../../../lib/kube/config.ts';
import { resolveKind } from '../../../../lib/kube/contract.ts';
import type { AnyObject, KubeObject, Secret } from '../../../../lib/kube/objects.ts';
import { SECRETS } from '../../../../lib/kube/resources.ts';
import { explain } from '../../../../lib/process/errors.ts';
import { withoutForwarder } from '../../../kubeadm/forwarder.ts';
import { CLUSTER_KEYS } from '../../../model/keys.ts';
import { managedControlPlane, type World } from '../../../model/world.ts';
import type { Observation } from '../../../observe/observe.ts';
import { isPresent, kubeconfigIn } from '../../../observe/secrets.ts';

/** The objects of the management cluster that an encrypted backup holds, because a recovery needs them. */

/** An object to store, or a sentence that says which one is left out, and why. */
type Found = KubeObject | string;

/** These tell what is happening to one running cluster, or repeat the object's content. */
const PASSING_ANNOTATIONS: string[] = [
  ANNOTATION.upgrading,
  ANNOTATION.upgradeComplete,
  ANNOTATION.deleteForMove,
  'kubectl.kubernetes.io/last-applied-configuration',
];

/** It never throws, because a snapshot without one of these objects is worth far more than none. */
export async function collectResources(kube: KubeApi, observation: Observation): Promise<ResourceList> {
  const { world } = observation;
  const { cluster, controlPlane, etcdCluster, maintenance } = world;
  const found = [
    ...keySecrets(observation),
    ...otherControlPlane(world),
    ...(await Promise.all([...secretsOfFiles(kube, world), ...providerObjects(kube, world)])),
    ...[etcdCluster, maintenance, controlPlane, cluster].filter((object) => object !== undefined),
  ];
  const items = found.filter((each) => typeof each !== 'string').map(withoutState);
  return { apiVersion: 'v1', kind: 'List', items, missing: found.filter((each) => typeof each === 'string') };
}

function keySecrets({ world, secrets }: Observation): Found[] {
  // Only Quorate's own control plane and a KubeadmControlPlane are known to have all of these.
  const roots = [...CLUSTER_KEYS, world.etcd.caSecret].flatMap((purpose): Found | [] => {
    const secret = secrets[purpose];
    if (isPresent(secret)) return secret;
    return world.controlPlane ? `The Secret ${secretName(world.key.name, purpose)} did not exist.` : [];
  });
  // A kubeconfig can be issued again, except for a proxy that a person has added to it.
  return secrets.kubeconfig && proxyUrlIn(kubeconfigIn(secrets)) ? [...roots, secrets.kubeconfig] : roots;
}

/** Quorate does not know which templates and Secrets such a control plane needs. */
function otherControlPlane({ cluster, controlPlane }: World): string[] {
  const reference = controlPlane ? undefined : cluster?.spec?.controlPlaneRef;
  return reference
    ? [`The ${reference.kind} ${reference.name} is not stored, because Quorate does not manage it.`]
    : [];
}

/** Other clusters may use the same Secret, so only the keys that this cluster's specs name are stored. */
function secretsOfFiles(kube: KubeApi, world: World): Promise<Found>[] {
  const setups: (MachineSetup | undefined)[] = [
    // The forwarders' Secret lists members that a recovered cluster won't have, and Quorate writes it again.
    withoutForwarder(world.controlPlane?.spec.kubeadmConfigSpec),
    world.etcdCluster?.spec.bootstrap,
  ];
  const references = setups.flatMap(({ files = [], users = [] } = {}) =>
    [...files.map((file) => file.contentFrom), ...users.map((user) => user.passwdFrom)].flatMap(
      (from) => from?.secret ?? [],
    ),
  );
  return [...Map.groupBy(references, ({ name }) => name)].map(([name, used]) =>
    readOwn(world, `Secret ${name}`, async (): Promise<Secret | undefined> => {
      const secret = await kube.get(SECRETS, { namespace: world.key.namespace, name });
      const data = Object.entries(secret?.data ?? {}).filter(([key]) => used.some((each) => each.key === key));
      // A Secret's type may demand keys that are not stored.
      return secret && { ...secret, type: undefined, data: Object.fromEntries(data) };
    }),
  );
}

function providerObjects(kube: KubeApi, world: World): Promise<Found>[] {
  const { cluster, controlPlane, etcdCluster, key } = world;
  const specs = [controlPlane?.spec, etcdCluster?.spec, managedControlPlane(world)?.spec.etcdClusterTemplate?.spec];
  const references: ContractReference[] = [
    ...specs.map((spec) => spec?.machineTemplate?.spec?.infrastructureRef),
    cluster?.spec?.infrastructureRef,
  ].filter((reference) => reference !== undefined);
  const distinct = new Map(references.map((reference) => [`${reference.kind} ${reference.name}`, reference]));
  return [...distinct].map(([title, { apiGroup, kind, name }]) =>
    readOwn(world, title, async () => {
      const resource = await resolveKind(kube, apiGroup, kind);
      return resource && kube.get(resource, { namespace: key.namespace, name });
    }),
  );
}

async function readOwn({ key }: World, title: string, read: () => Promise<KubeObject | undefined>): Promise<Found> {
  try {
    const object = await read();
    if (!object) return `The ${title} did not exist.`;
    const { labels, ownerReferences = [] } = object.metadata;
    // Cluster API makes every Cluster that uses a template one of its owners.
    const owners = ownerReferences.filter(({ kind }) => kind === CLUSTERS.kind).map(({ name }) => name);
    const owner = owners.includes(key.name) ? key.name : (labels?.[LABEL.clusterName] ?? key.name);
    return owner === key.name ? object : `The ${title} belongs to the Cluster ${owner}.`;
  } catch (error) {
    return `The ${title} could not be read: ${explain(error)}`;
  }
}

/** What a person would write to create the object, in any namespace. A person's pause stays, and Quorate's goes. */
export function withoutState(object: AnyObject): AnyObject {
  const { metadata, status: _status, ...content } = object;
  const annotations = Object.entries(metadata.annotations ?? {}).filter(
    ([name, value]) =>
      // The note on an exposed CA goes wherever that CA does.
      (!name.startsWith(`${GROUP}/`) || name === ANNOTATION.exposedCa) &&
      !PASSING_ANNOTATIONS.includes(name) &&
      !(name === ANNOTATION.paused && [HOLD, DEFRAGMENTATION_HOLD].includes(value)),
  );
  const { name, labels } = metadata;
  const kept = { name, ...(labels && { labels }) };
  return {
    ...content,
    metadata: annotations.length > 0 ? { ...kept, annotations: Object.fromEntries(annotations) } : kept,
  };
}
