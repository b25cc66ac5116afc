import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { writePlaces } from '../../functions/features/turns/effects/policies.ts';
import { reconcile } from '../../functions/reconcile/reconcile.ts';
import { CLUSTERS } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { placesOf, ROLLOUT_POLICIES } from '../../lib/api/rollout-policy.ts';
import { KubeError } from '../../lib/kube/api.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { CRDS } from '../../lib/kube/resources.ts';
import { watchRolloutPolicies } from '../../services/watcher/rollout-policies.ts';
import { modelClients } from '../../tools/model/clients.ts';
import { all, amend } from '../../tools/model/objects.ts';
import { machinesOf } from '../../tools/simulator/cluster/queries.ts';
import { playScript } from '../../tools/simulator/commands/history.ts';
import { perform } from '../../tools/simulator/commands/perform.ts';
import { sleep } from '../../tools/simulator/engine/clock.ts';
import { eventually, memoryLog, startKubernetes } from '../support/programs/backing-services.ts';

/**
 * The policies are in a real API server. Each cluster is a model in a namespace of its own, and two workers run the real
 * reconcile for every cluster at once.
 */

const ORDER = { label: 'stage', values: ['canary', 'test'] };
const SILENT = { debug() {}, info() {}, warn() {} };
let k8s, conflicts;

beforeAll(async () => {
  k8s = await startKubernetes();
  await eventually(() => k8s.kube.list(ROLLOUT_POLICIES));
});
afterEach(async () => {
  for (const { metadata } of await k8s.kube.list(ROLLOUT_POLICIES).catch(() => []))
    await k8s.kube.delete(ROLLOUT_POLICIES, metadata);
});
afterAll(() => k8s?.remove());

const addPolicy = (name, spec) =>
  k8s.kube.create(ROLLOUT_POLICIES, { metadata: { name }, spec: { clusterSelector: {}, maxConcurrent: 1, ...spec } });
const entriesOf = async (name) =>
  placesOf(await k8s.kube.get(ROLLOUT_POLICIES, { name })).clusters.map(({ cluster, state }) => `${cluster} ${state}`);

async function startFleet(labels: Record<string, object>) {
  const clusters = new Map();
  for (const name of Object.keys(labels)) clusters.set(name, await playScript('given cp=1'));
  const stateOf = (name) => clusters.get(name).state;
  const label = (name, given) => amend(stateOf(name), all(stateOf(name), CLUSTERS)[0], { metadata: { labels: given } });
  for (const [name, given] of Object.entries(labels)) label(name, given);
  conflicts = 0;

  function clientsOf(own) {
    const clients = modelClients(stateOf(own));
    const kubeOf = (namespace) => modelClients(stateOf(namespace)).kube;
    const isOther = (namespace) => namespace !== own && namespace in labels;
    const listAll = async (kind, selection, namespace) =>
      (await kubeOf(namespace).list(kind, selection)).map((it) => ({ ...it, metadata: { ...it.metadata, namespace } }));
    const kube = {
      ...clients.kube,
      get: async (kind, name) =>
        isOther(name.namespace)
          ? clusters.has(name.namespace)
            ? kubeOf(name.namespace).get(kind, name)
            : undefined
          : clients.kube.get(kind, name),
      async list(kind, selection) {
        if (kind === ROLLOUT_POLICIES) return fleet.listPolicies();
        if (selection?.namespace)
          return kubeOf(isOther(selection.namespace) ? selection.namespace : own).list(kind, selection);
        fleet.listed.push(kind.kind);
        return (await Promise.all([...clusters.keys()].map((each) => listAll(kind, selection, each)))).flat();
      },
      patch: (kind, ...rest) =>
        kind === ROLLOUT_POLICIES
          ? k8s.kube.patch(kind, ...rest).catch((error) => {
              if (error.reason === 'Conflict') conflicts++;
              throw error;
            })
          : clients.kube.patch(kind, ...rest),
    };
    return { ...clients, kube };
  }

  const planeOf = (name) => all(stateOf(name), CONTROL_PLANES)[0];
  const rolling = () => [...clusters.keys()].filter((name) => machinesOf(stateOf(name), 'cp').length > 1);
  const fleet = {
    clusters,
    label,
    /** The clusters, in the order in which they first had a second machine. */
    started: [],
    peak: 0,
    /** The kind of each list across all namespaces. */
    listed: [],
    /** The clusters that no worker gets round to. */
    neglected: [],
    listPolicies: () => k8s.kube.list(ROLLOUT_POLICIES),
    settled: (name) => findCondition(planeOf(name), 'Settled'),
    status: (name) => planeOf(name).status.rollout,
    isDone: (name) =>
      fleet.settled(name)?.status === 'True' &&
      fleet.settled(name).observedGeneration === planeOf(name).metadata.generation,
    async each(line, names = [...clusters.keys()]) {
      for (const name of names) await perform(clusters.get(name), line);
    },
    async round(ms = 3000) {
      const workers = [...clusters.keys(), ...clusters.keys()].filter((name) => !fleet.neglected.includes(name));
      await Promise.all(
        workers.map((namespace) => reconcile(clientsOf(namespace), { namespace, name: 'demo' }, SILENT)),
      );
      fleet.peak = Math.max(fleet.peak, rolling().length);
      fleet.started.push(...rolling().filter((name) => !fleet.started.includes(name)));
      for (const simulation of clusters.values()) sleep(simulation, ms);
    },
    async run(rounds, ms?) {
      for (let left = rounds; left > 0; left--) await fleet.round(ms);
    },
    async until(isReached, afterRound?) {
      for (let round = 0; !isReached(); round++) {
        const states = [...clusters.keys()].map((name) => `${name}: ${fleet.settled(name)?.message}`);
        expect(round, states.join('\n')).toBeLessThan(250);
        await fleet.round();
        await afterRound?.(round);
      }
    },
    async finish(afterRound?) {
      await fleet.until(() => [...clusters.keys()].every(fleet.isDone), afterRound);
      await fleet.run(3);
    },
  };
  return fleet;
}

