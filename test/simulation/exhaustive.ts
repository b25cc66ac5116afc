import { converge, tick } from './clock.ts';
import { perform } from './commands.ts';
import { fingerprint } from './fingerprint.ts';
import { given } from './history.ts';
import { fork, transcriptOf, type Simulation } from './simulation.ts';
import { isLeader, isTearingDown, objectOf } from './truth.ts';
import { VERSIONS } from './worlds.ts';

/**
 * Every placement of a few faults and edits, between any two passes and at any write within one. Between them the
 * world goes at its usual pace. From each state that is reached the cluster is run until it has converged.
 */

export interface Bounds {
  given: string;
  faults: number;
  edits: number;
}

export interface Coverage {
  states: number;
  passes: number;
  counts: Record<string, number>;
  failure?: string;
}

interface Search extends Coverage {
  /** For each fingerprint, a bit for each remaining budget with which it has been explored. */
  seen: Map<string, number>;
}

type Budget = Pick<Bounds, 'faults' | 'edits'>;

export async function exhaust({ given: description, ...budget }: Bounds): Promise<Coverage> {
  const search: Search = { seen: new Map(), states: 0, passes: 0, counts: {} };
  await follow(search, { ...(await given(description)), passes: 0 }, budget);
  const { seen, ...coverage } = search;
  return { ...coverage, states: seen.size };
}

/** A state that was explored with a larger budget needs no second look. */
function bitsUpTo({ faults, edits }: Budget): number {
  let bits = 0;
  for (let f = 0; f <= faults; f++) for (let e = 0; e <= edits; e++) bits |= 1 << (4 * f + e);
  return bits;
}

/** Runs to the end, or to a state that is known to get there. Then disturbs each new state on the way. */
async function follow(search: Search, simulation: Simulation, budget: Budget) {
  const bits = bitsUpTo(budget);
  const path = new Map<string, Simulation>();
  const ending = await converge(simulation, () => {
    const print = fingerprint(simulation);
    if (((search.seen.get(print) ?? 0) & bits) === bits) return true;
    if (!path.has(print)) path.set(print, fork(simulation));
    return false;
  });
  search.passes += simulation.passes;
  for (const name of new Set([ending, ...simulation.limits])) {
    if (name) search.counts[name] = (search.counts[name] ?? 0) + 1;
  }
  if (simulation.violation) search.failure ??= transcriptOf(simulation);
  for (const print of path.keys()) search.seen.set(print, (search.seen.get(print) ?? 0) | bits);
  for (const state of path.values()) {
    if (!search.failure) await disturb(search, { ...state, passes: 0, limits: [] }, budget);
  }
}

async function disturb(search: Search, origin: Simulation, { faults, edits }: Budget) {
  const branch = async (lines: string[], budget: Budget) => {
    const simulation = fork(origin);
    for (const line of lines) await perform(simulation, line);
    if (!search.failure) await follow(search, simulation, budget);
  };
  if (edits > 0) for (const line of editsOf(origin)) await branch([line], { faults, edits: edits - 1 });
  if (faults === 0) return;
  for (const line of faultsOf(origin)) await branch([line], { faults: faults - 1, edits });
  for (const mishap of ['die-after', 'lose-reply']) {
    for (let nth = 1; !search.failure; nth++) {
      const simulation = { ...fork(origin), trap: { mishap, at: 'write', skip: nth - 1 } };
      await tick(simulation);
      search.passes += simulation.trap ? 1 : 0;
      if (simulation.trap) break;
      await follow(search, simulation, { faults: faults - 1, edits });
    }
  }
}

/** Each changes to the other of two values, so a second edit may revert the first. */
function editsOf({ state }: Simulation): string[] {
  if (isTearingDown(state)) return [];
  const flips = (role: string) => {
    const { version, replicas } = objectOf(state, role)?.spec ?? {};
    if (!version) return [];
    return [
      `set ${role} version ${VERSIONS[role].find((other) => other !== version)}`,
      `set ${role} replicas ${4 - replicas}`,
    ];
  };
  return [...flips('etcd'), ...flips('cp'), 'delete-cluster'];
}

function faultsOf({ state }: Simulation): string[] {
  const up = state.servers.filter((server) => !server.outage);
  const nameOf = ({ machine }) => machine.replace('demo-', '');
  return [
    ...up.map((server) => `stop ${nameOf(server)}`),
    ...up.filter((server) => server.member && !isLeader(state, server)).map((server) => `elect ${nameOf(server)}`),
  ];
}
