import { machineNumber } from '../../../lib/api/machine-names.ts';
import { pollAfter, wait, type Verdict, type Wait } from '../decision.ts';
import { isHealthy, isNew, policyOf, type Host, type Roster } from './roster.ts';

const MAX_DOUBLINGS = 6;

export const needsRepair = (host: Host): boolean => !host.deleting && (host.dead || host.condemned);

export function describeTrouble(host: Host, name = host.name): string {
  if (isHealthy(host)) return `${name} is marked for remediation`;
  const what = isNew(host) ? 'has not come up' : 'is unhealthy';
  return host.trouble === undefined ? `${name} ${what}` : `${name} ${what} (${host.trouble})`;
}

/** Deletes a machine that needs repair, if the policy allows that now. Filling the gap is an ordinary scale-up. */
export function repair(roster: Roster, host: Host): Verdict {
  const { name: machine, uid } = host;
  const because = describeTrouble(host, 'it');
  // It was going to be replaced anyway.
  if (host.outdated && host.dead) return { step: 'delete-machine', machine, uid, because };
  const retries = retriesAfter(roster, host);
  return repairHeldBack(roster, host) ?? { step: 'delete-machine', machine, uid, because, repair: { retries } };
}

export function repairHeldBack(roster: Roster, host: Host): Wait | undefined {
  const { enabled, maxRetry, retryPeriodSeconds } = policyOf(roster);
  const trouble = describeTrouble(host);
  if (!enabled) return wait('RepairDisabled', `${trouble}, and spec.remediation.enabled is false.`);
  const retries = retriesAfter(roster, host);
  if (retries === 0) return undefined;
  if (retries > maxRetry) {
    return wait(
      'RepairGaveUp',
      `${trouble}, after ${maxRetry} retries. Delete it, or raise spec.remediation.maxRetry.`,
    );
  }
  const due = failedAt(host) + 1000 * retryPeriodSeconds * 2 ** Math.min(retries - 1, MAX_DOUBLINGS);
  if (due <= roster.now) return undefined;
  return wait('RepairBackingOff', `${trouble}. Retry ${retries} is at ${instant(due)}.`, due - roster.now);
}

/** 0, unless `host` is itself a replacement that did not last. */
function retriesAfter(roster: Roster, host: Host): number {
  const last = roster.world.record[roster.scope].lastRepair;
  if (!last || machineNumber(host.name) < last.nextMachine) return 0;
  const failed = host.dead ? host.since : roster.now;
  const lasted = !isNew(host) && failed - last.at >= 1000 * policyOf(roster).minHealthyPeriodSeconds;
  return lasted ? 0 : last.retries + 1;
}

function failedAt(host: Host): number {
  return host.dead && host.deadline !== undefined ? host.deadline : Math.max(host.createdAt, host.since);
}

/** What there is to say about a machine that is neither healthy nor gone. */
export function watchOver({ world, now }: Roster, host: Host): Wait | undefined {
  const { name, deadline, trouble } = host;
  const untilDead = deadline !== undefined && deadline > now ? deadline - now : undefined;
  const poll = Math.min(pollAfter(host.since, now), untilDead ?? Infinity);
  if (host.deleting) return wait('MachineDeleting', `${name} is being deleted.`, untilDead);
  if (isHealthy(host)) return undefined;
  if (host.state === 'unknown' && host.member?.seenByPeers) {
    const remedy = 'It is not replaced. Mend the network, or delete its Machine.';
    const what = `Quorate can't reach the etcd member of ${name} (${trouble}), but its peers can.`;
    return wait('MemberUnreachable', `${what} ${remedy}`, poll);
  }
  if (!isNew(host)) {
    const fate = deadline === undefined ? '' : ` It counts as dead from ${instant(deadline)}.`;
    return wait('MachineUnhealthy', `${describeTrouble(host)}.${fate}`, poll);
  }
  // Cluster API tells when a machine has booted. What comes after that has to be asked for.
  if (host.providerId === undefined) {
    return wait('MachineBooting', `${name} has not booted yet${trouble ? `: ${trouble}` : '.'}`, untilDead);
  }
  const hint = host.member?.learner && world.record.etcd.inherited?.length ? PEER_HINT : '';
  return wait('MachineJoining', `${name} has not joined yet${trouble ? `: ${trouble}` : '.'}${hint}`, poll);
}

// An adopted etcd's settings for its peers can't be read through its client port.
const PEER_HINT =
  ' (The adopted members must trust the CA in spec.adopt for their peers too, and allow the common name etcd-peer.)';

const instant = (time: number): string => new Date(time).toISOString().replace(/\.\d+/, '');
