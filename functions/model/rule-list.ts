import { ANNOTATION } from '../../lib/api/names.ts';
import type { ControlPlanePool } from './api-server-pool.ts';
import { firstOf, isStep, wait, type Decision, type Wait } from './decision.ts';
import type { EtcdPool } from './etcd-pool.ts';
import { runsMembers } from './etcd.ts';
import type { Pool } from './pool.ts';
import type { Owner } from './world.ts';

/** How the lists in `priority.ts` are evaluated. */

/** A rule that looks at several machines gives one decision for each. */
export type Rule<P> = (pool: P) => Decision | Decision[];

/** One line of a list. It is given the pool, and a function that asks the lines below it. */
export type Entry<P> = (pool: P, below: () => Decision) => Decision;

export function applyRules<P>(entries: readonly Entry<P>[], pool: P, from = 0): Decision {
  return entries[from]?.(pool, () => applyRules(entries, pool, from + 1));
}

/** If the rule gives a step or a wait, that is the decision, and no line below is asked. */
export function gate<P>(rule: (pool: P) => Decision): Entry<P> {
  return (pool, below) => rule(pool) ?? below();
}

/**
 * Rules that don't hold each other up. The decision is the step of the rule with the highest priority, and among equals
 * that of the first. If none has a step, it is a wait, chosen in the same way. So each has to check all that it depends on.
 */
export function sideBySide<P extends Pool>(rules: [rule: Rule<P>, priority?: number][]): Entry<P> {
  const ordered = rules.toSorted(([, a = 0], [, b = 0]) => b - a).map(([rule]) => rule);
  return gate((pool) => firstAllowed(pool, ordered));
}

/** The first step, or else the first wait. A step on a Machine that a person has paused becomes a wait. */
export function firstAllowed<P extends Pool<Owner>>(pool: P, rules: readonly Rule<P>[]): Decision {
  const waits: Wait[] = [];
  for (const rule of rules) {
    const result = rule(pool);
    for (const decision of Array.isArray(result) ? result : [result]) {
      if (!decision) continue;
      if (!isStep(decision)) waits.push(decision);
      else if (!('machine' in decision && isPaused(pool, decision.machine))) return decision;
      else {
        const message = `${decision.machine} has the annotation ${ANNOTATION.paused}. Remove that to go on.`;
        waits.push(wait('MachinePaused', message));
      }
    }
  }
  return firstOf(waits);
}

const isPaused = ({ machines }: Pool<Owner>, name: string | undefined): boolean =>
  machines.some((machine) => machine.name === name && machine.paused);

type AnyPool = EtcdPool | ControlPlanePool;
type Only<P> = <Rest extends unknown[], Result>(
  rule: (pool: P, ...rest: Rest) => Result,
) => (pool: AnyPool, ...rest: Rest) => Result | undefined;

const only =
  <P extends AnyPool>(applies: (pool: AnyPool) => pool is P): Only<P> =>
  (rule) =>
  (pool, ...rest) =>
    applies(pool) ? rule(pool, ...rest) : undefined;

/** Each of these limits a rule to some kinds of pool. */
export const etcd = only((pool) => pool.kind === 'dedicated');
export const controlPlane = only((pool) => pool.kind !== 'dedicated');
export const stacked = only((pool): pool is ControlPlanePool => pool.kind === 'stacked');
export const members = only((pool): pool is AnyPool => runsMembers(pool));
