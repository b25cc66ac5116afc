import { recordName } from '../../lib/api/names.ts';
import { findCondition, isDeleting, type KubeObject } from '../../lib/kube/objects.ts';
import { isAbout } from '../../lib/kube/reads.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { AREAS, SCOPES, type Area, type Decisions } from '../decide.ts';
import { progressTypeOf } from '../model/conditions.ts';
import { isStep, type Wait, type WaitReason } from '../model/decision.ts';
import { requestsOf } from '../model/rotation.ts';
import type { Step, StepName } from '../model/step.ts';
import { isWaitForTurn } from '../model/turn.ts';
import { managedControlPlane, ownerOf, type World } from '../model/world.ts';
import { definitionOf } from '../steps.ts';
import { EVERYTHING, type Dependencies, type Recalled } from './cached-reads.ts';
import { topicsOfStatus } from './status-topics.ts';
import { topicOf, type Topic } from './topics.ts';

/**
 * Which cached answers have to be confirmed before a write. By default that is all of them.
 *
 * To miss a change is the same as if the change had been made a little later, unless another worker has acted on it. A worker
 * that has done so has changed the record, a Machine or status, and every write depends on those. So in ordinary work,
 * a write needs beyond them only what it uses, what causes it, and the Cluster for its pause.
 */

const NEW_MACHINE: Topic[] = ['keys', 'templates', 'restores', 'policies'];
// A restore that can begin comes before any change to members and machines.
const MEMBERSHIP: Topic[] = ['restores'];

const TOPICS_OF_STEPS: Partial<Record<StepName, Topic[]>> = {
  adopt: [],
  'record-facts': ['keys', 'kubeadm-config'],
  'stamp-cluster-id': [],
  'note-working-spec': [],
  'issue-secret': ['keys', 'kubeconfig', 'restores'],
  'own-template': ['templates'],
  'sync-machine': [],
  'create-etcd-machine': NEW_MACHINE,
  'create-control-plane-machine': [...NEW_MACHINE, 'kubeadm-config', 'cluster-info', 'bindings'],
  'add-learner': MEMBERSHIP,
  'promote-learner': MEMBERSHIP,
  'move-leader': MEMBERSHIP,
  'remove-member': MEMBERSHIP,
  'release-machine': [],
  'sync-kubeadm-config': ['kubeadm-config'],
  'grant-role': ['bindings'],
  'update-addon': ['addons'],
};

function topicsOfStep(world: World, area: Area, step: Step): Topic[] | undefined {
  if (step.step !== 'delete-machine') return TOPICS_OF_STEPS[step.step];
  // A surplus machine needs no replacement. Any other does, so its deletion depends on every answer.
  const active = world.machines.controlPlane.filter(({ deleting }) => !deleting);
  const isSurplus = area === 'controlPlane' && active.length > (world.controlPlane?.spec.replicas ?? Infinity);
  return isSurplus && !step.repair ? MEMBERSHIP : undefined;
}

/** A claimed step begins with a compare-and-swap on the record, which confirms that. */
export function dependenciesOfStep(world: World, decisions: Decisions, step: Step): Dependencies {
  const isNeeded = dependenciesOfSteps(world, decisions);
  const isRecord = ({ read }: Recalled): boolean =>
    read.workload === undefined && isAbout(read, CONFIG_MAPS.kind, recordName(world.key.name));
  return definitionOf(step).claimed ? (recalled) => isNeeded(recalled) && !isRecord(recalled) : isNeeded;
}

/** The steps that are due in all areas, because status tells of them all. */
function dependenciesOfSteps(world: World, decisions: Decisions): Dependencies {
  const topics = AREAS.flatMap((area) => {
    const decision = decisions[area];
    return isStep(decision) ? topicsOfStep(world, area, decision) : [];
  });
  return dependingOn(world, decisions, ['cluster', ...topics]);
}

/** The record's timers and the Machines' conditions. A pause stops both. */
export function dependenciesOfHealth(world: World, decisions: Decisions): Dependencies {
  return dependingOn(world, decisions, ['cluster']);
}

/** A write of status. `written` is the whole object, if the write replaces it. */
export function dependenciesOfStatus(world: World, decisions: Decisions, written?: KubeObject): Dependencies {
  const stored = [world.controlPlane, world.etcdCluster].find((each) => each?.metadata.uid === written?.metadata.uid);
  const own = stored && written ? dependingOn(world, decisions, topicsOfStatus(stored, written)) : EVERYTHING;
  if (!AREAS.some((area) => isStep(decisions[area]))) return own;
  const ofSteps = dependenciesOfSteps(world, decisions);
  return (recalled) => own(recalled) || ofSteps(recalled);
}

