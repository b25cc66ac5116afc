import { secretName } from '../../lib/api/names.ts';
import { listOf } from '../decide/decision.ts';
import { paused } from '../decide/shared/preliminaries.ts';
import type { Roster } from '../decide/shared/roster.ts';
import { dueForRenewal } from '../decide/shared/working-spec.ts';

/** A renewal that is due and held up is said at once, months before the certificate ends. */
export function heldRenewal(roster: Roster): string | undefined {
  const { world, scope, now } = roster;
  const machines = dueForRenewal(roster).filter(({ deleting }) => !deleting);
  const purpose = scope === 'etcd' ? 'apiserver-etcd-client' : 'kubeconfig';
  const { ours, renewAt = Infinity } = world.secrets[purpose] ?? {};
  const pause = paused(roster);
  if (machines.length === 0) {
    const name = secretName(world.key.name, purpose);
    return pause && ours && renewAt <= now
      ? `The Secret ${name} is due for renewal, which a pause stops. ${pause.message}`
      : undefined;
  }
  const cause = pause ? `a pause stops that. ${pause.message}` : otherHold(roster);
  return cause && `The certificates of ${listOf(machines)} are due for renewal, and ${cause}`;
}

function otherHold(roster: Roster): string | undefined {
  const { world, scope, frozen } = roster;
  const { controlPlane } = world;
  if (dueForRenewal(roster).some((host) => host.paused)) return 'a paused Machine is not replaced.';
  if (scope === 'etcd' && controlPlane && paused({ ...roster, scope: 'controlPlane', owner: controlPlane }))
    return `that needs new API servers, but the ${controlPlane.kind} is paused.`;
  const mixed =
    "the rollout is on hold with no one spec that all machines have. In the last tenth of the certificates' life it goes on by itself.";
  return frozen && mixed;
}
