import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { destroy } from '../support/sandbox/e2e.ts';
import { firstMemberReached, forwardingToVoters } from '../support/sandbox/forwarders.ts';
import { TestSandbox } from '../support/sandbox/test-sandbox.ts';
import { ON_REAL_MACHINES, TO } from '../support/objects/versions.ts';
import { FORWARDER_FAULTS, MANAGEMENT_FAULTS, MEMBER_FAULTS } from './faults.ts';
import { checkUnderLoad } from './checks.ts';
import { drawRounds, keyOf, upTo } from './seeds.ts';

const WITHIN_STAGE_MS = 3000;
const remediation = { unhealthyAfterSeconds: 15, retryPeriodSeconds: 0 };
const external = (replicas) => ({ etcd: { replicas, remediation }, controlPlane: { remediation } });
const stacked = { controlPlane: { replicas: 3, remediation } };
const stable = (replicas) => ({
  etcd: { replicas, remediation, endpointMode: 'Stable' },
  controlPlane: { remediation },
});
/** Gives a shape several API servers, which are all replaced at once. */
const surging = (shape, replicas) => ({
  ...shape,
  controlPlane: {
    remediation,
    replicas,
    rollout: { strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: replicas } } },
  },
});
const upgrade = (cluster) => cluster.upgrade(TO);
const killLeader = (cluster, broken) => MEMBER_FAULTS['etcd leader killed'](undefined, cluster, broken);
const changeMode = (endpointMode) => (cluster) => cluster.edit('etcd', { endpointMode });
const scale = (kind, replicas) => (cluster) => cluster.edit(kind, { replicas });

/**
 * `most` is the bound on machines. `stages` is how often a Machine is created, deleted or gone when nothing disturbs the
 * work. `robust` work leaves room for a fault in a member.
 */
const WORK = {
  'external upgrade': { stages: 12, shape: external(3), most: [6, 2], robust: true, start: upgrade },
  'one-member upgrade': { stages: 6, shape: external(1), most: [2, 2], start: upgrade },
  'external 3 → 5': { stages: 5, shape: external(3), most: [10, 2], robust: true, start: scale('etcd', 5) },
  'external 3 → 1': { stages: 7, shape: external(3), most: [6, 2], start: scale('etcd', 1) },
  'external repair': { stages: 6, shape: external(3), most: [3, 2], start: killLeader },
  'stacked upgrade': {
    stages: 9,
    shape: stacked,
    most: [0, 4],
    robust: true,
    start: (cluster) => cluster.edit('controlPlane', { version: TO.kubernetes }),
  },
  'stacked 3 → 1': { stages: 4, shape: stacked, most: [0, 4], start: scale('controlPlane', 1) },
};

/** Where only etcd changes, the bound of one control-plane machine shows that no API server was replaced. */
const PRIVATE_WORK = {
  'stable upgrade': { stages: 12, shape: stable(3), most: [6, 2], robust: true, start: upgrade },
  'stable parallel upgrade': { stages: 15, shape: surging(stable(3), 2), most: [6, 4], robust: true, start: upgrade },
  'stable one-member upgrade': { stages: 6, shape: stable(1), most: [2, 2], start: upgrade },
  'stable 3 → 5': { stages: 2, shape: stable(3), most: [10, 1], robust: true, start: scale('etcd', 5) },
  'stable 3 → 1': { stages: 4, shape: stable(3), most: [6, 1], start: scale('etcd', 1) },
  'stable repair': { stages: 3, shape: stable(3), most: [3, 1], start: killLeader },
};

const STABLE_WORK = {
  ...PRIVATE_WORK,
  'Direct → Stable': {
    stages: 6,
    shape: surging(external(3), 2),
    most: [3, 4],
    robust: true,
    start: changeMode('Stable'),
  },
  'Stable → Direct': {
    stages: 6,
    shape: surging(stable(3), 2),
    most: [3, 4],
    robust: true,
    start: changeMode('Direct'),
  },
};

const WORK_BY_MODE = { direct: WORK, stable: STABLE_WORK, private: PRIVATE_WORK };