/** If one of the `topics` is `undefined`, the write depends on everything. */
function dependingOn(world: World, decisions: Decisions, topics: (Topic | undefined)[]): Dependencies {
  if (topics.includes(undefined) || !isOrdinaryWork(world, decisions)) return EVERYTHING;
  // The record is about to get the expiry of a machine's CAs from the Secrets, and that is never corrected.
  const recordsCaExpiry = SCOPES.some((scope) =>
    world.machines[scope].some(({ name }) => world.record[scope].timers[name]?.caExpiresAt === undefined),
  );
  // Here, `undefined` picks the answers that have no topic.
  const wanted = [undefined, ...topics, ...(recordsCaExpiry ? ['keys'] : [])];
  return (recalled) => wanted.includes(topicOf(world, recalled));
}

const ORDINARY_WAITS: WaitReason[] = [
  'WaitingForInfrastructure',
  'MachineBooting',
  'MachineJoining',
  'MachineNotReady',
  'MachineDeleting',
  'Soaking',
  'WaitingForEtcd',
  'WaitingForControlPlane',
  'WaitingForAcknowledgement',
];
// etcd puts these steps off for some seconds after a member has connected, and status then names them.
const REFUSED_STEPS = ['AddLearner', 'PromoteLearner', 'RemoveMember'];
const ORDINARY_REASONS = new Set(['Settled', 'Reconciling', ...REFUSED_STEPS, ...ORDINARY_WAITS]);

/** Quorate is creating, scaling or upgrading its own machines, and neither this decision nor status tells of a problem. */
function isOrdinaryWork(world: World, decisions: Decisions): boolean {
  const { cluster, controlPlane, etcd, record, workload } = world;
  const owners = SCOPES.flatMap((scope) => ownerOf(world, scope) ?? []);
  const shown = owners.flatMap((owner) => findCondition(owner, progressTypeOf(owner))?.reason ?? []);
  const reasons = [...shown, ...waitsIn(decisions).map(({ wait }) => wait)];
  // If etcd and the API answer, the cached credentials are good enough to judge health by.
  const isInContact =
    (etcd.hasQuorum || record[etcd.scope].clusterId === undefined) &&
    (workload.reachable || !record.controlPlane.initialized);
  // With a rotation, the Secrets decide which machines are outdated. One that was taken back is no longer in the spec.
  const rotates =
    Object.values(requestsOf(world, etcd.mode === 'stacked')).some(Boolean) ||
    [managedControlPlane(world), world.etcdCluster].some((owner) => owner?.status?.rotations?.length);
  // With an earlier spec in the place of the present one, the templates decide that.
  const usesEarlierSpec = world.stored !== undefined;
  return (
    cluster !== undefined &&
    controlPlane === managedControlPlane(world) &&
    ![cluster, ...owners].some(isDeleting) &&
    isInContact &&
    !rotates &&
    !usesEarlierSpec &&
    !record.etcd.restore &&
    reasons.every((reason) => ORDINARY_REASONS.has(reason))
  );
}

/** The waits that a change to one of the workload cluster's cached objects can end. */
const WAITS_FOR_WORKLOAD: WaitReason[] = [
  'KubeadmConfigUnusable',
  'CoreDNSUpdateBlocked',
  'EtcdAuthorityNotFound',
  'WaitingForWorkload',
];

/**
 * A wait writes nothing, but it would go on for minutes if it rested on an old answer that the watcher does not see. So it
 * depends on those, apart from the ones whose change would not end it.
 */
export function dependenciesOfWaits(world: World, decisions: Decisions): Dependencies {
  const waits = waitsIn(decisions);
  return (recalled) => {
    if (waits.length === 0 || recalled.isWatched) return false;
    const [topic, isMissing] = [topicOf(world, recalled), recalled.answer.length === 0];
    if (topic === 'policies') return !isMissing;
    // A whole fleet may wait for its turn for days.
    if (topic === 'templates' || waits.every(isWaitForTurn)) return false;
    // The first machine uploads kubeadm-config while it joins.
    if (recalled.read.workload === undefined || (topic === 'kubeadm-config' && isMissing)) return true;
    return waits.some(({ wait }) => WAITS_FOR_WORKLOAD.includes(wait));
  };
}

const waitsIn = (decisions: Decisions): Wait[] =>
  SCOPES.map((scope) => decisions[scope]).flatMap((each) => (each && !isStep(each) ? each : []));
