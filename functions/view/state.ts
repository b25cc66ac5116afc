import { KUBEADM_CONTROL_PLANES } from '../../lib/api/kubeadm-control-plane.ts';
import type { ClusterView, MaintenanceView, OwnerView, State, WaitView } from './cluster-view.ts';

type Overall = Pick<ClusterView, 'state' | 'summary' | 'also'>;
type Details = Omit<ClusterView, keyof Overall | 'rank'>;

/** The worst state that applies to a cluster, and why. */
export function overallState(details: Details): Overall {
  const waiting = (needs: WaitView['needs']): string | undefined => {
    const wait = details.waits.find((each) => each.needs === needs);
    return wait && (wait.message || wait.reason);
  };
  // Quorate watches the health of a ControlPlane's machines. Of a KubeadmControlPlane it knows only the counts.
  const { controlPlane } = details;
  const [managed, kubeadm] =
    controlPlane?.kind === KUBEADM_CONTROL_PLANES.kind ? [undefined, controlPlane] : [controlPlane];
  // Unencrypted backups are a person's choice. That warning is shown, and the cluster still counts as settled.
  const warning = details.warnings.find(({ reason }) => reason !== 'NotEncrypted');
  const candidates: [State, string | undefined][] = [
    ['Down', outage(details)],
    ['Stale', details.stale?.message],
    ['Blocked', waiting('person')],
    ['Degraded', degradation(details, managed)],
    ['Warning', warning && (warning.message || warning.reason)],
    ['Paused', waiting('pause')],
    ['Waiting', waiting('turn')],
    ['Working', waiting('time') ?? (kubeadm && kubeadmRollout(kubeadm))],
  ];
  const [worst, next] = candidates.flatMap(([state, summary]) => (summary === undefined ? [] : { state, summary }));
  // A warning can last for weeks, and says nothing about the work that goes on meanwhile.
  return worst?.state === 'Warning' ? { ...worst, also: next } : (worst ?? { state: 'Settled', summary: '' });
}

/** A cluster that is still being created, or is being deleted, is not expected to serve. */
const isInService = <T extends MaintenanceView>(owner: T | undefined): owner is T =>
  owner?.started === true && !owner.deleting;
const isDown = (owner: MaintenanceView | undefined): boolean =>
  isInService(owner) && !owner.available && !owner.unreachable;

function outage({ controlPlane, etcd, maintenance, quorum }: Details): string | undefined {
  if (controlPlane?.deleting) return undefined;
  const lostQuorum = isInService(etcd ?? controlPlane) && quorum !== undefined && quorum.tolerates < 0;
  if (isDown(etcd ?? maintenance) || lostQuorum) return 'etcd has no quorum.';
  return isDown(controlPlane) ? 'The API does not answer.' : undefined;
}

function degradation(
  { mode, controlPlane, etcd, maintenance, members, waits }: Details,
  managed?: OwnerView,
): string | undefined {
  if (!isInService(etcd ?? controlPlane)) return undefined;
  if ((etcd ?? maintenance)?.unreachable) return "Quorate can't reach etcd.";
  if (managed?.unreachable) return "Quorate can't reach the API.";
  // A stacked member becomes a voter before its Machine reports an address, and Quorate can't reach it until then.
  const isJoining =
    mode === 'stacked' &&
    waits.some(({ reason }) =>
      ['MachineBooting', 'MachineBootFailed', 'MachineJoining', 'WaitingForControlPlane'].includes(reason),
    );
  const unhealthyVoters = members.filter(
    ({ role, healthy, unknown, machine }) => role !== 'Learner' && !healthy && !unknown && (machine || !isJoining),
  );
  if (unhealthyVoters.length > 0) return `Unhealthy in etcd: ${unhealthyVoters.map(({ name }) => name).join(', ')}.`;
  const unhealthy = waits.find(({ reason }) => reason === 'MachineUnhealthy');
  if (unhealthy || !isInService(managed)) return unhealthy?.message;
  // Unready machines are normal while one is being added or removed. During a pause they are not, so report them.
  const { kind, ready, existing, desired } = managed;
  const isBusy = waits.some((wait) => wait.kind === kind && wait.needs === 'time');
  return isBusy || ready >= Math.min(existing, desired)
    ? undefined
    : `${ready} of ${existing} control-plane machines are ready.`;
}

function kubeadmRollout({ desired, existing, ready, upToDate }: OwnerView): string | undefined {
  if ([existing, ready, upToDate].every((count) => count === desired)) return undefined;
  return `The KubeadmControlPlane has ${existing} of ${desired} machines: ${ready} ready, ${upToDate} up to date.`;
}
