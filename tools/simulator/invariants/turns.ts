import { formatKey } from '../../../lib/api/cluster-key.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import type { Timer } from '../../../lib/api/record.ts';
import { placesOf, ROLLOUT_POLICIES } from '../../../lib/api/rollout-policy.ts';
import { hasAnnotation, isDeleting } from '../../../lib/kube/objects.ts';
import { all } from '../../model/objects.ts';
import { endpointAt, hasStableEndpoints, serverOf, type State } from '../../model/state.ts';
import { KEY } from '../cluster/manifests.ts';
import { hasKubeadm, machinesOf, objectOf, ROLES, type Role } from '../cluster/queries.ts';
import { recordedEndpoints, recordIn, restoreIn } from '../cluster/record.ts';
import type { Findings } from './checks.ts';

/** Invariant 7: no healthy machine starts to be replaced outside the maintenance window, or without a place. */

const DAY_MS = 86_400_000;

/** For the creation of a Machine. A replacement starts with the first machine beyond those that the pool needs. */
export function* checkTurn(state: State, role: Role): Findings {
  const why = whyOutOfTurn(state, role);
  if (why === undefined || restoreIn(state) || (role === 'cp' && hasKubeadm(state))) return;
  if (ROLES.some((each) => hasAnnotation(objectOf(state, each), ANNOTATION.rollOutNow))) return;
  const machines = machinesOf(state, role).filter((machine) => !isDeleting(machine));
  const size = Math.max(
    objectOf(state, role)?.spec.replicas ?? 1,
    role === 'etcd' ? recordedEndpoints(state).length : 0,
  );
  if (machines.length === size && machines.every(({ metadata }) => canWait(state, role, metadata)))
    yield ['waits-its-turn', `a healthy ${role} machine began to be replaced ${why}`];
}

/** The simulator's windows open every day, in UTC, and its selectors select all clusters or none. */
function whyOutOfTurn(state: State, role: Role): string | undefined {
  const [window] = [role, ...ROLES].flatMap((each) => objectOf(state, each)?.spec.maintenanceWindow ?? []);
  const sinceOpened = (state.now - Date.parse(`1970-01-01T${window?.start}Z`)) % DAY_MS;
  if (window && sinceOpened >= 60_000 * window.durationMinutes) return 'outside the window';
  const without = all(state, ROLLOUT_POLICIES).find(
    (policy) =>
      !policy.spec.clusterSelector.matchLabels &&
      !placesOf(policy).clusters.some(({ cluster, takenAt }) => cluster === formatKey(KEY) && takenAt !== undefined),
  );
  return without && `without a place under ${without.metadata.name}`;
}

function canWait(
  state: State,
  role: Role,
  { name, annotations = {} }: { name: string; annotations?: object },
): boolean {
  const server = serverOf(state, name);
  const record = recordIn(state);
  const timer = record?.[role === 'cp' ? 'controlPlane' : 'etcd'].timers[name];
  if (!server?.booted || server.outage || timer?.state !== 'healthy' || ANNOTATION.remediateMachine in annotations)
    return false;
  const { endpoints = [], member, address } = server;
  const published = recordedEndpoints(state);
  const hasMoved = state.etcds.some(({ members }) =>
    members.some((it) => it.id === member?.id && it.formerAddress !== undefined),
  );
  const followsEtcd =
    role === 'cp'
      ? !hasStableEndpoints(endpoints) && endpoints.some((each) => !published.includes(each))
      : !published.includes(endpointAt(address));
  // A member whose certificate can't wait has to go, and so has an API server that uses it directly.
  const usesEndingMember = state.servers.some(
    (each) => endpoints.includes(endpointAt(each.address)) && isNearEnd(state, record?.etcd.timers[each.machine]),
  );
  return !isNearEnd(state, timer) && !hasMoved && !followsEtcd && !usesEndingMember;
}

function isNearEnd({ now }: State, timer: Partial<Timer> = {}): boolean {
  const { createdAt = 0, expiresAt, caExpiresAt, etcdClientExpiresAt } = timer;
  const ends = [expiresAt, caExpiresAt, etcdClientExpiresAt];
  return ends.some((end = Infinity) => now - createdAt >= 0.9 * (end - createdAt));
}
