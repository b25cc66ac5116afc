import { isDeepStrictEqual } from 'node:util';
import { MACHINES } from '../../../lib/api/cluster-api.ts';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { ETCD_CLUSTERS } from '../../../lib/api/etcd-cluster.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import type { ConfigMap } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS } from '../../../lib/kube/resources.ts';
import type { ApiWrite, EtcdWrite } from '../../model/clients.ts';
import type { State } from '../../model/state.ts';
import { annotationOf, memberRole, objectOf, present, ROLES, type Role } from '../cluster/queries.ts';
import { parseRecord, recordIn } from '../cluster/record.ts';
import type { Findings } from './checks.ts';
import type { Memory, Pauses } from './memory.ts';

/** Invariant 7: a person's pause is never lifted, and stops every change to what it covers. */

export function* checkPausesKept(state: State, { pauses }: Memory): Findings {
  for (const role of ROLES) {
    const owner = pauses[role] && objectOf(state, role);
    if (owner && annotationOf(owner, ANNOTATION.paused) !== 'true')
      yield ['pause-kept', `the pause on ${owner.kind} was lifted`];
  }
}

/** A pause counts only if it was already set when the worker began, which `seen` tells. */
export function* checkPausesObeyed(
  state: State,
  { pauses }: Memory,
  write: ApiWrite | EtcdWrite,
  seen: Pauses,
): Findings {
  const isPaused = (what: string): boolean => pauses[what] !== undefined && pauses[what] === seen[what];
  if (isPaused('cluster') || ROLES.some(isPaused)) {
    const role = rolesChanged(state, write).find((each) => isPaused('cluster') || isPaused(each));
    if (role) yield ['pause-obeyed', `${role} was changed while it was paused`];
  }
  const machine = machineChanged(state, write);
  if (machine && isPaused(machine)) yield ['pause-obeyed', `${machine} was changed while it was paused`];
}

function machineChanged(state: State, write: ApiWrite | EtcdWrite): string | undefined {
  if (write.to !== 'etcd') return write.kind === MACHINES.kind ? write.name : undefined;
  if (write.verb !== 'remove') return undefined;
  return state.servers.find(({ member }) => member?.id === write.argument)?.machine;
}

function rolesChanged(state: State, write: ApiWrite | EtcdWrite): Role[] {
  if (write.to === 'etcd') return [memberRole(state)];
  const { to, verb, kind, name, body } = write;
  if (verb === 'status' && kind !== MACHINES.kind) return [];
  if (kind === ETCD_BACKUPS.kind) return verb === 'create' ? [memberRole(state)] : [];
  if (to === 'workload' || kind.endsWith('ControlPlane') || /-cp-\d/.test(name)) return ['cp'];
  if (kind === ETCD_CLUSTERS.kind || /-etcd-\d|managed-etcd|etcd-client/.test(name)) return ['etcd'];
  if (kind !== CONFIG_MAPS.kind) return /-(ca|sa|proxy|kubeconfig)$/.test(name) ? ['cp'] : [];
  const [before, after] = [recordIn(state), parseRecord(present((body as ConfigMap).data, "the record's data"))];
  return ROLES.filter((role) => {
    const section = role === 'cp' ? 'controlPlane' : 'etcd';
    return before && !isDeepStrictEqual(before[section], after[section]);
  });
}
