import { KEY_TITLES, SKIP_WAIT_ANNOTATION } from '../../../lib/api/rotation.ts';
import { isOlder } from '../../../lib/api/versions.ts';
import { parseTime, timestamp } from '../../../lib/kube/objects.ts';
import { effectiveKubeadmSpec } from '../../kubeadm/config.ts';
import type { ControlPlanePool } from '../../model/api-server-pool.ts';
import { wait, type Decision, type Wait } from '../../model/decision.ts';
import type { KeyUsers } from '../../model/key-user-facts.ts';
import { clusterInfoChange, moveToPrepare, olderThan, publishedSince, retiredKeys } from '../../model/key-users.ts';
import { unknownApiServers } from '../../model/nodes.ts';
import type { Rotation } from '../../model/rotation.ts';
import { hasOtherTrust, trustedKeys } from '../../model/trust.ts';
import { managedControlPlane, type World } from '../../model/world.ts';

/** What a rotation of the cluster's keys does inside the workload cluster, and waits for there. See `model/key-users.ts`. */

// Each look lists the Pods of the whole cluster.
const LOOK_AGAIN_MS = 10_000;
// A Pod that is not ready by then has problems of its own.
const POD_START_MS = 120_000;
const NAMES_SHOWN = 10;

/** What has to happen in the workload cluster before the rotation's next move. */
export function prepareWorkload(world: World, rotation: Rotation, now: number): Decision {
  const { key } = rotation;
  const move = moveToPrepare(world, rotation);
  if (!move || (key !== 'ca' && key !== 'sa')) return undefined;
  const waitFor = (what: string): Wait => wait('Rotating', `${titleOf(rotation)} waits for ${what}.`, 1000);
  const { keyUsers: users } = world;
  if (!users) return waitFor("the workload cluster's API");
  if (key === 'ca' && clusterInfoChange(world)) return waitFor('cluster-info to be updated');
  const since = publishedSince(world, rotation);
  if (since !== undefined && isSkipped(world, since)) return undefined;
  if ('problem' in users) {
    const why = `${titleOf(rotation)} waits for a list of the workers and Pods, which can't be read: ${users.problem}`;
    return wait('WaitingForWorkload', why, LOOK_AGAIN_MS);
  }
  if (since === undefined) {
    const behind = move === 'switch' ? users.namespacesBehind : [];
    if (behind.length === 0 || hasFlag(world, 'controllerManager', 'root-ca-file'))
      return { step: 'note-published-key', key, for: move };
    return waitFor(`kube-controller-manager to put both CAs into kube-root-ca.crt in ${some(behind)}`);
  }
  const needsPods = key === 'sa' || move === 'switch';
  const restart = needsPods ? restartControlPlanePods(users, since, now) : undefined;
  if (typeof restart === 'string') return waitFor(`the Pod ${restart} to restart`);
  const tasks = key === 'sa' ? tasksForTokens(world, users, since) : tasksForCa(world, users, since, needsPods);
  if (restart || tasks.length === 0) return restart;
  const why = key === 'sa' ? 'may have a token from' : move === 'switch' ? 'may not trust' : 'may depend on';
  const which = move === 'switch' ? 'the CA that is to sign' : 'the key that is to be dropped';
  const reason = `${titleOf(rotation)} waits, because what was created until ${timestamp(since)} ${why} ${which}.`;
  return wait('WaitingForWorkload', [reason, ...tasks].join(' '), LOOK_AGAIN_MS);
}

/** The worker Machines and Nodes that a person has to replace before the rotation goes on. */
export function workersToReplace(world: World, rotation: Rotation): string[] {
  const { keyUsers: users } = world;
  const since = publishedSince(world, rotation);
  if (rotation.key !== 'ca' || since === undefined || !users || 'problem' in users || isSkipped(world, since))
    return [];
  return namesIn(olderThan(since, users.workers));
}

const titleOf = ({ key }: Rotation): string => `The rotation of ${KEY_TITLES[key]}`;
const namesIn = (users: { name: string }[]): string[] => users.map(({ name }) => name);

