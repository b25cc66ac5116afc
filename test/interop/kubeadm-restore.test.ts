import { describe, expect } from 'vitest';
import { KUBEADM_CONFIGS } from '../../lib/api/cluster-api.ts';
import { ETCD_BACKUPS } from '../../lib/api/etcd-backup.ts';
import { ETCD_MAINTENANCES } from '../../lib/api/etcd-maintenance.ts';
import { ANNOTATION, HOLD, secretName } from '../../lib/api/names.ts';
import { secretText } from '../../lib/kube/objects.ts';
import { NODES, SECRETS } from '../../lib/kube/resources.ts';
import { asList, exampleObjects } from '../support/objects/manifests.ts';
import { backUp, fill, filled, restore, SANDBOX_STORAGE } from '../support/sandbox/backups.ts';
import { destroy, expectConsistent, expectNoWrites, useSandbox } from '../support/sandbox/e2e.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';
import { KubeadmCluster } from '../support/sandbox/kubeadm-cluster.ts';
import { createStock, MaintainedCluster } from '../support/sandbox/maintained-cluster.ts';
import { expectRestoreToBeforeDeletion } from '../support/sandbox/point-in-time.ts';
import { nameOf } from '../support/sandbox/test-cluster.ts';

const { sandbox, test } = useSandbox({ clusterApi: clusterApiDir() });

// Its controller compares all of this with the KubeadmConfig of the machine that Quorate makes.
const kubeadmConfigSpec = {
  clusterConfiguration: { apiServer: { extraArgs: [{ name: 'event-ttl', value: '2h' }] } },
  initConfiguration: { nodeRegistration: { taints: [] } },
  joinConfiguration: { nodeRegistration: { taints: [] } },
  files: [{ path: '/etc/motd', content: 'Welcome' }],
  preKubeadmCommands: ['true'],
};

function apply(cluster, etcd, controlPlane) {
  const objects = exampleObjects('kubeadm-control-plane', cluster.key.name);
  const specOf = (kind) => objects.find((object) => object.kind === kind).spec;
  Object.assign(specOf('EtcdCluster'), { replicas: 1 }, etcd);
  Object.assign(specOf('KubeadmControlPlane'), { replicas: 2, kubeadmConfigSpec }, controlPlane);
  return cluster.kubectl(['apply', '-f', '-'], asList(...objects));
}

const caOf = async ({ kube, key }) =>
  secretText(await kube.get(SECRETS, { ...key, name: secretName(key.name, 'ca') }), 'tls.crt');

/** The sandbox creates the storage's Secrets in a namespace when it is given its well-known endpoint. */
function importBackup({ kube, key }, name, stored) {
  const spec = { clusterName: key.name, stored: { ...stored, storage: SANDBOX_STORAGE } };
  return kube.create(ETCD_BACKUPS, { metadata: { ...key, name }, spec });
}

/** Quorate made one machine, which the controller has kept. The controller added any others. */
async function expectHandedBack(cluster, data, earlier = 0) {
  await cluster.until('its controller has taken the first machine', async () => {
    const machines = await cluster.machines('controlPlane');
    return machines.length > 0 && machines.every(({ metadata }) => ANNOTATION.kubeadmHook in metadata.annotations);
  });
  await cluster.settled();
  await expectConsistent(cluster);
  expect(await filled(cluster)).toEqual(data);
  const made = cluster.created.controlPlane.slice(earlier);
  expect(made).toHaveLength((await cluster.get('controlPlane')).spec.replicas);
  expect(made.filter((name) => /-cp-\d+$/.test(name))).toEqual([made[0]]);
  expect((await cluster.workload((api) => api.list(NODES))).map(nameOf).sort()).toEqual(made.toSorted());
  return made[0];
}

