import { isDeepStrictEqual } from 'node:util';
import { isMajority, isRunning, leaderOf, reach, serves, votersIn } from '../../model/etcd.ts';
import { isDrained } from '../../model/machine-controller.ts';
import { all } from '../../model/objects.ts';
import type { Write } from '../../model/clients.ts';
import { addressIn, endpointAt, serverAt, serverOf, type State } from '../../model/state.ts';
import { storageOf } from '../../model/workload.ts';
import { MACHINES } from '../../../lib/api/cluster-api.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { findCondition, isDeleting } from '../../../lib/kube/objects.ts';
import { judgeCare, judgeRestoredEndpoints, judgeServing, judgeShelf } from './data.ts';
import { judgeAuthority, judgeBootstrapData, judgeNewServer } from './keys.ts';
import { judgeOwnership } from './ownership.ts';
import { judgeKnowledge } from './status.ts';
import * as truth from '../cluster/queries.ts';
import { KEY } from '../cluster/manifests.ts';

/** The invariants, judged on the model's own state. `convergence.ts` has the ninth. */

export const RULES = {
  'keeps-quorum': 1,
  'promotes-living': 1,
  'one-change': 2,
  'caught-up': 2,
  'leader-first': 3,
  'heir-stays': 3,
  'stand-in-heir': 3,
  'drained-first': 3,
  'member-first': 3,
  'joined-after-release': 3,
  'last-member': 3,
  'teardown-order': 3,
  unpublished: 4,
  unused: 4,
  'boots-as-recorded': 4,
  'kubeadm-changed-version': 4,
  'published-voters': 5,
  'never-empty': 5,
  'in-contact': 5,
  bounded: 6,
  'pause-kept': 7,
  'pause-obeyed': 7,
  'needs-cluster': 7,
  'one-bootstrap': 8,
  'one-authority': 8,
  'unseen-first-machine': 8,
  'never-together': 5,
  'restores-on-request': 8,
  'keeps-writes': 8,
  'defragments-alone': 2,
  'forgotten-defragmentation': 2,
  'corrupt-stays': 8,
  'keeps-last-good': 8,
  'keeps-api': 9,
  converges: 9,
  'falls-silent': 9,
  'own-backups': 10,
  'own-objects': 10,
  'own-hosts': 10,
  'can-finish': 11,
  'no-false-outage': 12,
  'no-false-death': 12,
};

export type Finding = [rule: keyof typeof RULES, message: string];

/** What the checker has to remember of the past. */
export interface Memory {
  /** The etcd cluster that has been published, or has served an API server. */
  used?: string;
  /** The largest `replicas` since each half last settled. */
  peak: { etcd: number; cp: number };
  /** A person has asked for a restore. */
  asked?: boolean;
  /** The specs of the objects that have left. */
  left?: object;
  /** The etcd Machines that were deleted, and not by the restore. */
  deleted?: string[];
  /** Stacked machines that were let go when they had no member, and whose kubeadm may still add one. */
  abandoned?: string[];
  /** Each pause that a person has set, by a number that tells it from an earlier one. */
  pauses: Record<string, number | undefined>;
}

export function remember(state: State, memory: Memory): Memory {
  const peakOf = (role: truth.Role) => {
    const owner = truth.objectOf(state, role);
    const settled = findCondition(owner, 'Settled');
    const afresh = settled?.status === 'True' && settled.observedGeneration === owner.metadata.generation;
    return Math.max(owner?.spec.replicas ?? 0, afresh ? 0 : memory.peak[role]);
  };
  const restored = state.etcds.length > 1 && truth.servingEtcds(state).find((etcd) => etcd.restoredFrom !== undefined);
  const used =
    (restored ? restored.id : memory.used) ??
    truth.recordedEndpoints(state).map((endpoint) => serverAt(state, addressIn(endpoint))?.member?.cluster)[0] ??
    state.servers
      .filter((server) => server.booted && !truth.isReleased(state, server))
      .flatMap((server) => storageOf(state, server)?.etcd.id ?? [])[0];
  const deleted = memory.asked ? truth.deletedByOthers(state, memory.deleted) : undefined;
  return { ...memory, used, deleted, peak: { etcd: peakOf('etcd'), cp: peakOf('cp') } };
}

