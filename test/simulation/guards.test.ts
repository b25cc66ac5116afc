import { afterEach, expect, test, vi } from 'vitest';
import { DEFRAGMENTATION_HOLD } from '../../lib/api/etcd-maintenance.ts';
import { ANNOTATION, HOLD } from '../../lib/api/names.ts';
import { TRUST_ANNOTATION } from '../../lib/api/rotation.ts';
import { amend } from '../../tools/model/objects.ts';
import { machineOf } from '../../tools/simulator/cluster/queries.ts';
import { perform } from '../../tools/simulator/commands/perform.ts';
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
vi.mock('../../functions/decide.ts', (original) => wrap('decide')(original));
vi.mock('../../functions/features/bootstrap/rules.ts', (original) => wrap('bootstrapEtcd')(original));
vi.mock('../../functions/features/secrets/rules.ts', (original) => wrap('ensureEtcdSecrets')(original));
vi.mock('../../functions/observe/observe.ts', (original) => wrap('observe')(original));
vi.mock('../../functions/features/restore/keys.ts', (original) => wrap('useKeysOfBackup')(original));
vi.mock('../../functions/observe/secret-names.ts', (original) => wrap('withoutOthersSecrets')(original));
vi.mock('../../lib/backup/changes/point.ts', (original) => wrap('findChain')(original));
vi.mock('../../lib/api/machine-names.ts', (original) => wrap('machineName')(original));
vi.mock('../../functions/model/outage.ts', (original) => wrap('waitForQuorum')(original));
vi.mock('../../functions/status/write.ts', (original) => wrap('writeStatus')(original));
vi.mock('../../tools/simulator/engine/releases.ts', (original) => wrap('checkRelease')(original));
vi.mock('../../lib/kube/reads.ts', (original) => wrap('isUnchanged')(original));
afterEach(() => wrappers.clear());

/** Puts `change` in the place of the rules for one of the two objects. It is given those rules, and the world. */
const decideWith = (scope, change) => [
  'decide',
  (decide, world, now) => ({ ...decide(world, now), [scope]: change((seen) => decide(seen, now)[scope], world) }),
];
/** A guard that is not shown the danger lets the step through. */
const misinform = (scope, change) =>
  decideWith(scope, (decide, world) => {
    const seen = structuredClone(world);
    change(seen);
    return decide(seen);
  });
const changeList = (change) =>
  decideWith('etcd', (decide, world) => {
    const decision = decide(world);
    return decision?.step === 'write-member-list' ? { ...decision, list: change(decision.list) } : decision;
  });
const members = (change) => (world) => world.etcd.members.forEach((member) => Object.assign(member, change));
const machines = (scope, change) => (world) =>
  world.machines[scope].forEach((machine) => Object.assign(machine, change(machine)));

const withoutAnnotation =
  (key) =>
  ({ annotations }) => ({
    annotations: Object.fromEntries(Object.entries(annotations).filter(([name]) => name !== key)),
  });

/** While a member is large, steps and tasks see a KubeadmControlPlane that is on hold and has no rollout under way. */
async function seemingHeld(observe, ...args) {
  const seen = await observe(...args);
  if (!seen.world.etcd.members.some(({ data }) => data?.sizeBytes > 2 ** 29)) return seen;
  const controlPlane = structuredClone(seen.world.controlPlane);
  controlPlane.metadata.annotations = { [ANNOTATION.paused]: DEFRAGMENTATION_HOLD };
  controlPlane.status.conditions = [
    { type: 'Paused', status: 'True' },
    { type: 'RollingOut', status: 'False', observedGeneration: controlPlane.metadata.generation },
  ];
  return { ...seen, world: { ...seen.world, controlPlane } };
}

/** What a firewall answers is taken for the members' own refusal. */
async function trustingRefusals(observe, ...args) {
  const seen = await observe(...args);
  const { etcd } = seen.world;
  const failures = Object.fromEntries(Object.keys(etcd.failures ?? {}).map((url) => [url, 'refused']));
  return { ...seen, world: { ...seen.world, etcd: { ...etcd, failures } } };
}

/** Steps run on what the cache says. */
const trustingCache = ['isUnchanged', async () => true];

