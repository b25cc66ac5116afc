import { expect, test } from 'vitest';
import { validate } from '../../functions/admission/admit.ts';
import { Lookup } from '../../functions/admission/review/lookup.ts';
import { decide } from '../../functions/decide.ts';
import { observe } from '../../functions/observe/observe.ts';
import { readViews } from '../../functions/view/read.ts';
import { CLUSTERS } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { DEFRAGMENTATION_HOLD, ETCD_MAINTENANCES } from '../../lib/api/etcd-maintenance.ts';
import { ANNOTATION, FINALIZER, GROUP, HOLD } from '../../lib/api/names.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { sampleMaintenance } from '../../services/watcher/cluster-samples.ts';
import { create } from '../../tools/model/api-server.ts';
import { modelClients } from '../../tools/model/clients.ts';
import { all, amend, merged } from '../../tools/model/objects.ts';
import { readLive } from '../../tools/plan/live.ts';
import { plan } from '../../tools/plan/plan.ts';
import { KEY, TEMPLATES } from '../../tools/simulator/cluster/manifests.ts';
import { maintenanceIn, objectOf } from '../../tools/simulator/cluster/queries.ts';
import { recordIn } from '../../tools/simulator/cluster/record.ts';
import { playScript } from '../../tools/simulator/commands/history.ts';
import { perform } from '../../tools/simulator/commands/perform.ts';

/** What the webhook, status, the metrics and a plan say about an EtcdMaintenance. Its steps are in the scenarios. */

const MAINTAINED = 'cp=3 kubeadm backups';
const STOCK = `${MAINTAINED}; delete-maintenance; converge`;

const play = (script) => playScript(`given ${script.replaceAll('; ', '\n')}`);
const kubeOf = ({ state }) => modelClients(state).kube;

const maintenance = (spec = {}, metadata = {}) => ({
  apiVersion: ETCD_MAINTENANCES.apiVersion,
  kind: 'EtcdMaintenance',
  metadata: { ...KEY, name: 'new', ...metadata },
  spec: { clusterName: KEY.name, ...spec },
});

async function admit(simulation, object) {
  const lookup = new Lookup(kubeOf(simulation), KEY.namespace, (_, error) => expect.fail(String(error)));
  const request = { kind: { group: GROUP, kind: object.kind }, operation: 'CREATE', namespace: KEY.namespace, object };
  const { status, warnings = [] } = await validate(request, lookup, simulation.state.now);
  return status ? `Refused: ${status.message}` : `Allowed. ${warnings.join(' ')}`;
}

const storage = { s3: { bucket: 'backups', credentialsSecretRef: { name: 'storage' } } };

test.each([
  [STOCK, maintenance(), /^Allowed\. $/],
  [STOCK, maintenance({ backup: { storage } }), /^Refused: spec.backup.storage: names no encryption key/],
  [STOCK, maintenance({ clusterName: 'later' }), /^Allowed.* no effect for now. Cluster "later" does not exist/],
  [MAINTAINED, maintenance(), /^Refused: spec.clusterName.* has the EtcdMaintenance demo already/],
  [MAINTAINED, maintenance({}, { finalizers: [FINALIZER] }), /^Allowed.* has the EtcdMaintenance demo already/],
  ['cp=1', maintenance(), /^Refused.* has the ControlPlane demo. Set .* spec.stackedEtcd/],
  ['etcd=1 cp=1 kubeadm', maintenance(), /^Refused.* has the EtcdCluster demo/],
])('admission, case %#: given %s', async (script, object, answer) => {
  expect(await admit(await play(script), object)).toMatch(answer);
});

test.each([
  [{ kind: 'RKE2ControlPlane' }, /^Refused.* has a RKE2ControlPlane, and/],
  [{ name: 'missing' }, /^Allowed.* names the KubeadmControlPlane missing, but does not have it/],
])('admission, if the Cluster names %j', async (controlPlaneRef, answer) => {
  const simulation = await play(STOCK);
  amend(simulation.state, objectOf(simulation.state, 'cluster'), { spec: { controlPlaneRef } });
  expect(await admit(simulation, maintenance())).toMatch(answer);
});

