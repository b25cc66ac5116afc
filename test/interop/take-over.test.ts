import { expect } from 'vitest';
import { KUBEADM_CONTROL_PLANES } from '../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, LABEL } from '../../lib/api/names.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { destroy, expectNoWrites, expectConsistent, underWrites, useSandbox } from '../support/sandbox/e2e.ts';
import { KUBEADM_HOOK } from '../support/objects/eks-anywhere.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';
import { exampleObjects } from '../support/objects/manifests.ts';
import { converted, MigratingCluster, ownersOf } from '../support/sandbox/migrating-cluster.ts';

/** The steps of docs/how-to/migrating.md, against the real KubeadmControlPlane controller. */

const { sandbox, test } = useSandbox({ clusterApi: clusterApiDir() });

const DROP_FINALIZER = JSON.stringify([
  { op: 'test', path: '/metadata/finalizers', value: ['kubeadm.controlplane.cluster.x-k8s.io'] },
  { op: 'remove', path: '/metadata/finalizers' },
]);
const kubeletExtraArgs = [{ name: 'max-pods', value: '50' }];
const kubeadmConfigSpec = {
  clusterConfiguration: { apiServer: { certSANs: ['api.example.com'] } },
  initConfiguration: { nodeRegistration: { kubeletExtraArgs } },
  joinConfiguration: { nodeRegistration: { kubeletExtraArgs } },
};

function manifestsFor(name, etcd) {
  const objects = Object.fromEntries(exampleObjects('kubeadm-control-plane', name).map((each) => [each.kind, each]));
  Object.assign(objects.KubeadmControlPlane.spec, { kubeadmConfigSpec, replicas: etcd === 'stacked' ? 1 : 2 });
  objects.EtcdCluster.spec.replicas = 1;
  if (etcd === 'external') return objects;
  delete objects.EtcdCluster;
  delete objects.KubeadmControlPlane.metadata.labels;
  return objects;
}

function untilKubeadmRests(cluster) {
  return cluster.until('the KubeadmControlPlane is at rest', async () => {
    const kubeadm = await cluster.kube.get(KUBEADM_CONTROL_PLANES, cluster.key);
    const { replicas, readyReplicas, upToDateReplicas } = kubeadm.status;
    const holds = (type) => findCondition(kubeadm, type)?.status === 'True';
    const counted = [replicas, readyReplicas, upToDateReplicas].every((count) => count === kubeadm.spec.replicas);
    return counted && holds('Available') && !holds('Paused') && !holds('RollingOut');
  });
}

async function takeOver(cluster) {
  const kubeadm = `kubeadmcontrolplane/${cluster.key.name}`;
  const live = await cluster.kubectl(['get', `cluster/${cluster.key.name}`, kubeadm, '-o', 'yaml']);
  const objects = await converted(live);
  await cluster.kubectl(['annotate', kubeadm, `${ANNOTATION.paused}=true`]);
  await cluster.kubectl(['wait', kubeadm, '--for=condition=Paused']);
  await cluster.kubectl(['delete', kubeadm, '--cascade=orphan', '--wait=false']);
  await cluster.until('it is orphaned', () => cluster.kubectl(['patch', kubeadm, '--type=json', '-p', DROP_FINALIZER]));
  await cluster.apply(...Object.values(objects));
  await cluster.settled();
}

async function handBack(cluster, { Cluster, KubeadmControlPlane }) {
  await cluster.leave('controlPlane');
  await cluster.apply(KubeadmControlPlane);
  await cluster.edit('cluster', { controlPlaneRef: Cluster.spec.controlPlaneRef });
  await untilKubeadmRests(cluster);
}

test.concurrent.for(['stacked', 'external'])(
  'with %s etcd, it is taken and handed back with no machine replaced',
  async (etcd) => {
    const cluster = await sandbox.empty(etcd, etcd, MigratingCluster);
    const manifests = manifestsFor(etcd, etcd);
    await cluster.apply(...Object.values(manifests));
    await cluster.until('its API serves', () => cluster.kubeadmConfig());
    await untilKubeadmRests(cluster);
    const [pids, history] = [cluster.pids(), [...cluster.history]];

    async function expectKeptBy(kind, hooks) {
      await sandbox.severalReconciles();
      expect([cluster.pids(), cluster.history]).toEqual([pids, history]);
      for (const machine of await cluster.machines('controlPlane')) {
        expect(ownersOf(machine)).toEqual([kind]);
        expect(Object.keys(machine.metadata.annotations).filter((key) => key.startsWith('pre-terminate'))).toEqual(
          hooks,
        );
        const gates = machine.spec.readinessGates.map(({ conditionType }) => conditionType);
        expect(gates).toContain('APIServerPodHealthy');
        // Nothing but the KubeadmControlPlane's controller keeps this condition.
        expect(gates.includes('NodeKubeadmLabelsAndTaintsSet')).toBe(kind === 'KubeadmControlPlane');
      }
    }

    await underWrites(cluster, () => takeOver(cluster));
    await expectKeptBy('ControlPlane', etcd === 'stacked' ? [ANNOTATION.memberHook] : []);
    for (const { metadata, status } of await cluster.machines('controlPlane')) {
      expect(metadata.annotations[ANNOTATION.certificatesExpiry]).toMatch(/^\d{4}-/);
      expect(status.certificatesExpiryDate).toBe(metadata.annotations[ANNOTATION.certificatesExpiry]);
    }
    await expectConsistent(cluster);
    await expectNoWrites(sandbox, cluster);
    expect((await cluster.secret('kubeconfig')).metadata.labels).toHaveProperty([LABEL.managedBy], 'quorate');
    await cluster.kubectl(['wait', `cluster/${etcd}`, '--for=condition=ControlPlaneAvailable']);

    await underWrites(cluster, () => handBack(cluster, manifests));
    await expectKeptBy('KubeadmControlPlane', [KUBEADM_HOOK]);
    if (etcd === 'stacked') await cluster.expectFree();

    await destroy(cluster);
    expect(cluster.pids()).toEqual([]);
  },
);
