import { ANNOTATION } from '../../../lib/api/names.ts';
import { machineDrift } from '../../build/machine-metadata.ts';
import { firstOf, isStep, wait, type Verdict } from '../decision.ts';
import type { Roster } from './roster.ts';

export type Rung<R extends Roster> = (roster: R) => Verdict | Verdict[];

/** The first step that any rung asks for, leaving out those on a Machine that a person has paused. */
export function climb<R extends Roster>(roster: R, rungs: readonly Rung<R>[]): Verdict {
  const unlessPaused = (verdict: Verdict): Verdict => {
    const name = isStep(verdict) && 'machine' in verdict ? verdict.machine : undefined;
    if (!roster.hosts.some((host) => host.name === name && host.paused)) return verdict;
    return wait('MachinePaused', `${name} has the annotation ${ANNOTATION.paused}. Remove that to go on.`);
  };
  const waits: Verdict[] = [];
  for (const rung of rungs) {
    const found = rung(roster);
    for (const verdict of Array.isArray(found) ? found : [found]) {
      const allowed = unlessPaused(verdict);
      if (isStep(allowed)) return allowed;
      if (allowed) waits.push(allowed);
    }
  }
  return firstOf(waits);
}

export function syncMachines({ owner, hosts }: Roster): Verdict[] {
  return hosts.map((host) => machineDrift(owner, host) && { step: 'sync-machine', machine: host.name });
}

export function markUpToDate({ hosts }: Roster): Verdict[] {
  return [false, true].map((upToDate) => {
    const stale = hosts.filter((host) => host.outdated !== upToDate && host.markedUpToDate !== upToDate);
    const machines = stale.filter((host) => !host.paused && !host.deleting).map(({ name }) => name);
    return machines.length > 0 ? { step: 'mark-up-to-date', machines, upToDate } : undefined;
  });
}