test('racing workers keep to the limit and the order, although status is wiped', async () => {
  const fleet = await startFleet({ p: {}, q: {}, r: {}, s: { stage: 'test' }, t: { stage: 'canary' } });
  await addPolicy('fleet', { maxConcurrent: 2, order: ORDER });
  // The change reaches the last group first.
  await fleet.each('set cp template b', ['p', 'q', 'r']);
  await fleet.run(3);
  expect(fleet.status('p')).toEqual({ phase: 'WaitingForTurn', policy: 'fleet', notBefore: expect.any(String) });
  await fleet.each('set cp template b', ['s', 't']);
  await fleet.finish(async (round) => {
    if (fleet.started.includes('s')) expect(machinesOf(fleet.clusters.get('t').state, 'cp')).toHaveLength(1);
    if (round % 9 === 4 && fleet.started.length < 5) await fleet.each('lose-status cp');
  });
  expect(fleet.started.slice(0, 2)).toEqual(['t', 's']);
  expect(fleet.started).toHaveLength(5);
  expect(fleet.peak).toBe(2);
  expect(conflicts).toBeGreaterThan(0);
  expect(await entriesOf('fleet')).toEqual([]);
});

test('a later group waits for one that is outside its window, which holds no place', async () => {
  const fleet = await startFleet({ p: {}, s: { stage: 'canary' }, t: { stage: 'canary' } });
  await addPolicy('fleet', { order: { ...ORDER, delaySeconds: 0 } });
  await fleet.each('window cp 600 60', ['s']);
  await fleet.each('set cp template b');
  await fleet.until(() => fleet.isDone('t'));
  await fleet.run(5, 30_000);
  expect(fleet.started).toEqual(['t']);
  expect(await entriesOf('fleet')).toEqual(['s/demo Due']);
  expect(fleet.settled('p').message).toContain('lets the clusters with stage=canary go first');
  await fleet.each('set cp template a', ['s']);
  await fleet.finish();
  expect(fleet.started).toEqual(['t', 'p']);
});

test('after a failed rollout no other starts, though there is room, until its cluster is gone', async () => {
  const fleet = await startFleet({ p: {}, q: {} });
  await addPolicy('fleet', { maxConcurrent: 2 });
  await fleet.each('set cp template no-image', ['p']);
  await fleet.until(() => fleet.status('p')?.phase === 'Failed');
  await fleet.each('set cp template b', ['q']);
  await fleet.run(10, 30_000);
  expect(fleet.started).toEqual(['p']);
  expect(fleet.settled('q').message).toContain('until the failed rollout of p/demo has ended');
  fleet.clusters.delete('p');
  await fleet.finish();
  expect(await entriesOf('fleet')).toEqual([]);
});

test('a second change goes to the earlier group first, although later clusters had their turn for the first', async () => {
  const fleet = await startFleet({ p: {}, q: {}, t: { stage: 'canary' } });
  await addPolicy('fleet', { order: ORDER });
  await fleet.each('set cp template b', ['p', 'q']);
  await fleet.until(() => fleet.started.length > 0);
  const isUpgraded = (name) =>
    machinesOf(fleet.clusters.get(name).state, 'cp').some(({ spec }) => spec.version === 'v1.34.3');
  await fleet.each('set cp version v1.34.3', ['p', 'q']);
  await k8s.kube.patch(ROLLOUT_POLICIES, { name: 'fleet' }, { spec: { maxConcurrent: 3 } });
  await fleet.run(12, 2000);
  expect(['p', 'q'].filter(isUpgraded)).toEqual([]);
  await fleet.each('set cp version v1.34.3', ['t']);
  await fleet.finish(() => {
    if (['p', 'q'].some(isUpgraded)) expect(fleet.isDone('t')).toBe(true);
  });
});

