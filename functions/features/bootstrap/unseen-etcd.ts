import { timestamp } from '../../../lib/kube/objects.ts';
import type { ControlPlanePool } from '../../model/api-server-pool.ts';
import { namesOf, pollAfter, wait, type Decision, type Wait } from '../../model/decision.ts';
import type { EtcdPool } from '../../model/etcd-pool.ts';
import { isOfOldEtcd, isReachedThroughApi, knownClusterId } from '../../model/etcd.ts';
import { canForwardTo, listOf, nextListNumber } from '../../model/member-list.ts';
import { pauseOf, repairPolicyOf, type MachineState } from '../../model/pool.ts';
import { firstAllowed } from '../../model/rule-list.ts';
import { obstacleToStableEndpoints } from '../../model/stable-endpoints.ts';
import {
  firstEtcdMachine,
  hasServedNewCluster,
  isEtcdUnseen,
  isFirstMemberGivenUp,
  isFirstMemberUsable,
  possibleUrlsOf,
  startsThroughApi,
} from '../../model/unseen-etcd.ts';
import { signFirstCertificate } from '../certificates/signing.ts';
import { destroyAll, describeProblem } from '../machines/rules.ts';
import { replaceIfFailed } from './rules.ts';

/**
 * A new or restored etcd that Quorate can't reach gets its first API server at once, on the first member's boot
 * certificate. Quorate then reaches the member through that API server, signs its certificate, and goes on as usual.
 */

// A member starts within seconds of its machine's boot, so by then a route to it would have shown.
const SILENCE_MS = 30_000;

/** Whether a new or restored etcd should answer by now, and neither it nor the API does. The record notes since when. */
export function isNewEtcdSilent({ world, machines }: EtcdPool): boolean {
  const { restore } = world.record.etcd;
  const isNewEtcd = restore ? restore.phase === 'building' : knownClusterId(world) === undefined;
  const isRunning = ({ addresses, bootFailed, deleting }: MachineState): boolean =>
    addresses.length > 0 && !bootFailed && !deleting;
  return isNewEtcd && isEtcdUnseen(world) && !startsThroughApi(world) && machines.some(isRunning);
}

/** Lets an API server start on an etcd that has stayed silent. In a restore, that is the switch to the new etcd. */
export function turnToApi(pool: EtcdPool): Decision {
  const { world, machines, now } = pool;
  const { silentSince, restore, lastRepair } = world.record.etcd;
  const first = machines.find(({ name }) => name === firstEtcdMachine(world)?.name);
  if (silentSince === undefined || !world.controlPlane) return undefined;
  const isUnreached = knownClusterId(world) === undefined;
  const voters = first ? possibleUrlsOf(world, first).filter(canForwardTo) : [];
  if (isUnreached && (!first || first.deleting || first.outdated || first.remediationRequested || voters.length === 0))
    return undefined;
  // The old etcd was reached directly, so the fault is more likely the machine's. Another gets a try before the switch.
  const hasHadRoute = restore && !isReachedThroughApi(world);
  if (isUnreached && hasHadRoute && !lastRepair && repairPolicyOf(pool).enabled) return undefined;

  const dueAt = silentSince + patienceMs(pool, silentSince);
  if (now < dueAt) return hasOldApiServers(pool) ? awaitOldApi(pool, dueAt) : undefined;
  const obstacle = obstacleToApiServer(pool);
  if (obstacle) return obstacle;
  // Its boot certificate might expire before an API server has booted.
  if (isUnreached && first?.dead) return undefined;
  if (restore) return { step: 'advance-restore', to: 'switching', isUnseen: true };
  return { step: 'write-member-list', list: { number: nextListNumber(world), ...listOf(world, voters) } };
}

const hasOldApiServers = ({ world }: EtcdPool): boolean =>
  world.machines.controlPlane.some((machine) => isOfOldEtcd(world, machine) && !machine.deleting);

/** How long etcd may be silent before Quorate stops waiting for another way to it. */
function patienceMs(pool: EtcdPool, silentSince: number): number {
  const { world, machines } = pool;
  const bootMs = 1000 * repairPolicyOf(pool).bootTimeoutSeconds;
  const briefMs = Math.min(SILENCE_MS, bootMs / 4);
  // The old API servers may come back, and the restore then goes on through them.
  if (hasOldApiServers(pool) && world.controlPlane) {
    const { unhealthyAfterSeconds } = repairPolicyOf({ ...pool, owner: world.controlPlane });
    return Math.min(1000 * unhealthyAfterSeconds, bootMs / 2);
  }
  // A refusal may be a firewall's, but more often the member has not started yet. And a restore knows the old etcd's way.
  const isSilent = Object.values(world.etcd.failures ?? {}).every((failure) => failure === 'silent');
  if (isReachedThroughApi(world) || (isSilent && !world.record.etcd.restore)) return briefMs;
  return Math.max(briefMs, Math.min(...machines.map(({ since }) => since)) + bootMs / 2 - silentSince);
}