/** Of every four seeds, one has stable endpoints, and one has those on a private network. */
function modeOf(seed) {
  const mode = process.env.CHAOS_MODE ?? ['private', 'direct', 'direct', 'stable'].at(seed % 4);
  if (!Object.hasOwn(WORK_BY_MODE, mode))
    throw new Error(`CHAOS_MODE must be direct, stable or private, not "${mode}".`);
  // On real machines, a private network would also hide the members from this test's own checks.
  return mode === 'private' && ON_REAL_MACHINES ? 'stable' : mode;
}

const FAULTS = { ...MANAGEMENT_FAULTS, ...MEMBER_FAULTS, ...FORWARDER_FAULTS };
const moment = upTo(10_000).map((point) => point / 10_001);
const rounds = await drawRounds(
  {
    direct: keyOf(WORK),
    management: fc.tuple(moment, keyOf(MANAGEMENT_FAULTS)),
    member: fc.tuple(moment, keyOf(MEMBER_FAULTS)),
    stable: keyOf(STABLE_WORK),
    private: keyOf(PRIVATE_WORK),
    forwarder: fc.tuple(moment, keyOf(FORWARDER_FAULTS)),
  },
  50,
);

// A round has a sandbox to itself, and leaves it for the next if it passes.
const idle = [];
afterAll(() => Promise.all(idle.map((sandbox) => sandbox.down())));

for (const { seed, management, member, forwarder, ...works } of rounds) {
  const mode = modeOf(seed);
  const privateNetwork = mode === 'private';
  const { shape, stages, most, robust, start } = WORK_BY_MODE[mode][works[mode]];
  // During a change of mode, there may be no forwarder when its fault is due.
  const keepsForwarders = Object.hasOwn(PRIVATE_WORK, works[mode]);
  const faults = [management, ...(robust ? [member] : []), ...(keepsForwarders ? [forwarder] : [])];
  const work = `${works[mode]}${privateNetwork ? ' on a private network' : ''}`;
  const title = `seed ${seed}: ${work}; ${faults.map(([at, fault]) => `${fault} at ${Math.floor(at * 100)}%`).join('; ')}`;

  // Sandboxes with real machines take turns in the tests' network namespace.
  const options = { concurrent: !ON_REAL_MACHINES, timeout: (ON_REAL_MACHINES ? 30 : 10) * 60_000 };
  test(title, options, async ({ onTestFailed }) => {
    const sandbox = idle.pop() ?? new TestSandbox();
    onTestFailed(() => sandbox.down({ keepFiles: true }));
    if (sandbox.dir === '') await sandbox.up();
    const cluster = await sandbox.apply(`round-${seed}`, { ...shape, privateNetwork });
    if (privateNetwork) await firstMemberReached(cluster);
    await cluster.settled();

    // Faults are placed by progress: the clock would put them all in the first steps on a slow machine.
    const origin = cluster.history.length;
    const inflict = async ([at, fault], broken) => {
      await cluster.until(`it is time for "${fault}"`, async () => {
        const stage = cluster.history.length - origin;
        // The other fault may have made the work shorter.
        return stage >= Math.floor(at * stages) || (stage > 0 && (await cluster.waits()).length === 0);
      });
      await sleep(((at * stages) % 1) * WITHIN_STAGE_MS);
      await FAULTS[fault](sandbox, cluster, broken);
    };
    const change = async (broken) => {
      await start(cluster, broken);
      await Promise.all(faults.map((fault) => inflict(fault, broken)));
      // After a late fault, `Settled` may date from before it.
      await sandbox.severalReconciles();
      await cluster.until('it is settled, with every member running', async () => {
        const before = await cluster.waits();
        const members = await cluster.members();
        return before.length === 0 && members.every(({ name }) => cluster.process('etcd', name));
      });
    };
    const figures = await checkUnderLoad(
      sandbox,
      cluster,
      mode === 'direct' ? change : () => forwardingToVoters(cluster, change),
    );
    expect(cluster.peak.etcd).toBeLessThanOrEqual(most[0]);
    expect(cluster.peak.controlPlane).toBeLessThanOrEqual(most[1]);
    console.log(`seed ${seed}: ${figures}, ${cluster.history.length - origin} stages`);
    await destroy(cluster);
    cluster.close();
    // The workers stay behind a relay, which would hide a refused connection from a later round.
    if (privateNetwork) await sandbox.down();
    else idle.push(sandbox);
  });
}
