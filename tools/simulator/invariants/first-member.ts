import type { Step } from '../../../functions/model/step.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { hasAnnotation, isDeleting } from '../../../lib/kube/objects.ts';
import type { Etcd, State } from '../../model/state.ts';
import { annotationOf, machineNamed, objectOf } from '../cluster/queries.ts';
import { recordIn, restoreIn } from '../cluster/record.ts';

/**
 * On a private network an API server may serve from a first member that Quorate has not reached. A person may give that
 * etcd up by deleting its Machine, until the API of a new cluster is known to have served. Quorate itself may not.
 */

/** Adds the Machine that Quorate is deleting now, unless a person has asked for that. */
export function withDeletedByQuorate(state: State, known: string[] | undefined): string[] | undefined {
  const step = recordIn(state)?.etcd.pending?.step as Step | undefined;
  if (step?.step !== 'delete-machine' || known?.includes(step.machine)) return known;
  const machine = machineNamed(state, step.machine);
  const isOwnDoing = machine && isDeleting(machine) && !hasAnnotation(machine, ANNOTATION.remediateMachine);
  return isOwnDoing ? [...(known ?? []), step.machine] : known;
}

export function isGivenUp(state: State, etcd: Etcd | undefined, deletedByQuorate: string[] = []): boolean {
  const [first, ...others] = etcd?.members ?? [];
  const owner = objectOf(state, 'etcd');
  if (!etcd || !first || others.length > 0 || !owner) return false;
  const restore = restoreIn(state);
  const seen = [recordIn(state)?.etcd.clusterId, annotationOf(owner, ANNOTATION.etcdClusterId)];
  if ([...seen, restore?.replaces.clusterId].includes(etcd.id)) return false;
  if (!restore && objectOf(state, 'cluster')?.status?.initialization?.controlPlaneInitialized) return false;
  const machine = machineNamed(state, first.name);
  return (!machine || isDeleting(machine)) && !deletedByQuorate.includes(first.name);
}
