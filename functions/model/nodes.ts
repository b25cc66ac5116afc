import { isNew, type MachineState, type Pool } from './pool.ts';
import type { MachineFacts, NodeFacts, World } from './world.ts';

/** Which control-plane Node belongs to which machine. */

export function nodeOf(
  { workload }: Pick<World, 'workload'>,
  { name, nodeName, providerId, addresses }: MachineFacts,
): NodeFacts | undefined {
  if (!workload.reachable) return undefined;
  const known = workload.nodes.find((node) => node.name === nodeName || (providerId && node.providerId === providerId));
  if (known || nodeName !== undefined) return known;
  // With an external cloud provider, a Node has no provider ID until the cloud controller manager has been installed.
  const isHere = (node: NodeFacts): boolean =>
    [node.name, ...node.addresses].some((each) => each === name || addresses.includes(each));
  const candidates = workload.nodes.filter((node) => !node.providerId && isHere(node));
  return candidates.find(({ problem }) => problem === undefined) ?? candidates[0];
}

export function nodesWithoutMachine(world: World): NodeFacts[] {
  const owned = world.machines.controlPlane.map((machine) => nodeOf(world, machine));
  return world.workload.reachable ? world.workload.nodes.filter((node) => !owned.includes(node)) : [];
}

/** The Nodes without a Machine on which an API server has just served its certificate. The others may be left-overs. */
export const unknownApiServers = (world: World): NodeFacts[] =>
  nodesWithoutMachine(world).filter(({ expiresAt }) => expiresAt !== undefined);

/** This is the only machine and it matches no Node, so an API server that matches no Machine is probably its own. */
export function mayRunUnknownApiServer({ world, machines }: Pool, machine: MachineState): boolean {
  return machines.length === 1 && isNew(machine) && !nodeOf(world, machine) && unknownApiServers(world).length > 0;
}

/** Cluster API drains and deletes the Node of this name along with the Machine, so no real Node may have it. */
export const placeholderNodeName = ({ uid }: MachineFacts): string => `${uid}.quorate.invalid`;
