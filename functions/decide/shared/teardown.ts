import { FINALIZER } from '../../../lib/api/names.ts';
import { findCondition, isDeleting } from '../../../lib/kube/objects.ts';
import { isArriving } from '../../observe/arrival.ts';
import type { MachineFacts, World } from '../../observe/world.ts';
import { listOf, wait, type Verdict, type Wait } from '../decision.ts';
import { isLeaving, leave } from './leaving.ts';
import { inFlight } from './pending.ts';
import type { Case } from './roster.ts';

/** Deletion goes workers, control plane, etcd. `blocker` is what has to go before this object's machines may. */
export function tearDown(subject: Case, blocker: Wait | undefined): Verdict {
  const { world, owner } = subject;
  if (isDeleting(owner)) return finalize(subject, blocker);
  if (!world.cluster || !isDeleting(world.cluster)) return undefined;
  if (!waitsOnlyForEtcd(world)) return blocker ?? wait('Deleting', `Cluster ${world.key.name} is being deleted.`);
  return blocker ?? { step: 'start-teardown' };
}

export function usedByWorkers({ world: { workers } }: Case): Wait | undefined {
  if (workers.length === 0) return undefined;
  const some = workers.toSorted().slice(0, 5).join(', ');
  return wait('WaitingForWorkers', `Workers go first: ${some}${workers.length > 5 ? ' and more' : ''}.`);
}

/** Cluster API counts etcd Machines as workers, and so would wait for them for ever. */
function waitsOnlyForEtcd({ cluster, workers, machines }: World): boolean {
  const waiting = findCondition(cluster, 'Deleting')?.reason === 'WaitingForWorkersDeletion';
  return waiting && workers.length === 0 && machines.etcd.length > 0;
}

function finalize(subject: Case, blocker: Wait | undefined): Verdict {
  const { finalizers = [] } = subject.owner.metadata;
  if (!finalizers.includes(FINALIZER)) return wait('Deleting', 'Only finalizers of others are left.');
  if (finalizers.includes('orphan')) return wait('Deleting', 'Its Machines are being orphaned.');
  if (isLeaving(subject)) return leave(subject);
  const { world, scope, owner } = subject;
  // A restore may not have given them their owner back yet. Otherwise, an orphan is one because a person wants it kept.
  const takesOrphans = isArriving(owner) || (world.cluster !== undefined && isDeleting(world.cluster));
  const machines = world.machines[scope].filter((machine) => machine.ours || (machine.orphaned && takesOrphans));
  if (machines.length === 0) return inFlight(subject) ?? { step: 'finish-teardown' };
  if (blocker) return blocker;
  return destroy(machines) ?? wait('Deleting', `Waiting for ${listOf(machines)} to go.`);
}

/** All at once, with no drain and no member removed: their etcd is no longer wanted. */
export function destroy(machines: readonly MachineFacts[]): Verdict {
  const standing = machines.filter((machine) => !machine.paused && (!machine.deleting || machine.hooked));
  return standing.length > 0 ? { step: 'destroy-machines', machines: standing.map(({ name }) => name) } : undefined;
}