function some(names: string[]): string {
  const more = names.length - NAMES_SHOWN;
  return names.slice(0, NAMES_SHOWN).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

const task = (what: string, names: string[]): string[] => (names.length > 0 ? [`${what}: ${some(names)}.`] : []);

/** The annotation names a time, so that it does not cover a later phase too. */
const isSkipped = ({ controlPlane }: World, since: number): boolean =>
  parseTime(controlPlane?.metadata.annotations?.[SKIP_WAIT_ANNOTATION]) >= parseTime(timestamp(since));

function hasFlag({ controlPlane }: World, component: 'apiServer' | 'controllerManager', flag: string): boolean {
  const flags = controlPlane?.spec.kubeadmConfigSpec?.clusterConfiguration?.[component]?.extraArgs ?? [];
  return flags.some(({ name }) => name === flag);
}

/**
 * kube-proxy and the network plug-in started on these nodes before the new machines had taken over. The next rollout would
 * end those Pods anyway, so Quorate evicts them itself, one at a time. A string is the Pod that it waits for.
 */
function restartControlPlanePods({ controlPlanePods: pods }: KeyUsers, since: number, now: number): Decision | string {
  const [old] = olderThan(since, pods);
  const busy = pods.find(
    ({ deleting, ready, createdAt }) => deleting || (!ready && createdAt > since && now < createdAt + POD_START_MS),
  );
  return old && (busy?.name ?? { step: 'evict-pod', pod: old.name, uid: old.uid });
}

function tasksForCa(world: World, users: KeyUsers, since: number, isForSwitch: boolean): string[] {
  const workers = namesIn(olderThan(since, users.workers));
  const replace = task('Replace these worker machines', workers);
  if (!isForSwitch) return replace;
  // Once cluster-info has only the CA that signs, a machine that does not pin that one can't join.
  const pin = `sha256:${trustedKeys(world, 'ca')[1]}`;
  const lacksPin = (hashes: string[] = []): boolean =>
    hashes.length > 0 && !hashes.some((hash) => hash.toLowerCase() === pin);
  const configs = users.pinningConfigs.filter(
    ({ machine = '', hashes }) => !workers.includes(machine) && lacksPin(hashes),
  );
  const own = managedControlPlane(world)?.spec.kubeadmConfigSpec?.joinConfiguration?.discovery?.bootstrapToken;
  const pinning = [
    ...configs.map(({ name }) => `KubeadmConfig ${name}`),
    ...(lacksPin(own?.caCertHashes) ? ["the ControlPlane's joinConfiguration"] : []),
  ];
  return [
    ...(replace.length > 0 ? replace : task('Restart these Pods', namesIn(olderThan(since, users.pods)))),
    ...task(`Add ${pin} to the caCertHashes of`, pinning),
  ];
}

function tasksForTokens({ secrets, key }: World, users: KeyUsers, since: number): string[] {
  const hasOldToken = (secrets.kubeconfig?.tokenIssuedAt ?? Infinity) <= since;
  return [
    ...task('Restart these Pods', namesIn(olderThan(since, users.pods))),
    ...task(
      'Delete these token Secrets, and create again those that are needed',
      namesIn(olderThan(since, users.tokenSecrets)),
    ),
    ...task("Put a new token into the management cluster's Secret", hasOldToken ? [`${key.name}-kubeconfig`] : []),
  ];
}

/**
 * While the new CA starts to sign, the leading kube-controller-manager may still give a new machine's kubelet a certificate
 * from the old one. That lasts through the final rollout only if the kubelet talks to its own machine's API server.
 */
export function requireLocalKubelets(world: World, rotation: Rotation): Wait | undefined {
  const { spec } = managedControlPlane(world) ?? {};
  if (rotation.key !== 'ca' || rotation.move !== 'begin' || !spec || world.machines.controlPlane.length === 0)
    return undefined;
  const gate = 'ControlPlaneKubeletLocalMode';
  const isOn =
    effectiveKubeadmSpec(spec).clusterConfiguration?.featureGates?.[gate] ?? !isOlder(spec.version, '1.31.0');
  const needs = `needs Kubernetes 1.31 or later, and kubeadm's feature gate ${gate} must not be turned off.`;
  return isOn ? undefined : wait('RotationBlocked', `${titleOf(rotation)} ${needs}`);
}

/** A restore brings a dropped CA back there, so this is not tied to a phase. */
export function removeDroppedCas({ world }: ControlPlanePool): Decision {
  const { workload, machines } = world;
  if (!workload.reachable || unknownApiServers(world).length > 0) return undefined;
  const flags = { ca: 'client-ca-file', proxy: 'requestheader-client-ca-file' };
  const key = (['ca', 'proxy'] as const).find(
    (each) =>
      workload.aggregationCas?.[each].some((held) => retiredKeys(world, each).includes(held)) &&
      // An API server that trusts it would put it back.
      !hasFlag(world, 'apiServer', flags[each]) &&
      !machines.controlPlane.some((machine) => hasOtherTrust(world, machine, each)),
  );
  return key && { step: 'remove-dropped-ca', key };
}
