import { describe, expect, test } from 'vitest';
import { reconcile } from '../../../functions/reconcile/reconcile.ts';
import { viewOf } from '../../../functions/view/view.ts';
import { KubeError } from '../../../lib/kube/api.ts';
import { findCondition } from '../../../lib/kube/objects.ts';
import { modelClients } from '../../../tools/model/clients.ts';
import { amend } from '../../../tools/model/objects.ts';
import { KEY } from '../../../tools/simulator/cluster/manifests.ts';
import { machinesOf, objectOf } from '../../../tools/simulator/cluster/queries.ts';
import { playScript } from '../../../tools/simulator/commands/history.ts';
import { perform } from '../../../tools/simulator/commands/perform.ts';

const log = { debug() {}, info() {}, warn() {} };
const after = (lines) => playScript(`given ${lines.replaceAll('; ', '\n')}`);
const condition = (state, role, type) => findCondition(objectOf(state, role), type);
const view = (state) =>
  viewOf(
    KEY,
    ['etcd', 'cp'].flatMap((role) => [objectOf(state, role) ?? [], machinesOf(state, role)].flat()),
  );

describe('a boot that has failed', () => {
  test.for([
    ['new etcd=1 cp=1; set etcd template no-image', 'etcd'],
    ['new cp=1; set cp template no-image', 'cp'],
    ['etcd=3 cp=1; set etcd template no-image', 'etcd'],
    ['etcd=1 cp=1; set cp template no-image', 'cp'],
  ])('blocks the cluster until the spec is corrected: %s', async ([lines, role]) => {
    const simulation = await after(`${lines}; wait 60`);
    const { state } = simulation;
    expect(condition(state, role, 'Settled').reason).toBe('MachineBootFailed');
    expect(view(state)).toMatchObject({ state: 'Blocked', summary: expect.stringContaining('failed to boot') });
    for (const line of [`set ${role} template b`, 'wait 300']) await perform(simulation, line);
    expect(view(state).state).toBe('Settled');
  });
});

test("the wait for a learner that doesn't start says where its log is", async () => {
  const { state } = await after('etcd=1 cp=1; set etcd template bad-flag; wait 60');
  expect(condition(state, 'etcd', 'Settled').message).toMatch(/learner has not started\. .*journalctl -u etcd/);
});

test('a machine counts as up to date once it serves', async () => {
  const simulation = await after('etcd=3 cp=1; set etcd version 3.6.5; set cp version v1.34.3; until add-learner');
  const { state } = simulation;
  expect(objectOf(state, 'etcd').status).toMatchObject({ replicas: 6, upToDateReplicas: 0 });
  await perform(simulation, 'until clear-upgrading');
  expect(view(state).etcd.upToDate).toBe(3);
  for (const line of ['until create-control-plane-machine', 'run 2']) await perform(simulation, line);
  expect(objectOf(state, 'cp').status).toMatchObject({ replicas: 2, upToDateReplicas: 1 });
  expect(view(state).controlPlane.upToDate).toBe(0);
});

test.for([
  ['is not Ready', (status) => ({ conditions: [...status.conditions, { type: 'Ready', status: 'False' }] }), 1, 1],
  ['has no Node', () => ({ nodeRef: null }), 1, 1],
  [
    'is not Available',
    (status) => ({ conditions: [...status.conditions, { type: 'Available', status: 'False' }] }),
    2,
    1,
  ],
])('a ControlPlane counts a Machine that %s as Cluster API does', async ([, change, ready, available]) => {
  const { state } = await after('etcd=1 cp=2; wait 120');
  const [machine] = machinesOf(state, 'cp');
  amend(state, machine, { status: change(machine.status) });
  await reconcile(modelClients(state), KEY, log);
  expect(objectOf(state, 'cp').status).toMatchObject({ readyReplicas: ready, availableReplicas: available });
  expect(condition(state, 'cp', 'Settled').reason).toBe(ready === 2 ? 'Settled' : 'MachineNotReady');
  expect(view(state).state).toBe(ready === 2 ? 'Settled' : 'Blocked');
});

