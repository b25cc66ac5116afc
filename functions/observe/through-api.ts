import type { EtcdApi } from '../../lib/etcd/api.ts';
import { STABLE_PORTS } from '../../lib/etcd/member-list.ts';
import type { Forwarding, Route } from '../model/etcd.ts';
import { hasForwarder } from '../model/forwarders.ts';
import { nodeOf } from '../model/nodes.ts';
import type { World } from '../model/world.ts';
import { endpointOf, type Attempts } from './probe-members.ts';

/**
 * Where the management cluster reaches only the API, an EtcdCluster's members are reached by a port-forward to an API
 * server's Pod. That Pod is on its machine's network, where the forwarder leads certain ports to the members.
 */

/** The Pods on machines with a forwarder. The best is first: it is healthy, and a rollout will delete it last. */
export function podsWithForwarder(world: Pick<World, 'workload' | 'machines'>): string[] {
  const candidates = world.machines.controlPlane.filter(hasForwarder).flatMap((machine) => {
    const node = nodeOf(world, machine);
    if (!node) return [];
    const isLeaving = machine.deleting || machine.remediationRequested || machine.deleteFirst;
    const drawbacks = [node.unreadyComponents === undefined, isLeaving, node.problem !== undefined];
    return { pod: `kube-apiserver-${node.name}`, rank: drawbacks.reduce((sum, has) => 2 * sum + Number(has), 0) };
  });
  return candidates
    .toReversed()
    .sort((a, b) => a.rank - b.rank)
    .map(({ pod }) => pod);
}

/** Each member has a port of its own. One that did not answer last time is asked through all machines at once. */
export function byRoutePorts(pods: string[], routes: Record<string, number>, failing: string[]): Attempts {
  return (url) => {
    const port = routes[url];
    const all = port === undefined ? [] : pods.map((pod): Forwarding => ({ pod, port }));
    return failing.includes(url) ? [all] : [all.slice(0, 1), all.slice(1)];
  };
}

/** The stable ports lead to voters whatever list a machine has. TLS tells which of them leads to the one that is meant. */
export function byStablePorts(pods: string[]): Attempts {
  const portsOf = (some: string[]): Forwarding[] => some.flatMap((pod) => STABLE_PORTS.map((port) => ({ pod, port })));
  return () => [portsOf(pods.slice(0, 1)), portsOf(pods.slice(1))];
}

/** The client URLs of the voters that the API servers use, which Quorate may not know if its record is an old copy. */
export async function votersBehind(
  pods: string[],
  clusterId: string,
  dial: (route: Route) => EtcdApi,
): Promise<string[]> {
  const answers = await Promise.allSettled(
    pods.map(async (pod) => {
      const etcd = dial({ pod, port: STABLE_PORTS[0] });
      return (await etcd.status()).clusterId === clusterId ? etcd.listMembers() : [];
    }),
  );
  const members = answers.flatMap((answer) => (answer.status === 'fulfilled' ? answer.value : []));
  return members.filter(({ learner }) => !learner).map(endpointOf);
}
