import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { RecordStore } from '../../functions/effects/record-store.ts';
import { createControlPlaneMachine } from '../../functions/features/machines/effects/create-control-plane-machine.ts';
import { etcdLayout } from '../../functions/model/etcd.ts';
import { KUBEADM_CONFIGS, MACHINES } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANES, ControlPlaneSpec, MachineDeletion } from '../../lib/api/control-plane.ts';
import { openApiSchema } from '../../lib/api/crds.ts';
import { KubeadmConfigSpec } from '../../lib/api/kubeadm-config.ts';
import { KUBEADM_CONTROL_PLANES, PLACEHOLDER_ENDPOINT } from '../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, LABEL } from '../../lib/api/names.ts';
import { readRecord } from '../../lib/api/record.ts';
import { CRDS } from '../../lib/kube/resources.ts';
import { KEY_ALGORITHMS } from '../../lib/pki/keys.ts';
import { patch } from '../../tools/model/api-server.ts';
import { providerCrds } from '../../tools/sandbox/crds/provider.ts';
import { given } from '../../tools/simulator/commands/history.ts';
import { perform } from '../../tools/simulator/commands/perform.ts';
import { converge } from '../../tools/simulator/engine/clock.ts';
import { extreme, EXTREMES } from '../support/objects/extremes.ts';
import { localTemplate, machineTemplate } from '../support/objects/manifests.ts';
import { eventually, startKubernetes } from '../support/programs/backing-services.ts';

/** What Quorate writes, judged by Cluster API's own CRDs. Its client always asks for strict field validation. */

const DATA = process.env.QUORATE_TEST_DATA;
const KINDS = { Machine: MACHINES, KubeadmConfig: KUBEADM_CONFIGS, KubeadmControlPlane: KUBEADM_CONTROL_PLANES };

const writes = vi.hoisted(() => []);
vi.mock('../../tools/model/clients.ts', async (original) => {
  const real = await original<typeof import('../../tools/model/clients.ts')>();
  const recording = (gate) => (perform, write) => {
    if (write) writes.push(write);
    return gate(perform, write);
  };
  return { modelClients: (state, gate) => real.modelClients(state, recording(gate)) };
});