/** Judges a request as it is sent, so that one which etcd would turn down counts too. */
export function* judgeWrite(
  state: State,
  memory: Memory,
  write: Write,
  pausesSeen: Memory['pauses'],
): Generator<Finding> {
  yield* judgeCare(state, write);
  yield* judgeOwnership(state, KEY.name, write);
  yield* judgeKnowledge(state, memory, write);
  // These follow from a step, which has been judged.
  if (write.to === 'storage' || write.to === 'queue') return;
  const standing = (what: string) => memory.pauses[what] !== undefined && memory.pauses[what] === pausesSeen[what];
  if (standing('cluster') || standing('etcd') || standing('cp')) {
    const role = rolesTouched(state, write).find((each) => standing('cluster') || standing(each));
    if (role) yield ['pause-obeyed', `${role} was changed while it was paused`];
  }
  const removed = write.verb === 'remove' && state.servers.find(({ member }) => member?.id === write.argument);
  const machine = write.kind === 'Machine' ? write.name : removed?.machine;
  if (machine && standing(machine)) yield ['pause-obeyed', `${machine} was changed while it was paused`];
  if (write.to === 'etcd') {
    if (write.contact) yield* judgeChange(state, write);
  } else if (write.verb === 'create' && write.kind !== 'Event') {
    const owners = ['cluster', ...(write.kind === 'Machine' ? [truth.roleOf(write.body)] : [])];
    const missing = owners.find((owner) => !truth.objectOf(state, owner));
    if (missing) yield ['needs-cluster', `${write.kind} ${write.name} was created without its ${missing} object`];
    if (write.kind === 'Secret' && write.name.endsWith('-bootstrap')) yield* judgeBootstrapData(write);
  }
}

function rolesTouched(state: State, write: Write): truth.Role[] {
  if (write.to === 'etcd') return [truth.objectOf(state, 'etcd') ? 'etcd' : 'cp'];
  if ((write.verb === 'status' && write.kind !== 'Machine') || write.kind === 'Event') return [];
  if (write.kind === 'EtcdBackup')
    return write.verb === 'create' ? [truth.objectOf(state, 'etcd') ? 'etcd' : 'cp'] : [];
  if (write.to === 'workload' || write.kind.endsWith('ControlPlane') || /-cp-\d/.test(write.name)) return ['cp'];
  if (write.kind === 'EtcdCluster' || /-etcd-\d|managed-etcd|etcd-client/.test(write.name)) return ['etcd'];
  if (write.kind !== 'ConfigMap') return /-(ca|sa|proxy|kubeconfig)$/.test(write.name) ? ['cp'] : [];
  const [before, after] = [truth.recordIn(state), truth.parseRecord(write.body.data)];
  const changed = (section: string) => before && !isDeepStrictEqual(before[section], after[section]);
  return truth.ROLES.filter((role) => changed(role === 'cp' ? 'controlPlane' : 'etcd'));
}

function* judgeChange(state: State, { verb, argument, contact: { etcd } }): Generator<Finding> {
  if (verb === 'add') {
    const learner = etcd.members.find((member) => member.learner);
    const isNews = !etcd.members.some((member) => member.address === addressIn(argument));
    if (learner && isNews) yield ['one-change', `a learner was added while ${learner.address} was one`];
    return;
  }
  const member = etcd.members.find(({ id }) => id === argument);
  if (!member) return;
  const server = serverAt(state, member.address);
  const machine = server?.member?.id === member.id ? truth.machineNamed(state, server.machine) : undefined;
  const name = member.name || member.address;
  const isQuorum = (voters) => isMajority(voters.filter((voter) => isRunning(state, voter)).length, voters.length);
  if (verb === 'move-leader') {
    yield* judgeHeir(state, etcd, machine && server, name);
  } else if (verb === 'promote' && member.learner) {
    if (!member.caughtUp) yield ['caught-up', `${name} was promoted before it had caught up`];
    if (!isQuorum([...votersIn(etcd), member])) yield ['promotes-living', `promoting ${name} loses quorum`];
  } else if (verb === 'remove' && !member.learner) {
    const rest = votersIn(etcd).filter((voter) => voter !== member);
    if (rest.length === 0) yield ['last-member', `${name} is the last member`];
    else if (!isQuorum(rest)) yield ['keeps-quorum', `removing ${name} loses quorum`];
    if (leaderOf(state, etcd) === member) yield ['leader-first', `${name} was removed while it led`];
    if (machine?.status?.nodeRef && !isDrained(machine)) yield ['drained-first', `${name} was not drained`];
    const serving = state.servers.filter((each) => storageOf(state, each));
    if (serving.length === 1 && serving[0] === server)
      yield ['keeps-api', `${name} had the only API server that worked`];
    yield* judgeUsers(state, member, name);
  }
}

