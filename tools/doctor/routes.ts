import { managedControlPlane } from '../../functions/model/world.ts';
import type { ClusterView, MemberView } from '../../functions/view/cluster-view.ts';
import { etcdModeOf } from '../../lib/api/kubeadm-control-plane.ts';
import { CLIENT_PORT } from '../../lib/etcd/endpoints.ts';
import { failed, passed, unchecked, warning, type Outcome, type Result } from './finding.ts';
import { mayUseApi, remedyFor, type Setup } from './setup.ts';

/** Reports what the workers found when they last dialled each member. This computer's own routes would prove nothing. */

/** The waits that mean that the workers dialled, and got no answer from a quorum. */
const NO_ANSWER = ['EtcdUnreachable', 'NoQuorum', 'ApiUnreachable'];

export function checkRoutes(setup: Setup, view: ClusterView | undefined): Outcome[] {
  return routesOf(setup, view).map((result) => ({ ...result, from: 'workers' }));
}

function routesOf(setup: Setup, view: ClusterView | undefined): Result[] {
  const { live, etcdCluster, controlPlane, maintenance } = setup;
  const stackedEtcd =
    (live.maintenance ?? maintenance)?.spec ??
    managedControlPlane({ controlPlane: live.controlPlane ?? controlPlane })?.spec.stackedEtcd;
  const mode = view?.mode ?? (etcdCluster ? 'managed' : controlPlane && etcdModeOf(controlPlane));
  if (mode !== 'managed' && mode !== 'stacked') return [];
  const isForwarded = mode === 'stacked' ? stackedEtcd?.access !== 'Direct' : view?.access === 'PortForward';
  const needsOnlyApi = mode === 'stacked' ? isForwarded : mayUseApi(setup);
  const route = needsOnlyApi ? "the workload cluster's API endpoint" : `port ${CLIENT_PORT} of each member's address`;
  const open = `Make sure that the Pods of Quorate's workers can reach ${route}.`;
  if (maintenance && !view?.maintenance)
    return [
      unchecked(
        "Quorate's workers have not seen the EtcdMaintenance yet, and so have tried no route to a member.",
        open,
      ),
    ];
  if (!view || live.machines.length === 0)
    return [unchecked("There is no machine yet, so Quorate's workers have tried no route to a member.", open)];
  if (view.stale)
    return [unchecked(`The workers' routes are not known. ${view.stale.message}`, remedyFor('NotObserved'))];
  const kind = mode === 'managed' ? 'EtcdCluster' : (maintenance?.kind ?? 'ControlPlane');
  const wait = view.waits.find((each) => each.kind === kind);
  if (wait?.reason === 'NotObserved')
    return [unchecked(`The workers' routes are not known. ${wait.message}`, remedyFor(wait.reason))];
  if (view.members.length === 0) {
    const message = `Quorate's workers have no list of members. ${wait?.message ?? ''}`.trim();
    const hasStarted = (view.etcd ?? view.controlPlane)?.started;
    const isFailure = wait && (wait.reason === 'NoRoute' || (hasStarted && NO_ANSWER.includes(wait.reason)));
    return [isFailure ? failed(message, remedyFor(wait.reason)) : unchecked(message, open)];
  }
  const cutOff = "The workers reach the members only through the API, which endpointMode Direct doesn't allow.";
  return [
    ...(mode === 'managed' && isForwarded && !needsOnlyApi ? [failed(cutOff, remedyFor('NoRoute'))] : []),
    ...view.members.map((member) => routeTo(member, isForwarded)),
    ...view.machinesWithoutMember
      .filter(({ phase }) => phase !== 'Deleting')
      .map(({ name }) => unchecked(`${name} has no member, so the workers' route to it is not known.`, open)),
  ];
}

function routeTo(member: MemberView, isForwarded: boolean): Result {
  const { name, endpoint, healthy, unknown, version, role, retiring } = member;
  const where = `${name} ${isForwarded ? "by a port-forward through the workload cluster's API" : `at ${endpoint}`}`;
  if (healthy) return passed(`Quorate's workers reach ${where}.`);
  // Only a member that answered has a version.
  if (version !== undefined)
    return warning(`Quorate's workers reach ${where}, but it is not healthy.`, 'Run `quorate status` for the cause.');
  if (unknown)
    return failed(`Quorate's workers can't reach ${where}, which may well be running.`, remedyFor('MemberUnreachable'));
  const silent = `Quorate's workers get no answer from ${where}`;
  if (role === 'Learner' || retiring)
    return unchecked(
      `${silent}, which is ${retiring ? 'leaving' : 'joining'}.`,
      'Run this again once the cluster is settled.',
    );
  return failed(`${silent}, and no other member is known to hear from it.`, remedyFor('MachineUnhealthy'));
}
