import { isDeepStrictEqual } from 'node:util';
import { machineNumber } from '../../../lib/api/machine-names.ts';
import type { Timer } from '../../../lib/api/record.ts';
import type { Scope, World } from '../../observe/world.ts';
import type { Facts } from '../../steps/record-facts.ts';
import { caExpiry } from '../care/ca-expiry.ts';
import type { Verdict } from '../decision.ts';
import { strayKey, type Roster } from './roster.ts';

/** Brings the record up to date with what has been seen, which also rebuilds one that was lost. */
export function recordFacts({ world, scope, hosts, strays }: Roster, learned: Omit<Facts, 'timers'>): Verdict {
  const timer = ({ state, since, expiresAt, isolatedSince }: Timer): Timer => ({
    state,
    since,
    ...(expiresAt !== undefined && { expiresAt }),
    ...(isolatedSince !== undefined && { isolatedSince }),
  });
  const timers: Facts['timers'] = {};
  for (const host of hosts) {
    const caExpiresAt = world.record[scope].timers[host.name]?.caExpiresAt ?? caExpiry(world, scope);
    timers[host.name] = {
      ...timer(host),
      createdAt: host.createdAt,
      ...(caExpiresAt !== undefined && { caExpiresAt }),
    };
  }
  for (const stray of strays) timers[strayKey(stray.member)] = timer(stray);
  const facts: Facts = { ...learned, timers };
  // After a restore of the management cluster, a member or a Node may bear the name of a Machine that it doesn't know.
  const { machines, membership, workload } = world;
  const named = [
    ...machines.etcd,
    ...machines.controlPlane,
    ...membership.members,
    ...(workload.reachable ? workload.nodes : []),
  ];
  const nextMachine = named.reduce(
    (next, { name }) => Math.max(next, machineNumber(name) + 1),
    world.record.nextMachine,
  );
  const known =
    world.recordMetadata !== undefined && nextMachine === world.record.nextMachine && isOnRecord(world, scope, facts);
  return known ? undefined : { step: 'record-facts', facts, nextMachine };
}

export function isOnRecord({ record }: World, scope: Scope, facts: Partial<Facts>): boolean {
  return Object.entries(facts).every(([key, value]) => isDeepStrictEqual(record[scope][key], value));
}