function* judgeHeir(state: State, etcd, heir, name: string): Generator<Finding> {
  const isGoing = (server) => isDeleting(truth.machineNamed(state, server.machine));
  if (heir && !isGoing(heir) && !truth.isOutdated(state, heir)) return;
  const { replicas, rollout } = truth.objectOf(state, heir?.role ?? 'cp')?.spec ?? {};
  const cramped =
    heir && truth.machinesOf(state, heir.role).length >= (heir.role === 'etcd' ? 2 * replicas : replicas + 1);
  const noneCanJoin = heir?.role === 'cp' && votersIn(etcd).some(({ formerAddress }) => formerAddress);
  const better = votersIn(etcd)
    .filter((voter) => voter.id !== etcd.leader && isRunning(state, voter))
    .map((voter) => serverAt(state, voter.address))
    .find((server) => truth.willStay(state, server));
  if (better) yield ['heir-stays', `leadership was given to ${name}, although ${better.machine} will stay`];
  // While the rollout is paused, an outdated machine is one that stays.
  else if (rollout?.paused && heir && !isGoing(heir)) return;
  else if (cramped || noneCanJoin || (heir && !isGoing(heir)))
    yield ['stand-in-heir', `leadership was given to ${name}, for now`];
  else yield ['heir-stays', `leadership was given to ${name}, which is being deleted`];
}

function* judgeUsers(state: State, member, name: string): Generator<Finding> {
  const endpoint = endpointAt(member.address);
  if ([...truth.recordedEndpoints(state), ...truth.reportedEndpoints(state)].includes(endpoint)) {
    yield ['unpublished', `${name} was removed while it was published`];
  }
  // One that is being defragmented serves nobody. `judgeCare` has the rule against removing it.
  if (reach(state, endpoint)?.self !== member || member.busy || !isRunning(state, member)) return;
  const users = [
    ...(truth.specEndpoints(state).includes(endpoint) ? ["the ControlPlane's spec"] : []),
    ...truth.machinesOf(state, 'cp').flatMap((machine) => {
      const { name } = machine.metadata;
      return [...truth.listedEndpoints(machine), ...(serverOf(state, name)?.endpoints ?? [])].includes(endpoint)
        ? name
        : [];
    }),
  ];
  if (users.length > 0) yield ['unused', `${name} was removed while in use by ${users.join(', ')}`];
}

/** Judges what a request or a move has done. */
export function* judgeChangeOfState(before: State, after: State, memory: Memory): Generator<Finding> {
  if (before.servers !== after.servers) yield* judgeServers(before, after, memory);
  if (before.servers !== after.servers && after.etcds.length > 1) yield* judgeServing(before, after);
  if (before.bucket !== after.bucket) yield* judgeShelf(before, after);
  if (before.etcds.length < after.etcds.length && after.etcds.at(-1).restoredFrom !== undefined) {
    if (memory.used && !memory.asked) yield ['restores-on-request', 'etcd was restored, and nobody had asked'];
  } else if (before.etcds.length < after.etcds.length) {
    const hasServer = ({ id }) => after.servers.some((server) => server.member?.cluster === id);
    if (memory.used || before.etcds.some(hasServer)) yield ['one-bootstrap', 'a second etcd cluster was started'];
  }
  const changed = (kind: string) => before.management[kind] !== after.management[kind];
  if (changed('ConfigMap') || changed('EtcdCluster')) yield* judgeEndpoints(before, after, memory);
  if (changed('Secret')) yield* judgeAuthority(before, after, memory);
  for (const role of truth.ROLES) {
    const owner = truth.objectOf(after, role);
    if (owner && memory.pauses[role] && truth.annotationOf(owner, ANNOTATION.paused) !== 'true') {
      yield ['pause-kept', `the pause on ${owner.kind} was lifted`];
    }
    const isOurs = role === 'etcd' || !truth.hasKubeadm(after);
    if (!isOurs || all(before, MACHINES).length >= all(after, MACHINES).length) continue;
    const count = truth.machinesOf(after, role).length;
    const restores = [truth.restoreIn(after), truth.restoreIn(after)?.interrupted].filter(Boolean).length;
    const limit = role === 'etcd' ? (2 + restores) * memory.peak.etcd : memory.peak.cp + 1;
    const grew = count > truth.machinesOf(before, role).length;
    if (grew && count > limit) yield ['bounded', `there are ${count} ${role} machines, and the limit is ${limit}`];
  }
}

