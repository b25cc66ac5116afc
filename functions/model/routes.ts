import { CLIENT_PORT, clientUrl, isIpv4 } from '../../lib/etcd/endpoints.ts';
import { wait, type Wait } from './decision.ts';
import { isReachedThroughApi } from './etcd.ts';
import { hasForwarder, wantsStableEndpoints } from './forwarders.ts';
import type { MachineFacts, World } from './world.ts';

/** What Quorate says and does where it has no route to an EtcdCluster's members. */

const OPEN_ROUTE = `Give Quorate's workers a route to port ${CLIENT_PORT} of the etcd machines`;

// A refusal is most often a member that failed to start, which another machine may cure. But some firewalls refuse too.
const REPLACEMENTS: Record<string, number> = { silent: 1, tunnel: 1, refused: 3, unreached: 3 };
const NO_CONNECTION = new Set(Object.keys(REPLACEMENTS));

/** Keeps a first member whose machine runs, once replacing it has not helped. `retries` counts the machines before it. */
export function waitForRouteToFirstMember(world: World, machine: MachineFacts, retries: number): Wait | undefined {
  const { name, isFirst, addresses, bootFailed, infrastructureDown, remediationRequested } = machine;
  const isStable = wantsStableEndpoints(world) && world.controlPlane !== undefined;
  // The next machine is reached through an API server that is started on it, unless a restore's old ones still serve.
  const hasOtherWay = isStable && !world.workload.reachable && addresses.some(isIpv4);
  if (!isFirst || bootFailed || infrastructureDown || remediationRequested || hasOtherWay) return undefined;
  const failures = addresses.flatMap((address) => world.etcd.failures?.[clientUrl(address)] ?? []);
  const allowed = Math.max(...failures.map((failure) => REPLACEMENTS[failure] ?? Infinity));
  if (failures.length === 0 || world.etcd.members.length > 0 || retries < allowed) return undefined;
  const what = `${name} is running, but Quorate can't reach its etcd member (${world.etcd.problem}). Replacing the first machine has not helped, so this one stays.`;
  const stable = world.controlPlane
    ? ', or set spec.endpointMode to Stable, which needs a route only to the API'
    : ', which an EtcdCluster without a control plane needs in either endpoint mode';
  const otherwise =
    'If there is a route, run `journalctl -u etcd` on the machine, and delete its Machine to try again.';
  const throughApi = world.workload.reachable
    ? adviceWithoutContact(world)
    : `${OPEN_ROUTE}, or give them IPv4 addresses.`;
  return wait('NoRoute', `${what} ${isStable ? throughApi : `${OPEN_ROUTE}${stable}.`} ${otherwise}`, 10_000);
}

/** Without the forwarders, Quorate would lose sight of etcd for good. */
export function waitForRouteBeforeDirectMode({ world }: { world: World }): Wait | undefined {
  if (!isReachedThroughApi(world) || world.etcdCluster?.spec.endpointMode === 'Stable') return undefined;
  const why = "Quorate reaches etcd's members only through them, and would be cut off";
  const remedy = `${OPEN_ROUTE}, or set spec.endpointMode back to Stable.`;
  return wait('NoRoute', `The API servers keep their stable endpoints, because ${why}. ${remedy}`, 10_000);
}

/** The API serves, and yet no connection gets as far as a member. Quorate could then not reach a restored etcd either. */
export function whyNoWayToMembers(world: World): string | undefined {
  const { etcd, workload } = world;
  if (!wantsStableEndpoints(world) || !workload.reachable || etcd.members.length > 0) return undefined;
  const failures = Object.values(etcd.failures ?? {});
  const isCutOff = failures.length > 0 && failures.every((failure) => NO_CONNECTION.has(failure));
  return isCutOff ? `Quorate can't reach etcd: ${etcd.problem}. ${adviceWithoutContact(world)}` : undefined;
}

/** What to do when no member can be asked. */
export function adviceWithoutContact(world: World): string {
  const hasForwarders = world.machines.controlPlane.some(hasForwarder);
  const checkForwarders =
    "Check that the API servers can reach the kubelets, which a port-forward needs, and that the forwarder's service runs on the control-plane machines.";
  if (isReachedThroughApi(world) && world.workload.reachable) return checkForwarders;
  if (isReachedThroughApi(world))
    return "Until the API answers, Quorate can't tell whether etcd has a quorum, and can't repair, upgrade or back it up. Check the load balancer, the API servers and, on the etcd machines, `systemctl status etcd`. If most members are lost for good, create an EtcdRestore from a backup.";
  const check = "Check the network between Quorate's workers and the members, and that their machines are running.";
  if (hasForwarders) return world.workload.reachable ? `${check} ${checkForwarders}` : check;
  if (!wantsStableEndpoints(world) || world.machines.controlPlane.length === 0) return check;
  return `${check} spec.endpointMode is Stable, but that gives Quorate a way through the API only once a control-plane machine has been replaced, which needs a route to the members for the time being.`;
}
