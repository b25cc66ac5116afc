import { describe, expect } from 'vitest';
import { KUBEADM_CONFIGS } from '../../lib/api/cluster-api.ts';
import { ETCD_BACKUPS } from '../../lib/api/etcd-backup.ts';
import { ANNOTATION, secretName } from '../../lib/api/names.ts';
import { secretText } from '../../lib/kube/objects.ts';
import { NODES, SECRETS } from '../../lib/kube/resources.ts';
import { asList, exampleObjects } from '../support/objects/manifests.ts';
import { backUp, fill, filled, restore, SANDBOX_STORAGE } from '../support/sandbox/backups.ts';
import { destroy, expectConsistent, expectNoWrites, useSandbox } from '../support/sandbox/e2e.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';
import { KubeadmCluster } from '../support/sandbox/kubeadm-cluster.ts';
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

/** Quorate made one machine, which the controller has kept. The controller added the other. */
async function expectHandedBack(cluster, data, earlier = 0) {
  await cluster.settled();
  await expectConsistent(cluster);
  expect(await filled(cluster)).toEqual(data);
  const made = cluster.created.controlPlane.slice(earlier);
  expect(made).toEqual([expect.stringMatching(/-cp-\d+$/), expect.not.stringMatching(/-cp-\d+$/)]);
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
    const [old, kubeconfig] = [[...cluster.created.controlPlane], await cluster.kubeconfig()];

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
    const caOf = async ({ kube, key }) =>
      secretText(await kube.get(SECRETS, { ...key, name: secretName(key.name, 'ca') }), 'tls.crt');
    const ca = await caOf(origin);
    await destroy(origin);

    const metadata = { namespace: 'copy', name: 'seed' };
    const storage = { ...stored.storage, s3: { ...stored.storage.s3, ...SANDBOX_STORAGE.s3 } };
    await copy.kube.create(ETCD_BACKUPS, { metadata, spec: { clusterName: 'demo', stored: { ...stored, storage } } });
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