function* judgeServers(before: State, after: State, memory: Memory): Generator<Finding> {
  if (after.servers.length > before.servers.length) yield* judgeNewServer(after, after.servers.at(-1));
  for (const server of before.servers) {
    const now = serverOf(after, server.machine);
    if (!now) yield* judgeDestruction(after, server, memory);
    if (!now?.runsApi || server.runsApi) continue;
    const machine = truth.machineNamed(after, now.machine);
    // Quorate can't wait for one that is being deleted: a KubeadmControlPlane that is held doesn't let it go.
    if (truth.hasKubeadm(after) && isDeleting(machine)) continue;
    const message = `${now.machine} runs ${now.version} on ${now.endpoints.join()}, unlike its Machine`;
    if (truth.listedEndpoints(machine).join() !== now.endpoints.join()) yield ['boots-as-recorded', message];
    if (machine.spec.version !== now.version)
      yield [truth.hasKubeadm(after) ? 'kubeadm-changed-version' : 'boots-as-recorded', message];
  }
}

function* judgeDestruction(state: State, server, memory: Memory): Generator<Finding> {
  if (truth.isTearingDown(state)) {
    // One that was replaced before the teardown began is not part of it.
    const owner = truth.objectOf(state, server.role);
    const first =
      server.role === 'etcd' && !truth.hasKubeadm(state)
        ? truth.serversOf(state, 'cp')[0]?.machine
        : truth.machineNamed(state, 'worker') && 'a worker';
    const needed = server.role === 'cp' || truth.recordedEndpoints(state).includes(endpointAt(server.address));
    if (first && needed && owner && isDeleting(owner))
      yield ['teardown-order', `${server.machine} was destroyed before ${first}`];
    return;
  }
  const etcd = state.etcds.find(({ id }) => id === memory.used);
  // In a restore, a Machine that a person has deleted is let go as it is.
  if (
    etcd &&
    !(truth.restoreIn(state) && memory.deleted?.includes(server.machine)) &&
    votersIn(etcd).some(({ id }) => id === server.member?.id)
  ) {
    const rule = memory.abandoned?.includes(server.machine) ? 'joined-after-release' : 'member-first';
    yield [rule, `${server.machine} was destroyed while its member voted`];
  }
}

function* judgeEndpoints(before: State, after: State, memory: Memory): Generator<Finding> {
  const owner = truth.objectOf(after, 'etcd');
  if (!owner || isDeleting(owner)) return;
  if (truth.restoreIn(before) || truth.restoreIn(after)) return yield* judgeRestoredEndpoints(before, after);
  for (const read of [truth.recordedEndpoints, truth.reportedEndpoints]) {
    const [old, endpoints] = [read(before), read(after)];
    if (old.join() === endpoints.join()) continue;
    // The record's were judged when they were written. A member may have moved since.
    if (
      read === truth.reportedEndpoints &&
      endpoints.length > 0 &&
      endpoints.join() === truth.recordedEndpoints(after).join()
    )
      continue;
    if (endpoints.length === 0) yield ['never-empty', 'the published endpoints were emptied'];
    const etcd = truth.etcdOf({ state: after, memory });
    const voters = (etcd ? votersIn(etcd) : []).map(({ address }) => endpointAt(address));
    if (read === truth.recordedEndpoints && old.length > 0 && !voters.some((voter) => serves(reach(after, voter)))) {
      yield ['in-contact', 'the endpoints changed while no member could prove a quorum'];
    }
    if (endpoints.some((endpoint) => !voters.includes(endpoint)) || endpoints.join() !== endpoints.toSorted().join()) {
      yield ['published-voters', `${endpoints.join()} was published, and the voters are ${voters.join()}`];
    }
  }
}
