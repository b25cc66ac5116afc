import type { MachineState } from './pool.ts';
import type { World } from './world.ts';

/** How machines are spread over failure domains, as they are created and removed. */

export function failureDomainsOf({ cluster }: World): string[] {
  return (cluster?.status?.failureDomains ?? []).flatMap((domain) => (domain.controlPlane ? domain.name : [])).sort();
}

/** The domain with the fewest machines that are up to date, and then the fewest in all. */
export function nextFailureDomain(world: World, machines: readonly MachineState[]): string | undefined {
  const active = machines.filter((machine) => !machine.deleting);
  const current = active.filter((machine) => !machine.outdated);
  return sortByScore(failureDomainsOf(world), (domain) => [countIn(current, domain), countIn(active, domain)])[0];
}

/**
 * The machines in the order in which they should be removed. `reasonsToGo` decides first, with its strongest reason first.
 * After that go those in a domain that is no longer offered, those in the fullest domain, followers, and the oldest.
 */
export function removalOrder(
  world: World,
  machines: readonly MachineState[],
  reasonsToGo: (machine: MachineState) => boolean[],
): MachineState[] {
  const domains = failureDomainsOf(world);
  const order: MachineState[] = [];
  for (let rest = [...machines]; rest.length > 0;) {
    const among = rest;
    rest = sortByScore(among, (machine) => [
      ...reasonsToGo(machine).map((holds) => (holds ? 0 : 1)),
      domains.includes(machine.failureDomain ?? '') ? 1 : 0,
      -countIn(among, machine.failureDomain),
      machine.member?.leader ? 1 : 0,
      machines.indexOf(machine),
    ]);
    order.push(...rest.splice(0, 1));
  }
  return order;
}

function countIn(machines: readonly MachineState[], domain: string | undefined): number {
  return machines.filter((machine) => machine.failureDomain === domain).length;
}

/** The lowest score is first. Scores are compared part by part. */
function sortByScore<T>(items: readonly T[], score: (item: T) => number[]): T[] {
  const difference = (a: number[], b: number[]): number => a.map((part, i) => part - (b[i] ?? 0)).find(Boolean) ?? 0;
  return items.toSorted((a, b) => difference(score(a), score(b)));
}
