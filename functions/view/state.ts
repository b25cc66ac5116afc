import { isKubeadm } from '../../lib/api/kubeadm-control-plane.ts';
import type { ClusterView, OwnerView, State, WaitView } from './cluster-view.ts';

type Facts = Omit<ClusterView, 'state' | 'rank' | 'summary'>;

/** The worst thing that is true of a cluster. */
export function judge(facts: Facts): { state: State; summary: string } {
  const waiting = (needs: WaitView['needs']): string | undefined => {
    const wait = facts.waits.find((each) => each.needs === needs);
    return wait && (wait.message || wait.reason);
  };
  const [warning] = facts.warnings;
  const ladder: [State, string | undefined][] = [
    ['Down', outage(facts)],
    ['Blocked', waiting('person')],
    ['Degraded', sickness(facts)],
    ['Warning', warning && (warning.message || warning.reason)],
    ['Paused', waiting('pause')],
    ['Working', waiting('time') ?? kubeadmRollout(facts)],
  ];
  const [state = 'Settled', summary = ''] = ladder.find(([, why]) => why !== undefined) ?? [];
  return { state, summary };
}

/** Neither a cluster that is being made nor one that is being deleted is in trouble for not serving. */
const isInService = (owner: OwnerView | undefined): owner is OwnerView => owner?.started === true && !owner.deleting;
const isOut = (owner: OwnerView | undefined): boolean => isInService(owner) && !owner.available && !owner.unreachable;

function outage({ controlPlane, etcd, quorum }: Facts): string | undefined {
  if (controlPlane?.deleting) return undefined;
  const outvoted = isInService(etcd ?? controlPlane) && quorum !== undefined && quorum.tolerates < 0;
  if (isOut(etcd) || outvoted) return 'etcd has no quorum.';
  return isOut(controlPlane) ? 'The API does not answer.' : undefined;
}

function sickness({ mode, controlPlane, etcd, members, waits }: Facts): string | undefined {
  if (!isInService(etcd ?? controlPlane)) return undefined;
  if (etcd?.unreachable) return "Quorate can't reach etcd.";
  if (controlPlane?.unreachable && !isKubeadm(controlPlane)) return "Quorate can't reach the API.";
  // A stacked member votes before its Machine shows an address, and is out of Quorate's reach until then.
  const isJoining =
    mode === 'stacked' && waits.some(({ reason }) => ['MachineBooting', 'MachineJoining'].includes(reason));
  const sick = members.filter(
    ({ role, healthy, unknown, machine }) => role !== 'Learner' && !healthy && !unknown && (machine || !isJoining),
  );
  if (sick.length > 0) return `Unhealthy in etcd: ${sick.map(({ name }) => name).join(', ')}.`;
  const unhealthy = waits.find(({ reason }) => reason === 'MachineUnhealthy');
  if (unhealthy || !isInService(controlPlane) || isKubeadm(controlPlane)) return unhealthy?.message;
  // A machine that is coming or going is not ready either, but a pause must not hide one that has failed.
  const { kind, ready, existing, desired } = controlPlane;
  const isBusy = waits.some((wait) => wait.kind === kind && wait.needs === 'time');
  return isBusy || ready >= Math.min(existing, desired)
    ? undefined
    : `${ready} of ${existing} API servers are healthy.`;
}

/** Quorate reports no progress for the machines of a KubeadmControlPlane. */
function kubeadmRollout({ controlPlane }: Facts): string | undefined {
  if (!controlPlane || !isKubeadm(controlPlane)) return undefined;
  const { desired, existing, ready, upToDate } = controlPlane;
  if ([existing, ready, upToDate].every((count) => count === desired)) return undefined;
  return `The KubeadmControlPlane has ${existing} of ${desired} machines: ${ready} ready, ${upToDate} up to date.`;
}