describe.concurrent('a KubeadmControlPlane with an EtcdCluster', () => {
  test('is restored from a backup, keeps the first machine, and replaces it after a change of its settings', async () => {
    const cluster = await sandbox.empty('rewind', 'rewind', KubeadmCluster);
    await apply(cluster, { backup: { storage: SANDBOX_STORAGE } }, {});
    await cluster.settled();
    const kept = await fill(cluster, 'kept', 5);
    await backUp(cluster, 'before');
    await fill(cluster, 'undone', 5);
    const [old, kubeconfig] = [await cluster.names('controlPlane'), await cluster.kubeconfig()];

    expect((await restore(cluster, 'back', { backup: 'before' })).status.phase).toBe('Completed');
    const first = await expectHandedBack(cluster, kept, old.length);
    for (const name of old)
      expect(cluster.history.indexOf(`gone ${name}`)).toBeLessThan(cluster.history.indexOf(`created ${first}`));
    expect(await cluster.kubeconfig()).toBe(kubeconfig);
    await cluster.until('its controller knows when the certificates of the first machine expire', async () => {
      const { metadata } = await cluster.kube.get(KUBEADM_CONFIGS, { ...cluster.key, name: first });
      return metadata.annotations[ANNOTATION.certificatesExpiry];
    });
    await expectNoWrites(sandbox, cluster);

    await cluster.edit('controlPlane', { replicas: 1, kubeadmConfigSpec: { preKubeadmCommands: ['true', 'true'] } });
    await cluster.replaced(first);
    expect(await filled(cluster)).toEqual(kept);
    await destroy(cluster);
  });

  test('starts from a backup with the keys that it is given, and again when all its Machines are deleted', async () => {
    const origin = await sandbox.empty('demo', 'origin', KubeadmCluster);
    await apply(origin, { backup: { storage: SANDBOX_STORAGE } }, { replicas: 1 });
    await origin.settled();
    const kept = await fill(origin, 'kept', 5);
    const { stored } = (await backUp(origin, 'seed')).spec;
    const copy = await sandbox.empty('demo', 'copy', KubeadmCluster);
    for (const purpose of ['ca', 'sa', 'proxy']) {
      const { metadata, type, data } = await origin.kube.get(SECRETS, { ...origin.key, name: `demo-${purpose}` });
      const { name, labels } = metadata;
      await copy.kube.create(SECRETS, { metadata: { namespace: 'copy', name, labels }, type, data });
    }
    const ca = await caOf(origin);
    await destroy(origin);

    await importBackup(copy, 'seed', stored);
    await apply(copy, { initialBackup: 'seed' }, {});
    await expectHandedBack(copy, kept);
    expect(await caOf(copy)).toBe(ca);

    const lost = await copy.names('controlPlane');
    await Promise.all(lost.map((name) => copy.deleteMachine(name)));
    await copy.until('another machine is made', () => copy.created.controlPlane.length > lost.length + 1);
    await expectHandedBack(copy, kept, lost.length);
    await destroy(copy);
  });
});

test('a stock KubeadmControlPlane starts from a backup, and is restored although its EtcdMaintenance is deleted', async () => {
  const create = async (namespace, edit) => {
    const cluster = await sandbox.empty('stock', namespace, MaintainedCluster);
    const objects = exampleObjects('etcd-maintenance', 'stock');
    const [controlPlane, maintenance] = objects.slice(-2);
    Object.assign(controlPlane.spec, { replicas: 1, kubeadmConfigSpec });
    await edit?.(cluster, controlPlane, maintenance);
    await cluster.apply(...objects);
    await cluster.settled();
    return cluster;
  };
  const origin = await create('stock-origin');
  const kept = await fill(origin, 'kept', 5);
  const { stored } = (await backUp(origin, 'seed')).spec;
  const ca = await caOf(origin);

  const [copy] = await Promise.all([
    create('stock-copy', (cluster, controlPlane, maintenance) => {
      controlPlane.metadata.annotations = { [ANNOTATION.paused]: HOLD };
      maintenance.spec.initialBackup = 'seed';
      return importBackup(cluster, 'seed', stored);
    }),
    destroy(origin),
  ]);
  await expectHandedBack(copy, kept);
  expect(await caOf(copy)).toBe(ca);

  await fill(copy, 'undone', 5);
  const [{ status }] = await Promise.all([
    restore(copy, 'back', { backup: 'seed' }),
    copy
      .until('the restore has begun', () => copy.count('BeginRestore'))
      .then(() => copy.kube.delete(ETCD_MAINTENANCES, copy.key)),
  ]);
  expect(status.phase).toBe('Completed');
  await copy.until('the EtcdMaintenance is gone', async () => !(await copy.get('maintenance')));
  await expectHandedBack(copy, kept, 1);
  expect(Object.keys(await copy.annotations('controlPlane')).filter((name) => /quorate|paused/.test(name))).toEqual([]);
  await destroy(copy);
});

test('a stock KubeadmControlPlane is restored to ten seconds before a mistake', async () => {
  const { cluster, maintenance } = await createStock(sandbox, 'timed', 1);
  await cluster.apply(maintenance);
  await cluster.settled();
  await expectRestoreToBeforeDeletion(cluster, 'maintenance');
  await expectHandedBack(cluster, [], 1);
  await destroy(cluster);
});
