import { parseTime } from '../../lib/kube/objects.ts';
import { isDueForRenewal, oldCaExpiry, renewalTime } from './certificates.ts';
import { clientReplacementTime } from './client-certificate.ts';
import type { Member } from './etcd.ts';
import { metadataPatch } from './machine-metadata.ts';
import { hasMoved } from './members.ts';
import type { PoolContext } from './pool.ts';
import { predatesRotationPhase } from './trust.ts';
import { isCreatedFrom } from './working-spec.ts';
import type { MachineFacts, MachineOwner } from './world.ts';

/** Why a machine differs from one that would be created now, and what is done about that. */

interface Response {
  remedy: 'replace' | 'update';
  /**
   * `routine` waits while a rollout is stopped.
   * `deadline` goes on then, with the spec that the machines have, because a certificate would otherwise expire.
   * `immediate` is the only one that does not wait for the end of a restore.
   */
  urgency: 'routine' | 'deadline' | 'immediate';
  text: string;
}

const RESPONSES = {
  metadata: {
    remedy: 'update',
    urgency: 'routine',
    text: "its labels, annotations, taints, readiness gates or deletion timeouts differ from the template's",
  },
  spec: {
    remedy: 'replace',
    urgency: 'routine',
    text: 'it was created from another version, template or configuration',
  },
  endpoints: {
    remedy: 'replace',
    urgency: 'routine',
    text: 'it matches the spec, except that its API server has other etcd endpoints',
  },
  restart: { remedy: 'replace', urgency: 'routine', text: 'it is older than spec.rollout.after' },
  certificate: { remedy: 'replace', urgency: 'deadline', text: 'one of its certificates is due for renewal' },
  missedRenewal: { remedy: 'replace', urgency: 'deadline', text: 'its certificate could not be renewed in place' },
  trust: {
    remedy: 'replace',
    urgency: 'deadline',
    text: "its copy of a CA's certificate is due for renewal, and that CA has been signed again",
  },
  rotation: {
    remedy: 'replace',
    urgency: 'routine',
    text: 'it has the keys of an earlier phase of a rotation',
  },
  address: {
    remedy: 'replace',
    urgency: 'immediate',
    text: "its address is no longer the one in its etcd member's peer URL",
  },
  lateBootstrap: {
    remedy: 'replace',
    urgency: 'immediate',
    text: 'it was to start etcd, but a stalled worker created it only after another machine had done so',
  },
} satisfies Record<string, Response>;

export type Drift = keyof typeof RESPONSES;

/** With `onlyImmediate`, drift that can wait does not count. */
export function needsReplacement(drift: Drift[], onlyImmediate = false): boolean {
  return drift.some((reason) => {
    const { remedy, urgency } = RESPONSES[reason];
    return remedy === 'replace' && (urgency === 'immediate' || !onlyImmediate);
  });
}

/** Says in words why a machine is replaced. */
export const describeDrift = (drift: Drift[]): string =>
  drift.flatMap((reason) => (RESPONSES[reason].remedy === 'replace' ? RESPONSES[reason].text : [])).join(', and ');

export const needsUpdate = (drift: Drift[]): boolean => drift.some((reason) => RESPONSES[reason].remedy === 'update');
export const hasDeadline = (drift: Drift[]): boolean =>
  drift.some((reason) => RESPONSES[reason].urgency === 'deadline');

export const isImmediate = (drift: Drift[]): boolean => needsReplacement(drift, true);

/** `revision` is the hash of the owner's spec. */
export function driftOf(
  context: PoolContext<MachineOwner>,
  revision: string,
  machine: MachineFacts,
  { member, addresses, expiresAt }: { member?: Member; addresses: string[]; expiresAt?: number },
): Drift[] {
  const { world, scope, owner } = context;
  const drift: Drift[] = [];
  if (metadataPatch(owner, machine)) drift.push('metadata');
  if (machine.revision !== revision) drift.push(isCreatedFrom(owner, machine) ? 'endpoints' : 'spec');
  if (predatesRestart(context, machine)) drift.push('restart');
  if (context.now >= Math.min(renewalTime(context, machine, expiresAt), clientReplacementTime(context, machine)))
    drift.push('certificate');
  if (isDueForRenewal(context, machine, oldCaExpiry(world, scope, machine.name))) drift.push('trust');
  if (predatesRotationPhase(world, scope, machine)) drift.push('rotation');
  if (hasMoved(member, addresses)) drift.push('address');
  const first = world.record.etcd.founder ?? machine.name;
  if (scope === 'etcd' && machine.isFirst && !member && first !== machine.name) drift.push('lateBootstrap');
  return drift;
}

/** `spec.rollout.after`, once that time has passed. */
export function dueRestart({ owner, now }: PoolContext): string | undefined {
  const after = owner.spec.rollout?.after;
  return after !== undefined && parseTime(after) <= now ? after : undefined;
}

function predatesRestart(context: PoolContext, machine: MachineFacts): boolean {
  const due = dueRestart(context);
  // Creation times are whole seconds from another clock. So a machine that was created for this restart says so.
  return due !== undefined && machine.createdAt <= parseTime(due) && machine.rolloutAfter !== due;
}
