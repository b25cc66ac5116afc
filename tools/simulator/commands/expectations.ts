import { expect } from 'vitest';
import { kubeadmConfigIn } from '../../model/boot.ts';
import { memberOn } from '../../model/etcd.ts';
import { all } from '../../model/objects.ts';
import { endpointAt } from '../../model/state.ts';
import { isApiUp, storageOf } from '../../model/workload.ts';
import { findCondition } from '../../../lib/kube/objects.ts';
import { plainNames } from '../../../test/support/objects/machine-names.ts';
import { ties } from './migration.ts';
import { linesOf, type Simulation } from '../engine/simulation.ts';
import * as truth from '../cluster/queries.ts';

/** What a scenario can say after `expect`. The invariants are checked throughout, and need no mention. */

const short = truth.shortName;

const EXPECTATIONS = {
  /** How many times a step has been completed. */
  steps(simulation, step, count) {
    expect(linesOf(simulation).filter((line) => line.step === step)).toHaveLength(Number(count));
  },
  /** These come in this order. Each is a step, or part of a line with `_` for a space. */
  order(simulation, ...marks) {
    const lines = linesOf(simulation);
    const places = marks.map((mark) =>
      lines.findIndex(({ step, text }) => step === mark || text.includes(mark.replaceAll('_', ' '))),
    );
    expect(places).not.toContain(-1);
    expect(places).toEqual(places.toSorted((a, b) => a - b));
  },
  /** How many machines of this role have been switched on. */
  created(simulation, role, count) {
    const pattern = new RegExp(`-${role}-\\d+ is powered on`);
    expect(linesOf(simulation).filter(({ text }) => pattern.test(text))).toHaveLength(Number(count));
  },
  machines({ state }, role, ...names) {
    expect(truth.machinesOf(state, role).map(({ metadata }) => short(metadata.name))).toEqual(names);
  },
  objects({ state }, kind, ...names) {
    expect(all(state, { kind }).map(({ metadata }) => short(metadata.name))).toEqual(names);
  },
  /** A learner has a `?` in front. */
  members(simulation, ...names) {
    const { members } = truth.etcdOf(simulation);
    expect(members.map(({ name, learner }) => `${learner ? '?' : ''}${short(name) || 'unstarted'}`)).toEqual(names);
  },
  published({ state }, ...names) {
    expect(truth.reportedEndpoints(state)).toEqual(
      names.map((name) => endpointAt(truth.serverFor(state, name).address)),
    );
  },
  serving({ state }, name) {
    const server = name && truth.serverFor(state, name);
    expect(name ? (server.role === 'cp' ? storageOf : memberOn)(state, server) : isApiUp(state)).toBeTruthy();
  },
  reason({ state }, role, reason) {
    expect(findCondition(truth.objectOf(state, role), 'Settled')).toMatchObject({ reason });
  },
  /** The Machines whose `UpToDate` condition is false. */
  outdated({ state }, role, ...names) {
    const marked = truth.machinesOf(state, role).filter((each) => findCondition(each, 'UpToDate')?.status === 'False');
    expect(marked.map(({ metadata }) => short(metadata.name))).toEqual(names);
  },
  zones({ state }, role, ...zones) {
    expect(
      truth
        .machinesOf(state, role)
        .map(({ spec }) => spec.failureDomain)
        .sort((a, b) => a.localeCompare(b)),
    ).toEqual(zones);
  },
  /** The phases of the EtcdBackups or the EtcdRestores, oldest first. */
  phases: ({ state }, kind, ...phases) =>
    expect(all(state, { kind }).map(({ status }) => status?.phase)).toEqual(phases),
  stored: ({ state }, count) => expect(state.bucket ?? []).toHaveLength(Number(count)),
  condition: ({ state }, role, type, reason) =>
    expect(
      findCondition(truth.ROLES.includes(role) ? truth.objectOf(state, role) : all(state, { kind: role })[0], type),
    ).toMatchObject({ reason }),
  /** Each Machine has the label of its role. */
  labelled({ state }) {
    for (const role of truth.ROLES) {
      for (const { metadata } of truth.machinesOf(state, role))
        expect(truth.roleOf({ metadata: { labels: metadata.labels } })).toBe(role);
    }
  },
  /** The reason of `Settled` on the neighbour's EtcdCluster. */
  neighbour: ({ neighbour }, reason) =>
    expect(findCondition(neighbour.EtcdCluster[0], 'Settled')).toMatchObject({ reason }),
  /** The version and the template of every server of this role. */
  runs: ({ state }, role, ...words) =>
    expect([...new Set(truth.serversOf(state, role).map(({ version, template }) => `${version} ${template}`))]).toEqual(
      [words.join(' ')],
    ),
  /** The status of `Available`. */
  available: ({ state }, role, status) =>
    expect(findCondition(truth.objectOf(state, role), 'Available')).toMatchObject({ status }),
  /** The message of a condition has these words. */
  message: ({ state }, role, type, ...words) =>
    expect(plainNames(findCondition(truth.objectOf(state, role), type).message)).toContain(words.join(' ')),
  /** What status offers to recover from: `member`, `backup` or both. */
  choices({ state }, ...sources) {
    const { choices = [] } = truth.objectOf(state, 'etcd').status.recovery ?? {};
    expect(choices.map(({ member }) => (member ? 'member' : 'backup'))).toEqual(sources);
  },
  /** The revision of the snapshot that the etcd in use was started from. */
  'restored-from': (simulation, revision) => expect(truth.etcdOf(simulation).restoredFrom).toBe(Number(revision)),
  nodes: ({ state }, ...names) => expect(state.nodes.map(({ machine }) => short(machine))).toEqual(names),
  untied: ({ state }) => expect(ties(state)).toEqual([]),
  'etcd-clusters': ({ state }, count) => expect(state.etcds).toHaveLength(Number(count)),
  'kubeadm-config': ({ state }, ...words) => expect(kubeadmConfigIn(state)).toContain(words.join(' ')),
  /** Every trap has been sprung, so the scenario has tested what it says. */
  faults: ({ faults, trap }, count) => expect({ faults, trap }).toEqual({ faults: Number(count), trap: undefined }),
  limit: ({ limits }, ...words) => expect(limits).toContain(`limit: ${words.join(' ')}`),
};

export function checkExpectation(simulation: Simulation, [name, ...words]: string[]) {
  try {
    EXPECTATIONS[name](simulation, ...words);
  } catch (error) {
    throw new Error(`expect ${name} ${words.join(' ')}: ${error.message}\n${JSON.stringify(error.actual)}`, {
      cause: error,
    });
  }
}
