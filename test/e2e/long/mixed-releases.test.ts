import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeEach, expect, test, vi } from 'vitest';
import { MACHINES } from '../../../lib/api/cluster-api.ts';
import { all } from '../../../tools/model/objects.ts';
import { given } from '../../../tools/simulator/commands/history.ts';
import { perform } from '../../../tools/simulator/commands/perform.ts';
import { converge } from '../../../tools/simulator/engine/clock.ts';
import { transcriptOf } from '../../../tools/simulator/engine/simulation.ts';
import { LIMITS } from '../../../tools/simulator/invariants/checks.ts';
import { differenceFromSpec } from '../../../tools/simulator/invariants/convergence.ts';
import { EARLIER_REVISION, unpackEarlierRelease } from '../../support/programs/earlier-release.ts';

/**
 * An earlier release's `reconcile` and this one's take turns on the simulator's model, under its checks. It starts no
 * process, and leaves the queues and the webhook of that release to upgrade-quorate.test.ts.
 */

const workers = vi.hoisted(() => ({ earlier: undefined, isEarliersTurn: () => false, steps: [] }));

vi.mock('../../../functions/reconcile/reconcile.ts', async (importOriginal) => {
  const present = await importOriginal();
  async function reconcile(clients, key, log) {
    if (!workers.isEarliersTurn()) return present.reconcile(clients, key, log);
    const outcome = await workers.earlier(clients, key, log);
    if (outcome.kind === 'stepped') workers.steps.push(outcome.step);
    return outcome;
  }
  return { ...present, reconcile };
});

const release = unpackEarlierRelease();
const SEEDS = Array.from({ length: 20 }, (_, index) => 7919 * (index + 1));
const SHAPES = ['etcd=3 cp=2', 'etcd=1 cp=1', 'cp=3', 'etcd=3 cp=2 kubeadm'];
const isFirstRelease = release && existsSync(join(release.dir, 'functions/reconcile.ts'));

if (isFirstRelease) {
  const { reconcile } = await import(join(release.dir, 'functions/reconcile.ts'));
  workers.earlier = (clients, ...rest) => {
    const forwardedEtcd = (access, pod, ca) => clients.forwardedEtcd(access, { pod, port: 2379 }, ca);
    return reconcile({ ...clients, knock: clients.probePort, forwardedEtcd }, ...rest);
  };
  // 0.1.0 puts no hash in a machine's name, and adds a learner without asking whether it has its certificate.
  LIMITS.push('own-machines', 'certificate-first');
} else if (release) {
  workers.earlier = (await import(join(release.dir, 'functions/reconcile/reconcile.ts'))).reconcile;
}

beforeEach(({ skip }) => skip(!release, `This clone lacks the revision ${EARLIER_REVISION}. Fetch its history.`));
afterAll(() => release?.remove());

/** A cluster that this release has settled. From then on, the earlier one runs this share of the reconciles. */
async function mixed(shape, share, seed) {
  Object.assign(workers, { isEarliersTurn: () => false, steps: [] });
  const simulation = { ...(await given(shape)), timingSeed: seed };
  workers.isEarliersTurn = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647 < share;
  return simulation;
}

async function upgrade(simulation, shape) {
  if (shape.includes('etcd=')) await perform(simulation, 'set etcd version 3.6.5');
  await perform(simulation, 'set cp version v1.34.3');
  // Two releases keep rewriting each other's status, so this does not wait for the writes to end.
  await converge(simulation, () => !differenceFromSpec(simulation));
}

async function expectSettledByPresentRelease(simulation) {
  workers.isEarliersTurn = () => false;
  await converge(simulation);
  expect(simulation.violation, transcriptOf(simulation)).toBeUndefined();
  expect(differenceFromSpec(simulation)).toBeUndefined();
}

const machinesOf = ({ state }) => all(state, MACHINES).map(({ metadata }) => metadata.name);

test.each(SHAPES)('%s is upgraded by both releases side by side', async (shape) => {
  const steps = [];
  for (const seed of SEEDS) {
    const simulation = await mixed(shape, 0.5, seed);
    await upgrade(simulation, shape);
    await expectSettledByPresentRelease(simulation);
    steps.push(...workers.steps);
  }
  expect(steps).toEqual(expect.arrayContaining(['delete-machine', 'remove-member']));
});

test.each(SHAPES)(
  '%s keeps its machines when Quorate is rolled back, is upgraded by that release, and is taken back',
  async (shape) => {
    const simulation = await mixed(shape, 1, SEEDS[0]);
    const before = machinesOf(simulation);
    await perform(simulation, 'wait 3600');
    expect(machinesOf(simulation)).toEqual(before);
    await upgrade(simulation, shape);
    const after = machinesOf(simulation);
    expect(after.filter((name) => before.includes(name))).toEqual(['worker']);
    await expectSettledByPresentRelease(simulation);
    expect(machinesOf(simulation)).toEqual(after);
  },
);

test.runIf(isFirstRelease)('0.1.0 harms a cluster with stable endpoints, as the manual warns', async () => {
  const simulation = await mixed('etcd=3 cp=2 stable', 1, SEEDS[0]);
  await upgrade(simulation, 'etcd=3');
  expect(simulation.violation).toMatchObject({ invariant: 4 });
});