test.each([
  ['b', 1, 'Rolling'],
  ['no-image', 2, 'Failed'],
])('a replaced policy gets its places back before any cluster starts (%s)', async (template, maxConcurrent, state) => {
  const fleet = await startFleet({ p: {}, q: {} });
  await addPolicy('fleet', { maxConcurrent });
  await fleet.each(`set cp template ${template}`, ['p']);
  await fleet.until(() => fleet.started.length > 0 && fleet.status('p').phase === state);
  await fleet.each('set cp template b', ['q']);
  await k8s.kube.delete(ROLLOUT_POLICIES, { name: 'fleet' });
  await addPolicy('fleet', { maxConcurrent });
  fleet.neglected = ['p'];
  await fleet.run(8, 100);
  expect([fleet.started, await entriesOf('fleet')]).toEqual([['p'], [`p/demo ${state}`]]);
});

test('of all the clusters that see a free place, only one lists the fleet', async () => {
  const fleet = await startFleet({ p: {}, q: {}, r: {}, s: {} });
  await addPolicy('fleet', { order: { ...ORDER, delaySeconds: 0 } });
  await fleet.each('set cp template b');
  await fleet.until(() => fleet.started.length > 0);
  await fleet.run(3, 100);
  // The first two look for places that a new policy may lack, and the third for an earlier group.
  expect(fleet.listed).toEqual(['ControlPlane', 'EtcdCluster', 'Cluster']);
});

test('policies whose orders contradict each other let every cluster through, one at a time', async () => {
  const fleet = await startFleet({ p: { stage: 'test' }, q: { stage: 'canary' }, r: { stage: 'canary' } });
  await addPolicy('a', { order: { ...ORDER, delaySeconds: 0 } });
  await addPolicy('b', { order: { label: 'stage', values: ['test', 'canary'] } });
  await fleet.each('set cp template b');
  await fleet.finish();
  expect([fleet.peak, fleet.started.at(-1)]).toEqual([1, 'p']);
});

test('a policy covers only the clusters that it selects', async () => {
  const fleet = await startFleet({ p: { team: 'a' }, q: { team: 'b' }, r: {} });
  const matchExpressions = [
    { key: 'team', operator: 'Exists' },
    { key: 'team', operator: 'NotIn', values: ['b'] },
  ];
  await addPolicy('stop', { maxConcurrent: 0, clusterSelector: { matchExpressions } });
  await fleet.each('set cp template b');
  await fleet.run(8);
  expect(new Set(fleet.started)).toEqual(new Set(['q', 'r']));
});

test('policies that may not be read stop a rollout, and a settled cluster does not read them', async () => {
  const fleet = await startFleet({ p: {} });
  fleet.listPolicies = vi.fn(() => Promise.reject(new KubeError(403, 'Forbidden', 'rolloutpolicies is forbidden')));
  await fleet.run(2);
  expect(fleet.listPolicies).not.toHaveBeenCalled();
  await fleet.each('set cp template b');
  await fleet.run(5);
  expect([fleet.started, fleet.settled('p').reason]).toEqual([[], 'RolloutPolicyUnreadable']);
});

test('the watcher hears of a place that comes free, and not of one that is taken', async () => {
  const fleet = await startFleet({ p: {} });
  const stop = new AbortController();
  const onRoom = vi.fn();
  const cache = watchRolloutPolicies(onRoom);
  try {
    await cache.start(k8s.kube, stop.signal, { log: memoryLog().log });
    const { metadata } = await addPolicy('fleet', {});
    await writePlaces(k8s.kube, await k8s.kube.get(ROLLOUT_POLICIES, metadata), { completeFor: metadata.uid });
    await fleet.each('set cp template b');
    await fleet.until(() => fleet.started.length > 0);
    await eventually(() => expect(cache.get({ name: 'fleet' }).entries).toEqual(['p/demo Rolling']));
    expect(onRoom).not.toHaveBeenCalled();
    await fleet.finish();
    await eventually(() => expect(onRoom).toHaveBeenCalledOnce());
  } finally {
    stop.abort();
  }
});

test.each([
  [{ maxConcurrent: -1 }, /maxConcurrent/],
  [{ clusterSelector: { matchExpressions: [{ key: 'a', operator: 'In' }] } }, /must have values for In and NotIn/],
  [{ order: { label: 'a b', values: ['a'] } }, /order.label/],
  [{ order: { label: 'a', values: ['a', 'a'] } }, /Duplicate value/],
])('the policy %j is refused', (spec, message) => expect(addPolicy('bad', spec)).rejects.toThrow(message));

// This comes last, because it removes the CRD.
test('without the CRD there is no limit', async () => {
  await k8s.kube.delete(CRDS, { name: 'rolloutpolicies.quorate.cluster.x-k8s.io' });
  await eventually(() => expect(k8s.kube.list(ROLLOUT_POLICIES)).rejects.toMatchObject({ reason: 'NotFound' }));
  const fleet = await startFleet({ p: {} });
  await fleet.each('set cp template b');
  await fleet.finish();
  expect(fleet.started).toEqual(['p']);
});