describe("a Machine's conditions", () => {
  const shown = (state, role, type) =>
    machinesOf(state, role).map((machine) => {
      const { status, reason } = findCondition(machine, type) ?? {};
      return status && `${status} ${reason}`;
    });
  const [RUNNING, HEALTHY, UNKNOWN] = ['True Running', 'True Healthy', 'Unknown ConnectionDown'];

  test.for([
    ['etcd=1 cp=2', 'cp', 'APIServerPodHealthy', [RUNNING, RUNNING]],
    ['etcd=1 cp=2', 'cp', 'EtcdMemberHealthy', [undefined, undefined]],
    ['etcd=1 cp=2; stop cp-3 api; wait 10', 'cp', 'APIServerPodHealthy', [RUNNING, 'False Failed']],
    ['etcd=1 cp=2; stop cp-3 api; wait 10', 'cp', 'SchedulerPodHealthy', [RUNNING, RUNNING]],
    ['etcd=1 cp=1', 'cp', 'EtcdPodHealthy', [undefined]],
    ['cp=1', 'cp', 'EtcdPodHealthy', [RUNNING]],
    ['cp=3', 'cp', 'EtcdMemberHealthy', [HEALTHY, HEALTHY, HEALTHY]],
    ['cp=3; balancer down; wait 10', 'cp', 'APIServerPodHealthy', [UNKNOWN, UNKNOWN, UNKNOWN]],
    ['cp=3; balancer down; wait 10', 'cp', 'EtcdMemberHealthy', [HEALTHY, HEALTHY, HEALTHY]],
    ['cp=1; stop cp-1 quorate; balancer down; wait 10', 'cp', 'EtcdMemberHealthy', [UNKNOWN]],
    ['etcd=3 cp=1; stop etcd-2 etcd; wait 10', 'etcd', 'EtcdMemberHealthy', [HEALTHY, 'False NotHealthy', HEALTHY]],
    ['etcd=3 cp=1; stop etcd-2 quorate; wait 10', 'etcd', 'EtcdMemberHealthy', [HEALTHY, UNKNOWN, HEALTHY]],
    ['etcd=1 cp=1; stop etcd-1 etcd; wait 10', 'etcd', 'EtcdMemberHealthy', ['False NotHealthy']],
    ['etcd=1 cp=1 kubeadm', 'cp', 'APIServerPodHealthy', [undefined]],
  ])('given %s, %s has %s', async ([lines, role, type, expected]) => {
    expect(shown((await after(lines)).state, role, type)).toEqual(expected);
  });

  test('hold up nothing if they may not be written', async () => {
    const { state } = await after('etcd=3 cp=1; stop etcd-2');
    const clients = modelClients(state);
    const warnings = [];
    const patch = (kind, ...rest) =>
      kind.kind === 'Machine'
        ? Promise.reject(new KubeError(403, 'Forbidden', 'no'))
        : clients.kube.patch(kind, ...rest);
    const warn = (_, message) => warnings.push(message);
    const outcome = await reconcile({ ...clients, kube: { ...clients.kube, patch } }, KEY, { ...log, warn });
    expect([outcome.kind, warnings]).toEqual(['waiting', ["could not write a Machine's conditions"]]);
  });
});

describe("a ControlPlane's conditions for Cluster API", () => {
  test.for([
    ['cp=1', 'MachinesUpToDate', 'True UpToDate'],
    ['cp=1; set cp template b; run 2', 'MachinesUpToDate', 'False NotUpToDate'],
    ['cp=1', 'Remediating', 'False NotRemediating'],
    ['cp=3; mark-for-remediation cp-2; run 1', 'Remediating', 'True Remediating'],
    ['cp=3; hook cp-2; mark-for-remediation cp-2; wait 60', 'Remediating', 'True Remediating'],
    ['cp=3; hook cp-2; delete cp-2; wait 60', 'Remediating', 'False NotRemediating'],
    ['cp=1', 'Deleting', 'False NotDeleting'],
    ['cp=1; hook cp-1; delete-cluster; wait 60', 'Deleting', 'True WaitingForMachineDeletion'],
    ['cp=1', 'CertificatesAvailable', 'True Available'],
    ['etcd=1 cp=1', 'CertificatesAvailable', 'True Available'],
    ['new cp=1; run 1', 'CertificatesAvailable', 'False NotAvailable'],
    ['etcd=1 cp=1', 'EtcdClusterAvailable', 'True Available'],
    ['etcd=1 cp=1; stop etcd-1 etcd; wait 10', 'EtcdClusterAvailable', 'False NotAvailable'],
  ])('given %s, %s is %s', async ([lines, type, expected]) => {
    const { status, reason } = condition((await after(lines)).state, 'cp', type);
    expect(`${status} ${reason}`).toBe(expected);
  });

  test('come with the last repair', async () => {
    const { state } = await after('cp=3; mark-for-remediation cp-2; converge');
    const machine = expect.stringMatching(/-cp-2$/);
    expect(objectOf(state, 'cp').status.lastRemediation).toEqual({ machine, retryCount: 0, time: expect.any(String) });
    expect(condition(state, 'cp', 'Remediating').status).toBe('False');
  });
});

describe('backup storage', () => {
  const health = (state) => {
    const { status, reason } = condition(state, 'etcd', 'BackupsHealthy');
    return `${status} ${reason}`;
  };

  test('is checked when it is set, and again until it works', async () => {
    const simulation = await after('new etcd=1 cp=1 backups; storage down; run 1');
    const { state } = simulation;
    expect(health(state)).toBe('Unknown StorageNotChecked');
    await perform(simulation, 'wait 100');
    expect(health(state)).toBe('False StorageUnusable');
    for (const line of ['storage up', 'wait 130']) await perform(simulation, line);
    expect(health(state)).toBe('True NoBackupYet');
  });

  test('is checked when it changes, whatever the old one holds', async () => {
    const simulation = await after('etcd=1 cp=1 backups; backup; wait 10; storage down; wait 200');
    const { state } = simulation;
    expect(health(state)).toBe('True Verified');
    amend(state, objectOf(state, 'etcd'), { spec: { backup: { storage: { s3: { bucket: 'other' } } } } });
    await perform(simulation, 'run 1');
    expect(health(state)).toBe('Unknown StorageNotChecked');
    await perform(simulation, 'run 1');
    expect(health(state)).toBe('False StorageUnusable');
  });
});
