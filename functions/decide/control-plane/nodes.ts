import type { MachineFacts, NodeFacts, World } from '../../observe/world.ts';
import { listOf, wait, type Wait } from '../decision.ts';
import { isNew, type Host, type Roster } from '../shared/roster.ts';

/** Which control-plane Node is which machine's. */

export function nodeOf(
  { workload }: World,
  { name, nodeName, providerId, addresses }: MachineFacts,
): NodeFacts | undefined {
  if (!workload.reachable) return undefined;
  const known = workload.nodes.find((node) => node.name === nodeName || (providerId && node.providerId === providerId));
  if (known || nodeName !== undefined) return known;
  // With an external cloud provider, a Node has no provider ID until the cloud controller manager has been installed.
  const isHere = (node: NodeFacts): boolean =>
    [node.name, ...node.addresses].some((each) => each === name || addresses.includes(each));
  const candidates = workload.nodes.filter((node) => !node.providerId && isHere(node));
  return candidates.find(({ trouble }) => trouble === undefined) ?? candidates[0];
}

/** Control-plane Nodes that belong to no Machine. */
export function ghostNodes(world: World): NodeFacts[] {
  const owned = world.machines.controlPlane.map((machine) => nodeOf(world, machine));
  return world.workload.reachable ? world.workload.nodes.filter((node) => !owned.includes(node)) : [];
}

/** Those of them on which an API server has just served its certificate. A Node alone may be left from a dead one. */
export const unknownApiServers = (world: World): NodeFacts[] =>
  ghostNodes(world).filter(({ expiresAt }) => expiresAt !== undefined);

/** The API answers and this is the only machine, so a running API server that matches no Machine is likely its own. */
export function servesUnmatched({ world, hosts }: Roster, host: Host): boolean {
  return hosts.length === 1 && isNew(host) && !nodeOf(world, host) && unknownApiServers(world).length > 0;
}

export function awaitProviderIds(roster: Roster): (Wait | undefined)[] {
  const { world, hosts } = roster;
  return hosts.map((host) => {
    const [node] = servesUnmatched(roster, host) ? unknownApiServers(world) : [nodeOf(world, host)];
    if (!node || host.nodeName !== undefined || (node.providerId && !servesUnmatched(roster, host))) return undefined;
    const has = node.providerId ? `the provider ID ${node.providerId}, which is not the Machine's` : 'no provider ID';
    const remedy = "Install the cloud controller manager, or correct the kubelet's provider-id.";
    return wait('WaitingForProviderID', `${host.name} stays, but the Node ${node.name} has ${has}. ${remedy}`, 2000);
  });
}

export function reportUnknownApiServers({ world, hosts }: Roster): Wait | undefined {
  const unknown = unknownApiServers(world);
  // A joiner's Node may appear before its Machine says that it is its own.
  if (unknown.length === 0 || hosts.some(isNew)) return undefined;
  const remedy = "Quorate can't update it or stop it. Destroy its host, then delete the Node.";
  return wait('UnknownApiServer', `An API server runs on ${listOf(unknown)}, which has no Machine. ${remedy}`, 5000);
}
