import { KUBEADM_CONFIGS, MACHINES } from '../../lib/api/cluster-api.ts';
import { LABEL } from '../../lib/api/names.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { findCondition, isDeleting, parseTime, type KubeObject } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS, NODES, PODS, SECRETS } from '../../lib/kube/resources.ts';
import { publicKeyHashesIn } from '../../lib/pki/keys.ts';
import { explain } from '../../lib/process/errors.ts';
import type { Clients } from '../clients.ts';
import type { KeyUser, KeyUsers } from '../model/key-user-facts.ts';
import { moveToPrepare, publishedSince } from '../model/key-users.ts';
import { rotationsOf } from '../model/rotation.ts';
import { trustedKeys } from '../model/trust.ts';
import type { World } from '../model/world.ts';
import type { ClusterSecrets } from './secrets.ts';
import { CONTROL_PLANE_ROLE, workloadAccess } from './workload.ts';

export const ROOT_CA = 'kube-root-ca.crt';
export const TOKEN_TYPE = 'kubernetes.io/service-account-token';
const NOT_ENDED = 'status.phase!=Succeeded,status.phase!=Failed';

/** These lists can be long, so each is read only while a rotation needs it. A failure holds up nothing but the rotation. */
export async function observeKeyUsers(
  clients: Clients,
  world: World,
  secrets: ClusterSecrets,
): Promise<World['keyUsers']> {
  const due = rotationsOf(world).filter((rotation) => moveToPrepare(world, rotation));
  if (due.length === 0 || !world.workload.reachable) return undefined;
  const waiting = due.filter((rotation) => publishedSince(world, rotation) !== undefined);
  const [forCa, forSa] = ['ca', 'sa'].map((key) => waiting.find((rotation) => rotation.key === key));
  const isPublishingCas = !forCa && due.some(({ move }) => move === 'switch');
  const needsPods = forSa !== undefined || forCa?.move === 'switch';
  const workload = clients.workload(workloadAccess(world, secrets));
  const nodes = world.workload.nodes.map(({ name }) => name);
  try {
    const [workers, pods, controlPlanePods, tokenSecrets, pinningConfigs, namespacesBehind] = await Promise.all([
      forCa ? readWorkers(clients.kube, workload, world) : [],
      needsPods ? workload.list(PODS, { fieldSelector: NOT_ENDED, metadataOnly: true }) : [],
      needsPods ? readPodsOn(workload, nodes) : [],
      forSa ? workload.list(SECRETS, { fieldSelector: `type=${TOKEN_TYPE}`, metadataOnly: true }) : [],
      forCa?.move === 'switch' ? readPinningConfigs(clients.kube, world) : [],
      isPublishingCas ? readNamespacesBehind(workload, trustedKeys(world, 'ca')) : [],
    ]);
    return {
      workers,
      pods: pods.filter(isNotStatic).map(describe),
      controlPlanePods,
      tokenSecrets: tokenSecrets.map(describe),
      pinningConfigs,
      namespacesBehind,
    };
  } catch (error) {
    return { problem: explain(error) };
  }
}

const createdAt = ({ metadata }: KubeObject): number => parseTime(metadata.creationTimestamp);
const isNotStatic = ({ metadata }: KubeObject): boolean => !metadata.annotations?.['kubernetes.io/config.mirror'];
const selectionOf = ({ key }: World): { namespace: string; labelSelector: string } => ({
  namespace: key.namespace,
  labelSelector: `${LABEL.clusterName}=${key.name}`,
});

function describe(object: KubeObject): KeyUser {
  return { name: `${object.metadata.namespace}/${object.metadata.name}`, createdAt: createdAt(object) };
}

/**
 * The earlier of the two creation times counts. A Machine may have read `cluster-info` and have no Node yet. A move makes
 * Machines look new, and a MachinePool gets its Machines late, or none at all.
 */
async function readWorkers(kube: KubeApi, workload: KubeApi, world: World): Promise<KeyUser[]> {
  const [all, nodes] = await Promise.all([
    kube.list(MACHINES, selectionOf(world)),
    workload.list(NODES, { labelSelector: `!${CONTROL_PLANE_ROLE}`, metadataOnly: true }),
  ]);
  const nodeTimes = new Map(nodes.map((node) => [node.metadata.name, createdAt(node)]));
  const referenced = new Set(all.map(({ status }) => status?.nodeRef?.name));
  const machines = all.filter(({ metadata }) => Object.hasOwn(world.workerVersions, metadata.name));
  return [
    ...machines.map((machine) => ({
      name: machine.metadata.name,
      createdAt: Math.min(createdAt(machine), nodeTimes.get(machine.status?.nodeRef?.name ?? '') ?? Infinity),
    })),
    ...[...nodeTimes].flatMap(([name, time]) =>
      referenced.has(name) ? [] : { name: `Node/${name}`, createdAt: time },
    ),
  ];
}

async function readPodsOn(workload: KubeApi, nodes: string[]): Promise<KeyUsers['controlPlanePods']> {
  const lists = nodes.map((node) => workload.list(PODS, { fieldSelector: `spec.nodeName=${node},${NOT_ENDED}` }));
  const pods = (await Promise.all(lists)).flat().filter(isNotStatic);
  return pods.map((pod) => ({
    ...describe(pod),
    uid: pod.metadata.uid,
    ready: findCondition(pod, 'Ready')?.status === 'True',
    deleting: isDeleting(pod),
  }));
}

/** The bootstrap provider fills in `caCertHashes` once. A MachinePool goes on using them for every new instance. */
async function readPinningConfigs(kube: KubeApi, world: World): Promise<KeyUsers['pinningConfigs']> {
  return (await kube.list(KUBEADM_CONFIGS, selectionOf(world))).flatMap(({ metadata, spec }) => {
    const { controlPlane, discovery } = spec?.joinConfiguration ?? {};
    const hashes = discovery?.bootstrapToken?.caCertHashes ?? [];
    const machine = metadata.ownerReferences?.find(({ kind }) => kind === MACHINES.kind)?.name;
    return controlPlane || hashes.length === 0 ? [] : { name: metadata.name, machine, hashes };
  });
}

async function readNamespacesBehind(workload: KubeApi, cas: string[]): Promise<string[]> {
  const copies = await workload.list(CONFIG_MAPS, { fieldSelector: `metadata.name=${ROOT_CA}` });
  return copies.flatMap(({ metadata, data }) => {
    const held = publicKeyHashesIn(data?.['ca.crt'] ?? '');
    return cas.filter((ca) => held.includes(ca)).length === 1 ? (metadata.namespace ?? '') : [];
  });
}