test('a ControlPlane that takes over is warned, and keeps the record when the EtcdMaintenance goes', async () => {
  const simulation = await play(MAINTAINED);
  const { state } = simulation;
  const { clusterId } = recordIn(state).controlPlane;
  const { replicas, version, machineTemplate } = objectOf(state, 'cp').spec;
  const controlPlane = create(state, CONTROL_PLANES, { metadata: KEY, spec: { replicas, version, machineTemplate } });
  expect(await admit(simulation, controlPlane)).toContain('Backups then stop, unless you copy its spec.backup');

  amend(state, all(state, CLUSTERS)[0], { spec: { controlPlaneRef: { apiGroup: GROUP, kind: 'ControlPlane' } } });
  await perform(simulation, 'run 2');
  expect(maintenanceIn(state).status.conditions).toMatchObject([{ type: 'Settled', reason: 'Unused' }]);
  const [view] = await readViews(kubeOf(simulation));
  expect(view.controlPlane.kind).toBe('ControlPlane');
  expect(view.waits).toContainEqual(expect.objectContaining({ kind: 'EtcdMaintenance', reason: 'Unused' }));

  await perform(simulation, 'delete-maintenance');
  await perform(simulation, 'run 1');
  expect([maintenanceIn(state), recordIn(state).controlPlane.clusterId]).toEqual([undefined, clusterId]);
});

test('status and the metrics show its etcd, and nothing of a stock cluster', async () => {
  expect(await readViews(kubeOf(await play(STOCK)))).toEqual([]);
  const simulation = await play(`${MAINTAINED}; backup; converge; stop cp:0; wait 45`);
  expect(await readViews(kubeOf(simulation))).toMatchObject([
    {
      mode: 'stacked',
      controlPlane: { kind: 'KubeadmControlPlane', desired: 3 },
      maintenance: { name: 'demo', available: true },
      quorum: { voters: 3, healthy: 2, tolerates: 0 },
      lastBackup: { name: expect.stringMatching(/^manual/) },
      waits: [{ kind: 'EtcdMaintenance', reason: 'MachineUnhealthy' }],
    },
  ]);
  const { samples } = sampleMaintenance(maintenanceIn(simulation.state));
  expect(Object.fromEntries(samples.map(([gauge, , value]) => [gauge, value]))).toMatchObject({
    quorate_available: 1,
    quorate_settled: 0,
    quorate_etcd_quorum_margin: 0,
    quorate_backups_healthy: 1,
    quorate_machines: 3,
  });
});

test('without the CA, status names the Secret and does not say that etcd is down', async () => {
  const { state } = await play(`${MAINTAINED}; lose-secret etcd; run 3`);
  expect(findCondition(maintenanceIn(state), 'Settled').message).toContain('The Secret demo-etcd');
  expect(findCondition(maintenanceIn(state), 'Available').status).toBe('True');
});

test.each([
  ['opting in', STOCK, () => maintenance(), 0],
  ['an upgrade', MAINTAINED, (state) => merged(objectOf(state, 'cp'), { spec: { version: 'v1.34.3' } }), 3],
])('the plan for %s ends settled, and counts the machines', async (_, script, change, replaced) => {
  const simulation = await play(script);
  const { state } = simulation;
  const object = change(state);
  const live = await readLive(kubeOf(simulation), KEY, object.kind === 'EtcdMaintenance' ? object : undefined);
  expect(await plan(live, { objects: [object], templates: all(state, TEMPLATES) }, state.now)).toMatchObject({
    ending: { kind: 'settled' },
    machines: { controlPlane: { created: replaced } },
  });
});

test.each([HOLD, DEFRAGMENTATION_HOLD])('the hold %s does not keep a namespace from being deleted', async (value) => {
  const { state } = await play(MAINTAINED);
  const { world } = await observe(modelClients(state), KEY);
  const metadata = { deletionTimestamp: '2026-01-01T00:00:00Z', annotations: { [ANNOTATION.paused]: value } };
  const emptied = { ...world, controlPlane: merged(world.controlPlane, { metadata }), recordMetadata: undefined };
  expect(decide(emptied, state.now).controlPlane).toEqual({ step: 'lift-hold' });
});