describe.skipIf(!DATA)("Cluster API's own CRDs", () => {
  let server;
  let made = 0;

  beforeAll(async () => {
    server = await startKubernetes();
    const files = [
      'cluster.x-k8s.io_machines.yaml',
      'bootstrap.cluster.x-k8s.io_kubeadmconfigs.yaml',
      'controlplane.cluster.x-k8s.io_kubeadmcontrolplanes.yaml',
    ];
    await server.kubectl(['create', ...files.flatMap((file) => ['-f', join(DATA, 'cluster-api-crds', file)])]);
    await Promise.all(providerCrds().map((crd) => server.kube.create(CRDS, crd)));
    await eventually(() => server.kubectl('get machines,kubeadmconfigs,kubeadmcontrolplanes,localmachines'));
  });
  afterAll(() => server?.remove());

  /** Runs the step itself, and gives the KubeadmConfig that the API server stored. */
  async function createMachine(start, kubeadmConfigSpec, deletion?) {
    const key = { namespace: 'default', name: 'limits' };
    const machine = `limits-cp-${++made}`;
    const { infrastructureRef: template } = machineTemplate('limits').spec;
    const spec = { version: 'v1.34.3', machineTemplate: { spec: { infrastructureRef: template, deletion } } };
    const owner = { ...CONTROL_PLANES, metadata: { ...key, uid: 'uid' }, spec: { ...spec, kubeadmConfigSpec } };
    const world = {
      key,
      secrets: {},
      etcd: etcdLayout({ controlPlane: owner }),
      templates: { controlPlane: { infrastructure: localTemplate('limits') } },
    };
    const record = new RecordStore(server.kube, {
      ...world,
      ...readRecord(undefined),
      recordMetadata: { ...key, uid: 'record' },
    });
    const context = { clients: { kube: server.kube }, scope: 'controlPlane', owner, world, record, secrets: {} };
    await createControlPlaneMachine.run({ start, machine, revision: 'r', template, failureDomain: 'a' }, context);
    return server.kube.get(KUBEADM_CONFIGS, { ...key, name: machine });
  }

  test('refuse a field that they do not know', async () => {
    await expect(createMachine('init', { unheardOf: true })).rejects.toThrow('unknown field "spec.unheardOf"');
  });

  const cases = EXTREMES.flatMap((limit) =>
    ['init', 'join'].flatMap((start) => ['local', 'external'].map((etcd) => ({ limit, start, etcd }))),
  );
  test.each(cases)('take $start with $etcd etcd, and every field at its $limit', async ({ limit, start, etcd }) => {
    // The longest enum has this many values.
    for (const choice of limit === 'longest' ? KEY_ALGORITHMS.keys() : [0]) {
      const spec = extreme(openApiSchema(KubeadmConfigSpec), limit, choice);
      const { [etcd]: settings } = spec.clusterConfiguration.etcd;
      // The webhook or a step sees to it that these are URLs.
      if (etcd === 'external') settings.endpoints = ['https://192.0.2.1:2379'];
      spec.clusterConfiguration.etcd = { [etcd]: settings };
      // The webhook allows only one of the two kinds of layout.
      for (const partition of spec.diskSetup.partitions) {
        delete partition.layout;
        for (const size of partition.diskLayout) size.partitionType = '0fc63daf-8483-4772-8e79-3d69d8477de4';
      }
      ControlPlaneSpec.shape.kubeadmConfigSpec.parse(spec);
      const stored = await createMachine(start, spec, extreme(openApiSchema(MachineDeletion), limit));
      const { initConfiguration, joinConfiguration, ...shared } = spec;
      const own = start === 'init' ? { initConfiguration } : { joinConfiguration };
      if (limit !== 'emptiest') expect(stored.spec).toMatchObject({ ...shared, ...own });
      else expect(stored.spec[`${start}Configuration`].nodeRegistration).toEqual({ taints: [] });
    }
  });

  /** The model's UIDs and versions mean nothing here, and nothing needs to be deleted. */
  async function replay(namespace, { verb, kind, name, body }) {
    const { uid: _, resourceVersion: __, ...metadata } = body.metadata ?? {};
    if (verb === 'create') return server.kube.create(KINDS[kind], { ...body, metadata: { ...metadata, namespace } });
    if (verb === 'status' && kind === 'Machine')
      return server.kube.patch(MACHINES, { namespace, name }, body, 'conditions');
    const subresource = verb === 'status' ? verb : undefined;
    return server.kube.patch(KINDS[kind], { namespace, name }, { ...body, metadata }, subresource);
  }

  test("keep a Machine's other conditions when Quorate writes its own", async () => {
    const { metadata } = await createMachine('init', { preKubeadmCommands: ['true'] });
    const write = (part, ...conditions) => {
      const rest = { reason: 'Reason', message: '', lastTransitionTime: '2030-01-01T00:00:00Z' };
      const status = { conditions: conditions.map(([type, holds]) => ({ type, status: holds, ...rest })) };
      return server.kube.patch(MACHINES, metadata, { status }, part);
    };
    await write('status', ['Ready', 'True'], ['UpToDate', 'True']);
    const { status } = await write('conditions', ['UpToDate', 'False']);
    expect(status.conditions.map((each) => `${each.type} ${each.status}`)).toEqual(['Ready True', 'UpToDate False']);
  });

  const edit = (machineTemplate) => (simulation) =>
    patch(simulation.state, CONTROL_PLANES, 'demo', { spec: { machineTemplate } });
  const taints = [{ key: 'example.com/a', value: 'b', effect: 'NoExecute', propagation: 'OnInitialization' }];
  const readinessGates = [{ conditionType: 'example.com/Degraded', polarity: 'Negative' }];
  const dress = edit({
    metadata: { labels: { a: 'b' } },
    spec: { deletion: { nodeDrainTimeoutSeconds: 0 }, taints, readinessGates },
  });
  const undress = edit({ metadata: null, spec: { deletion: null, taints: null, readinessGates: null } });

  test.each([
    ['managed', 'new etcd=1 cp=1 zones', ['set etcd version 3.6.5', 'stop cp:0'], LABEL.retiring],
    ['stacked', 'new cp=3', ['set cp version v1.34.3', 'stop cp:0'], ANNOTATION.memberHook],
  ])('take each write in the life of a cluster with %s etcd', async (namespace, description, changes, mark) => {
    writes.length = 0;
    const simulation = await given(description);
    for (const change of ['run 0', dress, ...changes, undress, 'delete-cluster']) {
      await (typeof change === 'string' ? perform(simulation, change) : change(simulation));
      await converge(simulation);
    }
    expect(simulation.violation).toBeUndefined();
    const ours = writes.filter(({ kind, verb }) => kind in KINDS && verb !== 'delete');
    const patches = JSON.stringify(ours.filter(({ verb }) => verb !== 'create'));
    for (const text of [
      mark,
      ANNOTATION.skipDrain,
      'NotUpToDate',
      '"nodeDrainTimeoutSeconds":0',
      '"deletion":null',
      '"taints":null',
      'example.com/Degraded',
    ]) {
      expect(patches).toContain(text);
    }
    await server.kubectl(`create namespace ${namespace}`);
    for (const write of ours) await replay(namespace, write);
  });

  test('take what the webhook and the handshake write to a KubeadmControlPlane', async () => {
    writes.length = 0;
    const simulation = await given('new etcd=1 cp=1 kubeadm');
    const [{ metadata, spec }] = simulation.state.management.KubeadmControlPlane;
    await converge(simulation);
    await perform(simulation, 'set etcd version 3.6.5');
    await converge(simulation);
    // The model gives it a ControlPlane's repair settings.
    const body = { metadata: { ...metadata, ownerReferences: undefined }, spec: { ...spec, remediation: undefined } };
    const kind = KUBEADM_CONTROL_PLANES.kind;
    const all = [{ verb: 'create', kind, body }, ...writes.filter((write) => write.kind === kind)];
    for (const text of [
      PLACEHOLDER_ENDPOINT,
      'https://10.',
      'ExternalEtcdUndergoingUpgrade',
      `"${ANNOTATION.paused}":null`,
    ]) {
      expect(JSON.stringify(all)).toContain(text);
    }
    for (const write of all) await replay('default', write);
  });
});
