import { converge, tick } from '../engine/clock.ts';
import { perform } from '../commands/perform.ts';
import type { Server } from '../../model/state.ts';
import { fingerprint } from './fingerprint.ts';
import { given } from '../commands/history.ts';
import { addMarks, emptySeen, hasMarks, type Seen } from './seen.ts';
import { fork, transcriptOf, type Simulation } from '../engine/simulation.ts';
import { isLeader, isTearingDown, objectOf, shortName, type Role } from '../cluster/queries.ts';
import { VERSIONS } from '../cluster/manifests.ts';

/**
 * Tries every placement of a few faults and edits: between any two reconciles, and at any write within one. The model
 * runs at its usual pace. From each state that is reached, the cluster is run until it has converged.
 */

export interface Bounds {
  given: string;
  faults: number;
  edits: number;
}

export interface Coverage {
  reconciles: number;
  counts: Record<string, number>;
  failure?: string;
}

/** What the threads of one search have in common. */
export interface Shared {
  /** For each fingerprint, a mark for each remaining budget with which it is explored. */
  seen: Seen;
  /** How many branches there are, and how many have been taken. */
  total: Int32Array;
  taken: Int32Array;
}

type Budget = Pick<Bounds, 'faults' | 'edits'>;

interface Branch {
  hash: bigint;
  state: Simulation;
  budget: Budget;
}

interface Search extends Coverage {
  seen: Seen;
  onBranch(branch: Branch): unknown;
}

export function share(slots = 2 ** 25): Shared {
  const counter = (): Int32Array => new Int32Array(new SharedArrayBuffer(4));
  return { seen: emptySeen(slots), total: counter(), taken: counter() };
}

/** Threads that are given the same `shared` divide the branches among them. */
export async function exhaust(bounds: Bounds, { seen, total, taken }: Shared): Promise<Coverage> {
  const { branches, ...opening } = await firstBranches(bounds, seen);
  Atomics.store(total, 0, branches.length);
  const take = (): number => Atomics.add(taken, 0, 1);
  const next = take();
  // Every thread plays the opening, and one reports it.
  const start: Coverage = next === 0 ? opening : { reconciles: 0, counts: {} };
  const search: Search = { ...start, seen, onBranch: (branch) => disturb(search, branch) };
  for (let branch = branches[next]; branch && !search.failure; branch = branches[take()]) await disturb(search, branch);
  if (search.failure) Atomics.add(taken, 0, branches.length);
  return { reconciles: search.reconciles, counts: search.counts, failure: search.failure };
}

/** Finds the states that one disturbance leads to. It uses a table of its own, so that every thread finds the same. */
async function firstBranches(
  { given: description, ...budget }: Bounds,
  seen: Seen,
): Promise<Coverage & { branches: Branch[] }> {
  const found: Branch[] = [];
  const search: Search = {
    seen: emptySeen(Math.min(seen.hashes.length, 2 ** 20)),
    reconciles: 0,
    counts: {},
    onBranch: (branch) => found.push(branch),
  };
  await follow(search, { ...(await given(description)), lenient: true, reconciles: 0 }, budget);
  const undisturbed = found.slice();
  for (const branch of undisturbed) await disturb(search, branch);
  for (const branch of found) addMarks(seen, branch.hash, bitsUpTo(branch.budget));
  const { reconciles, counts, failure } = search;
  return { branches: found.slice(undisturbed.length), reconciles, counts, failure };
}

/** A state that was explored with a larger budget needs no second look. */
function bitsUpTo({ faults, edits }: Budget): number {
  let bits = 0;
  for (let f = 0; f <= faults; f++) for (let e = 0; e <= edits; e++) bits |= 1 << (4 * f + e);
  return bits;
}

/** Runs to the end, or to a state that is known to get there. Then disturbs each new state on the way. */
async function follow(search: Search, simulation: Simulation, budget: Budget): Promise<void> {
  const bits = bitsUpTo(budget);
  const path = new Map<bigint, Simulation>();
  const ending = await converge(simulation, () => {
    const hash = fingerprint(simulation);
    if (hasMarks(search.seen, hash, bits)) return true;
    if (!path.has(hash)) path.set(hash, fork(simulation));
    return false;
  });
  search.reconciles += simulation.reconciles;
  for (const name of new Set([ending, ...simulation.limits])) {
    if (name) search.counts[name] = (search.counts[name] ?? 0) + 1;
  }
  if (simulation.violation) search.failure ??= transcriptOf(simulation);
  const claimed = [...path].filter(([hash]) => addMarks(search.seen, hash, bits));
  for (const [hash, state] of claimed) {
    if (!search.failure) await search.onBranch({ hash, state: { ...state, reconciles: 0, limits: [] }, budget });
  }
}

async function disturb(search: Search, { state: origin, budget: { faults, edits } }: Branch): Promise<void> {
  const branch = async (lines: string[], budget: Budget): Promise<void> => {
    const simulation = fork(origin);
    for (const line of lines) await perform(simulation, line);
    if (!search.failure) await follow(search, simulation, budget);
  };
  if (edits > 0) for (const line of editsOf(origin)) await branch([line], { faults, edits: edits - 1 });
  if (faults === 0) return;
  for (const line of faultsOf(origin)) await branch([line], { faults: faults - 1, edits });
  for (const fault of ['die-after', 'lose-reply'] as const) {
    for (let nth = 1; !search.failure; nth++) {
      const simulation: Simulation = { ...fork(origin), plannedFault: { fault, at: 'write', skip: nth - 1 } };
      await tick(simulation);
      search.reconciles += simulation.plannedFault ? 1 : 0;
      if (simulation.plannedFault) break;
      await follow(search, simulation, { faults: faults - 1, edits });
    }
  }
}

/** Each edit switches between two values, so a second edit may revert the first. */
function editsOf({ state }: Simulation): string[] {
  if (isTearingDown(state)) return [];
  const flips = (role: Role): string[] => {
    const { version, replicas } = objectOf(state, role)?.spec ?? {};
    if (!version || replicas === undefined) return [];
    return [
      `set ${role} version ${VERSIONS[role].find((other) => other !== version)}`,
      `set ${role} replicas ${4 - replicas}`,
    ];
  };
  // Only a cluster that names its endpoint mode changes it.
  const mode = objectOf(state, 'etcd')?.spec.endpointMode;
  const otherMode = mode ? [`set etcd endpoint-mode ${mode === 'Stable' ? 'Direct' : 'Stable'}`] : [];
  return [...flips('etcd'), ...flips('cp'), ...otherMode, 'delete-cluster'];
}

function faultsOf({ state }: Simulation): string[] {
  const up = state.servers.filter((server) => !server.outage);
  const nameOf = ({ machine }: Server): string => shortName(machine);
  return [
    ...up.map((server) => `stop ${nameOf(server)}`),
    ...up.filter((server) => server.member && !isLeader(state, server)).map((server) => `elect ${nameOf(server)}`),
  ];
}
