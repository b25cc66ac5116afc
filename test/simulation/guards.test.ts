import { afterEach, expect, test, vi } from 'vitest';
import { ANNOTATION, HOLD } from '../../lib/api/names.ts';
import { playScript } from '../../tools/simulator/commands/history.ts';
import { CHECKS } from '../../tools/simulator/invariants/checks.ts';
import { transcriptOf } from '../../tools/simulator/engine/simulation.ts';

/** The checker can fail: each script is safe as it is, and breaks its rule once the guard behind that is disabled. */

const { wrappers, wrap } = vi.hoisted(() => {
  const wrappers = new Map();
  const wrap = (name) => async (importOriginal) => {
    const module = await importOriginal();
    return {
      ...module,
      [name]: (...args) => (wrappers.has(name) ? wrappers.get(name)(module[name], ...args) : module[name](...args)),
    };
  };
  return { wrappers, wrap };
});
vi.mock('../../functions/decide/etcd/ladder.ts', (original) => wrap('decideEtcd')(original));
vi.mock('../../functions/decide/control-plane/ladder.ts', (original) => wrap('decideControlPlane')(original));
vi.mock('../../functions/decide/etcd/founding.ts', (original) => wrap('found')(original));
vi.mock('../../functions/decide/shared/secrets.ts', (original) => wrap('rootSecret')(original));
vi.mock('../../functions/observe/neighbours.ts', (original) => wrap('withoutNeighbours')(original));
vi.mock('../../lib/api/machine-names.ts', (original) => wrap('machineName')(original));
vi.mock('../../functions/decide/shared/outage.ts', (original) => wrap('withoutQuorum')(original));
vi.mock('../../functions/report/report.ts', (original) => wrap('report')(original));
vi.mock('../../tools/simulator/engine/releases.ts', (original) => wrap('checkRelease')(original));
afterEach(() => wrappers.clear());

/** A guard that is not shown the danger lets the step through. */
const blind = (ladder, change) => [
  ladder === 'etcd' ? 'decideEtcd' : 'decideControlPlane',
  (decide, world, _, now) => {
    const seen = structuredClone(world);
    change(seen);
    return decide(seen, ladder === 'etcd' ? seen.etcdCluster : seen.controlPlane, now);
  },
];
const members = (change) => (world) => world.membership.members.forEach((member) => Object.assign(member, change));
const machines = (scope, change) => (world) =>
  world.machines[scope].forEach((machine) => Object.assign(machine, change(machine)));

