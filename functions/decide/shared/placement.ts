import { machineName } from '../../../lib/api/machine-names.ts';
import type { World } from '../../observe/world.ts';
import type { NewMachine } from '../../build/machine.ts';
import { wait, type Verdict } from '../decision.ts';
import { dueRollout, type Host, type Roster } from './roster.ts';

export function failureDomainsOf({ cluster }: World): string[] {
  return (cluster?.status?.failureDomains ?? []).flatMap((domain) => (domain.controlPlane ? domain.name : [])).sort();
}

/** Plans the next machine, in the failure domain with the fewest that will stay. */
export function create(roster: Roster, step: (plan: NewMachine) => Verdict): Verdict {
  const { world, scope, owner, hosts, revision, now } = roster;
  const problem = world.blueprints[scope]?.problem;
  if (problem) return wait(problem.reason, problem.message, 2000);
  const live = hosts.filter((host) => !host.deleting);
  const current = live.filter((host) => !host.outdated);
  const [failureDomain] = rank(failureDomainsOf(world), (domain) => [countIn(current, domain), countIn(live, domain)]);
  return step({
    machine: machineName(
      world.cluster?.metadata ?? world.key,
      scope === 'etcd' ? 'etcd' : 'cp',
      world.record.nextMachine,
    ),
    revision,
    template: owner.spec.machineTemplate.spec.infrastructureRef,
    failureDomain,
    rolloutAfter: dueRollout(owner, now),
    forRestore: world.record.etcd.restore?.number,
  });
}

/**
 * All of `hosts`, in the order in which they should go. `urgency` lists what sends one first, weightiest first.
 * Ties go to a domain that is no longer offered, then the fullest domain, then a follower, then the oldest.
 */
export function departureOrder(world: World, hosts: readonly Host[], urgency: (host: Host) => boolean[]): Host[] {
  const domains = failureDomainsOf(world);
  const order: Host[] = [];
  for (let rest = [...hosts]; rest.length > 0;) {
    const among = rest;
    rest = rank(among, (host) => [
      ...urgency(host).map((urgent) => (urgent ? 0 : 1)),
      domains.includes(host.failureDomain ?? '') ? 1 : 0,
      -countIn(among, host.failureDomain),
      host.member?.leader ? 1 : 0,
      hosts.indexOf(host),
    ]);
    order.push(...rest.splice(0, 1));
  }
  return order;
}

function countIn(hosts: readonly Host[], domain: string | undefined): number {
  return hosts.filter((host) => host.failureDomain === domain).length;
}

/** Lowest score first, comparing its parts in turn. */
function rank<T>(items: readonly T[], score: (item: T) => number[]): T[] {
  const difference = (a: number[], b: number[]): number => a.map((part, i) => part - (b[i] ?? 0)).find(Boolean) ?? 0;
  return items.toSorted((a, b) => difference(score(a), score(b)));
}