function awaitOldApi({ world, now }: EtcdPool, dueAt: number): Wait {
  const what = 'Quorate reaches neither the new etcd nor the API, through which it would.';
  const next = `Unless one of them answers by ${timestamp(dueAt)}, the restore goes on by replacing the API servers`;
  const message = `${what} ${next}. To go on sooner, delete ${namesOf(world.machines.controlPlane)}.`;
  return wait('Restoring', message, Math.min(2000, dueAt - now));
}

/** The boot certificate would run out while the control plane waits for a person. */
function obstacleToApiServer(pool: EtcdPool): Wait | undefined {
  const { world } = pool;
  const { controlPlane: owner, templates, cluster, key } = world;
  const cause =
    (owner && pauseOf({ ...pool, scope: 'controlPlane', owner }) && `The ${owner.kind} is paused.`) ??
    templates.controlPlane?.problem?.message ??
    (cluster?.spec?.controlPlaneEndpoint?.host ? undefined : `Cluster ${key.name} has no spec.controlPlaneEndpoint.`);
  const message = `Quorate can't reach etcd directly, and no API server can be started to reach it through. ${cause}`;
  return obstacleToStableEndpoints(world) ?? (cause ? wait('WaitingForControlPlane', message, 2000) : undefined);
}

/**
 * API servers may be using the first member out of Quorate's sight, so silence is no reason to replace it. That takes its
 * provider's report of a failure, or a person. And its Machine is let go only once those API servers are gone.
 */
export function superviseUnreachedMember(pool: EtcdPool): Decision {
  const { world, machines } = pool;
  if (!startsThroughApi(world)) return undefined;
  if (isFirstMemberGivenUp(world)) return startAfresh(pool);
  const first = machines.find(({ name }) => name === firstEtcdMachine(world)?.name);
  if (!first) {
    const message = `The Machine of etcd's only member is gone, and the API has served from it. ${RECREATE}`;
    return wait('NoQuorum', message);
  }
  const isInUse = hasServedNewCluster(world) || (world.workload.reachable && !hasOldApiServers(pool));
  const mayReplace = !isInUse && (first.remediationRequested || first.bootFailed);
  return firstAllowed(pool, [
    () => signFirstCertificate(pool, first),
    () => (mayReplace ? replaceIfFailed(pool, first) : undefined),
    () => reportUnreachedMember(pool, first),
  ]);
}

const RECREATE = 'Delete the Cluster, and create it anew.';

function reportUnreachedMember({ world, now }: EtcdPool, first: MachineState): Wait {
  const { name, since, dead, bootFailed, bootProblem, member } = first;
  const startAgain = hasServedNewCluster(world) ? RECREATE : `Delete the Machine ${name} to start again.`;
  if (bootFailed) return wait('MachineBootFailed', `${name} failed to boot: ${bootProblem}. ${startAgain}`, 2000);
  const stays = `It stays, because an API server may have written to it. ${startAgain}`;
  if (!isFirstMemberUsable(world, now)) return wait('MachineUnhealthy', `${describeProblem(first)}. ${stays}`, 5000);
  const poll = Math.min(2000, pollAfter(since, now));
  if (member) return wait('MachineJoining', `${describeProblem(first)}.`, poll);
  const what = world.workload.reachable
    ? `The API serves, but Quorate can't reach ${name} through it: ${world.etcd.problem}.`
    : `Quorate can't reach ${name} directly, and will do so through the first API server once that serves.`;
  const advice = dead ? ` If \`journalctl -u etcd\` on the machine shows that etcd has failed: ${startAgain}` : '';
  return wait(world.workload.reachable ? 'EtcdUnreachable' : 'WaitingForControlPlane', `${what}${advice}`, poll);
}

function startAfresh(pool: EtcdPool): Decision {
  const { world, machines } = pool;
  const { restore } = world.record.etcd;
  const servers = world.machines.controlPlane.filter((machine) => !isOfOldEtcd(world, machine));
  if (servers.length > 0 || world.record.controlPlane.pending)
    return wait('WaitingForControlPlane', 'etcd starts again once no API server can use its first member.', 2000);
  const held = machines.find(({ deleting, hasHook }) => deleting && hasHook);
  if (held) return firstAllowed(pool, [() => ({ step: 'release-machine', machine: held.name })]);
  if (machines.some(({ deleting }) => deleting))
    return wait('MachineDeleting', `${namesOf(machines)} is being deleted.`);
  // Nothing uses the new etcd, so the restore can be cancelled again.
  return restore && { step: 'advance-restore', to: 'building', source: restore.source };
}

/** Their forwarders know only the member that is given up, and kubeadm would have to run again on the next. */
export function destroyApiServersOfLostMember({ world, machines }: ControlPlanePool): Decision {
  if (!isFirstMemberGivenUp(world)) return undefined;
  const servers = machines.filter((machine) => !isOfOldEtcd(world, machine));
  return destroyAll(servers) ?? wait('WaitingForEtcd', "etcd's first member is being replaced.", 2000);
}
