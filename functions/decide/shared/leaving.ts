import { SECRET_PURPOSES } from '../../../lib/api/names.ts';
import { isDeleting } from '../../../lib/kube/objects.ts';
import { isArriving } from '../../observe/arrival.ts';
import { listOf, wait, type Verdict } from '../decision.ts';
import { inFlight } from './pending.ts';
import type { Case } from './roster.ts';

/** Cluster API takes every Machine along with its Cluster, so there is no leaving one that is being deleted. */
export function isLeaving({ world, scope, owner }: Case): boolean {
  if (world.cluster && isDeleting(world.cluster)) return false;
  if (owner.spec.deletionPolicy === 'Orphan') return true;
  const machines = world.machines[scope];
  if (machines.some(({ ours }) => ours)) return false;
  // Members that were built by hand go on running, and their clients still need the Secrets.
  if (scope === 'etcd' && world.record.etcd.inherited?.length) return true;
  // `kubectl delete --cascade=orphan` asks for the same. After a move, orphans may only be waiting for their owner.
  return !isArriving(owner) && machines.some(({ orphaned }) => orphaned);
}

/** Frees the machines and Secrets of all that would tie them to Quorate, and leaves them running. */
export function leave(subject: Case): Verdict {
  const { world, scope, owner } = subject;
  const tied = world.machines[scope].filter((machine) => machine.ours || (machine.orphaned && machine.hooked));
  const going = tied.filter((machine) => machine.deleting && machine.hooked);
  const next = tied.find((machine) => !machine.paused && !going.includes(machine));
  const purpose = SECRET_PURPOSES.find((each) => world.secrets[each]?.owners.includes(owner.metadata.uid ?? ''));
  const flight = inFlight(subject);
  if (flight) return flight;
  if (next) return { step: 'orphan-machine', machine: next.name };
  if (purpose) return { step: 'orphan-secret', purpose };
  if (tied.length === 0) return { step: 'finish-teardown' };
  if (going.length === 0) return wait('MachinePaused', `${listOf(tied)} can't be let go while paused.`);
  const remedy = "Remove their members with etcdctl, then Quorate's pre-terminate hook.";
  return wait('Deleting', `${listOf(going)} are being deleted, and may still vote. ${remedy}`);
}