const GUARDS = [
  ['pause-obeyed', 'etcd=3 cp=1; stale-caches Cluster; pause cluster; stop etcd-2; wait 60', trustingCache],
  ['bounded', 'etcd=1 cp=1; stale-caches Machine; set cp version v1.34.3; wait 60', trustingCache],
  [
    'trusts-clients',
    'cp=1; add-workload; rotate ca; wait 40',
    misinform('controlPlane', ({ keyUsers }) => Object.assign(keyUsers ?? {}, { workers: [], pods: [] })),
  ],
  [
    'trusts-others',
    'cp=1; rotate etcd; wait 20',
    misinform(
      'controlPlane',
      machines('controlPlane', ({ annotations }) => ({
        annotations: { ...annotations, [TRUST_ANNOTATION]: undefined },
      })),
    ),
  ],
  [
    'own-addresses',
    'etcd=1 cp=1; set etcd template b; until sign-certificate',
    misinform(
      'etcd',
      machines('etcd', ({ addresses }) => addresses.length > 0 && { addresses: [...addresses, '192.0.2.1'] }),
    ),
  ],
  [
    'one-key',
    'etcd=1 cp=1; set etcd template b; until sign-certificate; leave-message etcd-3 stolen-request; run 3',
    misinform('etcd', machines('etcd', withoutAnnotation(ANNOTATION.memberKey))),
  ],
  [
    'certificate-first',
    'etcd=1 cp=1; set etcd template b; wait 10',
    misinform(
      'etcd',
      machines(
        'etcd',
        ({ name, ...machine }) => name.endsWith('3') && withoutAnnotation(ANNOTATION.bootCertificate)(machine),
      ),
    ),
  ],
  [
    'defragments-between-rollouts',
    'cp=3 kubeadm; fragment; until start-defragmentation; delete cp:0; wait 5',
    ['observe', seemingHeld],
  ],
  [
    'defragments-between-rollouts',
    'cp=3 kubeadm; set cp template b; until is gone; delay-cluster-api 10; fragment; wait 5',
    ['observe', seemingHeld],
  ],
  [
    'waits-its-turn',
    'cp=1; window cp 600 60; set cp template b; wait 20',
    misinform('controlPlane', ({ controlPlane }) => delete controlPlane.spec.maintenanceWindow),
  ],
  [
    'waits-its-turn',
    'etcd=1 cp=1; policy a 0; set etcd template b; wait 20',
    misinform('etcd', (world) => delete world.rolloutPolicies),
  ],
  ['keeps-quorum', 'cp=3; stop cp-2; delete cp-3; wait 20', misinform('controlPlane', members({ healthy: true }))],
  [
    'one-change',
    'etcd=1 cp=1; break-next-machine stalls; set etcd replicas 3; wait 20',
    misinform('etcd', members({ learner: false, healthy: true })),
  ],
  [
    'caught-up',
    'etcd=1 cp=1; break-next-machine stalls; set etcd replicas 3; wait 20',
    misinform('etcd', members({ lag: 0 })),
  ],
  ['leader-first', 'cp=3; delete leader; converge', misinform('controlPlane', members({ leader: false }))],
  [
    'new-leader-stays',
    'cp=3; set cp version v1.34.3; until cp-4 shows its Node; delete leader; converge',
    decideWith('controlPlane', (decide, world) => {
      const decision = decide(world);
      if (decision?.step !== 'move-leader') return decision;
      return { ...decision, to: world.etcd.members.flatMap(({ id, leader }) => (leader ? [] : id)) };
    }),
  ],
  [
    'drained-first',
    'cp=3; delay-cluster-api 20; delete cp-2; converge',
    misinform(
      'controlPlane',
      machines('controlPlane', ({ deleting }) => ({ drained: deleting })),
    ),
  ],
  [
    'member-first',
    'cp=3; delete cp-2; converge',
    decideWith('controlPlane', (decide, world) => {
      const decision = decide(world);
      return decision?.step === 'remove-member' ? { step: 'release-machine', machine: decision.machine } : decision;
    }),
  ],
  [
    'teardown-order',
    'etcd=1 cp=1; hook cp-2; delete-cluster; wait 60',
    misinform('etcd', (world) => delete world.controlPlane),
  ],
  [
    'unused',
    'etcd=1 cp=1; set etcd version 3.6.5; workers-down 5; wait 1; delay-cluster-api 20; converge',
    misinform(
      'etcd',
      machines('controlPlane', () => ({ etcdEndpoints: [] })),
    ),
  ],
  [
    'unused',
    'etcd=1 cp=1 stable; stop-forwarder cp-2; set etcd version 3.6.5; wait 30',
    misinform('etcd', ({ forwarders }) =>
      forwarders.messages?.forEach((each) => each.message.kind === 'acknowledged' && (each.list = forwarders.list)),
    ),
  ],
  [
    'unused',
    'etcd=1 cp=1 stable; break-next-machine hangs; set cp replicas 2; until is powered on; set etcd version 3.6.5; wait 30',
    misinform(
      'etcd',
      ({ machines }) => (machines.controlPlane = machines.controlPlane.filter(({ nodeName }) => nodeName)),
    ),
  ],
  [
    'listed-voters',
    'etcd=1 cp=1 stable; break-next-machine stalls; set etcd version 3.6.5; wait 20',
    changeList((list) => ({ ...list, voters: Object.keys(list.routes) })),
  ],
  [
    'lists-advance',
    'etcd=1 cp=1 stable; set etcd version 3.6.5; wait 20',
    changeList((list) => ({ ...list, number: list.number - 1 })),
  ],
  [
    'converges',
    'etcd=1 cp=1 stable; set etcd replicas 3; converge',
    decideWith('etcd', (decide, world) => (decide(world)?.step === 'send-member-list' ? undefined : decide(world))),
  ],
  [
    'boots-as-recorded',
    'etcd=1 cp=1; set cp version v1.34.3; converge',
    decideWith('controlPlane', (decide, world) => {
      const decision = decide(world);
      const data = {
        ClusterConfiguration: world.workload.kubeadmConfig.data.ClusterConfiguration.replace('v1.33.4', 'v1.34.3'),
      };
      const synced = { ...world, workload: { ...world.workload, kubeadmConfig: { data } } };
      return decision?.step === 'sync-kubeadm-config' ? decide(synced) : decision;
    }),
  ],
  [
    'published-voters',
    'etcd=1 cp=1; break-next-machine stalls; set etcd version 3.6.5; wait 20',
    misinform('etcd', members({ learner: false })),
  ],
  [
    'in-contact',
    'etcd=3 cp=1; stop etcd-1; stop etcd-2; wait 20',
    decideWith('etcd', (decide, world) => {
      const decision = decide(world);
      const endpoints = world.record.etcd.endpoints.slice(-1);
      return decision?.wait === 'NoQuorum' ? { step: 'publish-endpoints', endpoints, because: 'it answers' } : decision;
    }),
  ],
  [
    'bounded',
    'etcd=1 cp=1; hook cp-2; set cp version v1.34.3; wait 20; set cp version v1.34.4; wait 20',
    misinform(
      'controlPlane',
      ({ machines }) => (machines.controlPlane = machines.controlPlane.filter(({ deleting }) => !deleting)),
    ),
  ],
  [
    'pause-obeyed',
    'etcd=3 cp=1; pause cluster; stop etcd-2; wait 60',
    misinform('etcd', ({ cluster }) => delete cluster.spec.paused),
  ],
  [
    'pause-kept',
    'etcd=1 cp=1; stall-before request; run 1; pause cp; resume-worker',
    misinform('controlPlane', ({ controlPlane }) => (controlPlane.metadata.annotations[ANNOTATION.paused] = HOLD)),
  ],
  [
    'one-bootstrap',
    'etcd=1 cp=1; force-delete etcd-1; wait 60',
    [
      'bootstrapEtcd',
      (bootstrap, pool) => {
        const world = { ...pool.world, record: { ...pool.world.record, etcd: {} } };
        const forgetful = { ...world, controlPlane: undefined, etcdCluster: undefined };
        return bootstrap({ ...pool, world: forgetful, published: [] });
      },
    ],
  ],
  [
    'one-ca',
    'etcd=1 cp=1; lose-secret managed-etcd; wait 60',
    [
      'ensureEtcdSecrets',
      (guarded, pool) => {
        const record = { ...pool.world.record, etcd: {} };
        const world = { ...pool.world, record, controlPlane: undefined, etcdCluster: undefined };
        return guarded({ ...pool, world, machines: [], published: [] });
      },
    ],
  ],
  [
    'converges',
    'etcd=1 cp=1; set etcd version 3.6.5; converge',
    misinform(
      'etcd',
      machines('controlPlane', () => ({ etcdEndpoints: undefined })),
    ),
  ],
  [
    'stops-writing',
    'etcd=1 cp=1; converge',
    [
      'writeStatus',
      (write, kube, { owner, ...subject }, decision) =>
        write(kube, { ...subject, owner: { ...owner, status: { ...owner.status, replicas: -1 } } }, decision),
    ],
  ],
  [
    'own-objects',
    'etcd=1 cp=1; neighbour demo-managed',
    ['withoutOthersSecrets', async (_guarded, _kube, _key, _cluster, secrets) => ({ secrets, takenSecrets: {} })],
  ],
  [
    'own-machines',
    'etcd=1 cp=1; set cp replicas 2; converge',
    ['machineName', (_, { name }, role, number) => `${name}-${role}-${number}`],
  ],
  [
    'can-finish',
    'etcd=1 cp=1 backups; set cp template b; converge; lose-template b; restore member; wait 60',
    misinform('controlPlane', ({ templates }) => delete templates.controlPlane.problem),
  ],
  ['keys-of-backup', 'etcd=1 cp=1 backups; backup; converge; recover; wait 30', ['useKeysOfBackup', () => undefined]],
  [
    'can-finish',
    'cp=1 backups; set cp template b; converge; backup; run 6; lose-template b; restore backup destroy-first; wait 60',
    misinform('controlPlane', ({ templates }) => delete templates.controlPlane.problem),
  ],
  [
    'can-finish',
    'cp=1 backups; backup; run 6; restore backup; wait 60',
    misinform('controlPlane', ({ restores }) => restores.forEach(({ spec }) => (spec.destroyFirst = true))),
  ],
  [
    'no-false-death',
    'etcd=3 cp=1; stop etcd-2 quorate; wait 200',
    misinform('etcd', members({ seenByPeers: undefined, unknown: undefined })),
  ],
  [
    'no-false-death',
    'etcd=3 cp=1 stable; route lost; run 2; stop-forwarder cp-4; lose-route etcd-2; wait 200',
    misinform('etcd', members({ seenByPeers: undefined, unknown: undefined })),
  ],
  [
    'no-false-outage',
    'etcd=1 cp=1 stable; route refused; run 2; balancer down; wait 20',
    ['observe', trustingRefusals],
  ],
  [
    'member-first',
    'new etcd=1 cp=1 stable private; balancer down; wait 600',
    misinform(
      'etcd',
      (world) => world.machines.controlPlane.length > 0 && machines('etcd', () => ({ bootFailed: true }))(world),
    ),
  ],
  [
    'restores-to-time',
    'etcd=1 cp=1 backups; log-changes; run 6; undo-write; log-changes; run 20',
    ['findChain', (guarded, log, snapshot, _, signal) => guarded(log, snapshot, Infinity, signal)],
  ],
  [
    'no-false-renewal',
    'etcd=1 cp=1; run 2',
    misinform(
      'controlPlane',
      machines('controlPlane', () => ({ etcdClientExpiresAt: 8e15 })),
    ),
  ],
  [
    'no-false-outage',
    'etcd=3 cp=1; authentication on; wait 20',
    ['waitForQuorum', (guarded, ...args) => ({ ...guarded(...args), wait: 'NoQuorum' })],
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

test("the loss of a restored KubeadmControlPlane's member is reported once its Machine has had a hook", async () => {
  const simulation = await playScript(
    'given cp=1 kubeadm backups\nbackup\nrun 6\nrestore backup\nconverge\ndelete cp:0',
  );
  const { state } = simulation;
  amend(state, machineOf(state, state.servers[0]), { metadata: { annotations: { [ANNOTATION.kubeadmHook]: null } } });
  await perform(simulation, 'workers-down 5');
  expect(simulation.violation, transcriptOf(simulation)).toMatchObject({ check: 'member-first' });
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