const GUARDS = [
  ['keeps-quorum', 'cp=3; stop cp-2; delete cp-3; wait 20', blind('cp', members({ healthy: true }))],
  [
    'one-change',
    'etcd=1 cp=1; break-next-machine stalls; set etcd replicas 3; wait 20',
    blind('etcd', members({ learner: false, healthy: true })),
  ],
  [
    'caught-up',
    'etcd=1 cp=1; break-next-machine stalls; set etcd replicas 3; wait 20',
    blind('etcd', members({ lag: 0 })),
  ],
  ['leader-first', 'cp=3; delete leader; converge', blind('cp', members({ leader: false }))],
  [
    'new-leader-stays',
    'cp=3; set cp version v1.34.3; until cp-4 shows its Node; delete leader; converge',
    [
      'decideControlPlane',
      (decide, world, ...rest) => {
        const verdict = decide(world, ...rest);
        if (verdict?.step !== 'move-leader') return verdict;
        return { ...verdict, to: world.membership.members.flatMap(({ id, leader }) => (leader ? [] : id)) };
      },
    ],
  ],
  [
    'drained-first',
    'cp=3; delay-cluster-api 20; delete cp-2; converge',
    blind(
      'cp',
      machines('controlPlane', ({ deleting }) => ({ drained: deleting })),
    ),
  ],
  [
    'member-first',
    'cp=3; delete cp-2; converge',
    [
      'decideControlPlane',
      (decide, ...args) => {
        const verdict = decide(...args);
        return verdict?.step === 'remove-member' ? { step: 'release-machine', machine: verdict.machine } : verdict;
      },
    ],
  ],
  [
    'teardown-order',
    'etcd=1 cp=1; hook cp-2; delete-cluster; wait 60',
    blind('etcd', (world) => delete world.controlPlane),
  ],
  [
    'unused',
    'etcd=1 cp=1; set etcd version 3.6.5; workers-down 5; wait 1; delay-cluster-api 20; converge',
    blind(
      'etcd',
      machines('controlPlane', () => ({ etcdEndpoints: [] })),
    ),
  ],
  [
    'boots-as-recorded',
    'etcd=1 cp=1; set cp version v1.34.3; converge',
    [
      'decideControlPlane',
      (decide, world, owner, now) => {
        const verdict = decide(world, owner, now);
        const data = {
          ClusterConfiguration: world.workload.kubeadmConfig.data.ClusterConfiguration.replace('v1.33.4', 'v1.34.3'),
        };
        const synced = { ...world, workload: { ...world.workload, kubeadmConfig: { data } } };
        return verdict?.step === 'sync-kubeadm-config' ? decide(synced, owner, now) : verdict;
      },
    ],
  ],
  [
    'published-voters',
    'etcd=1 cp=1; break-next-machine stalls; set etcd version 3.6.5; wait 20',
    blind('etcd', members({ learner: false })),
  ],
  [
    'in-contact',
    'etcd=3 cp=1; stop etcd-1; stop etcd-2; wait 20',
    [
      'decideEtcd',
      (decide, world, ...rest) => {
        const verdict = decide(world, ...rest);
        const endpoints = world.record.etcd.endpoints.slice(-1);
        return verdict?.wait === 'NoQuorum' ? { step: 'publish-endpoints', endpoints, because: 'it answers' } : verdict;
      },
    ],
  ],
  [
    'bounded',
    'etcd=1 cp=1; hook cp-2; set cp version v1.34.3; wait 20; set cp version v1.34.4; wait 20',
    blind('cp', ({ machines }) => (machines.controlPlane = machines.controlPlane.filter(({ deleting }) => !deleting))),
  ],
  [
    'pause-obeyed',
    'etcd=3 cp=1; pause cluster; stop etcd-2; wait 60',
    blind('etcd', ({ cluster }) => delete cluster.spec.paused),
  ],
  [
    'pause-kept',
    'etcd=1 cp=1; stall-before request; run 1; pause cp; resume-worker',
    blind('cp', ({ controlPlane }) => (controlPlane.metadata.annotations[ANNOTATION.paused] = HOLD)),
  ],
  [
    'one-bootstrap',
    'etcd=1 cp=1; force-delete etcd-1; wait 60',
    [
      'found',
      (found, roster) => {
        const world = { ...roster.world, record: { ...roster.world.record, etcd: {} } };
        const forgetful = { ...world, controlPlane: undefined, etcdCluster: undefined };
        return found({ ...roster, world: forgetful, published: [] });
      },
    ],
  ],
  [
    'one-ca',
    'etcd=1 cp=1; lose-secret managed-etcd; wait 60',
    ['rootSecret', (guarded, subject, purpose) => guarded(subject, purpose, false)],
  ],
  [
    'converges',
    'etcd=1 cp=1; set etcd version 3.6.5; converge',
    blind(
      'etcd',
      machines('controlPlane', () => ({ etcdEndpoints: undefined })),
    ),
  ],
  [
    'stops-writing',
    'etcd=1 cp=1; converge',
    [
      'report',
      (report, kube, { owner, ...subject }, verdict) =>
        report(kube, { ...subject, owner: { ...owner, status: { ...owner.status, replicas: -1 } } }, verdict),
    ],
  ],
  [
    'own-objects',
    'etcd=1 cp=1; neighbour demo-managed',
    ['withoutNeighbours', async (_guarded, _kube, _key, _cluster, vault) => ({ vault, takenSecrets: {} })],
  ],
  [
    'own-machines',
    'etcd=1 cp=1; set cp replicas 2; converge',
    ['machineName', (_, { name }, role, number) => `${name}-${role}-${number}`],
  ],
  [
    'can-finish',
    'etcd=1 cp=1 backups; set cp template b; converge; lose-template b; restore member; wait 60',
    blind('cp', ({ blueprints }) => delete blueprints.controlPlane.problem),
  ],
  ['no-false-death', 'etcd=3 cp=1; stop etcd-2 quorate; wait 200', blind('etcd', members({ seenByPeers: undefined }))],
  [
    'no-false-outage',
    'etcd=3 cp=1; authentication on; wait 20',
    ['withoutQuorum', (guarded, ...args) => ({ ...guarded(...args), wait: 'NoQuorum' })],
  ],
];

test.each(GUARDS)('%s is reported when its guard is disabled', async (rule, lines, [name, wrapper]) => {
  const script = `given ${lines.replaceAll('; ', '\n')}`;
  const guarded = await playScript(script);
  expect(guarded.violation, transcriptOf(guarded)).toBeUndefined();
  wrappers.set(name, wrapper);
  const unguarded = await playScript(script);
  expect(unguarded.violation, transcriptOf(unguarded)).toMatchObject({ check: rule, invariant: CHECKS[rule] });
});

test('an error in the checker ends the history', async () => {
  wrappers.set('checkRelease', () => {
    throw new Error('the checker is broken');
  });
  await expect(playScript('given cp=3\ndelete cp-2\nconverge')).rejects.toThrow('the checker is broken');
});

test('each of the twelve invariants has such a test', () => {
  expect(new Set(GUARDS.map(([rule]) => CHECKS[rule]))).toEqual(new Set([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]));
});
