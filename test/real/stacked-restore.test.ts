import { expect } from 'vitest';
import { NODES } from '../../lib/kube/resources.ts';
import { startWeb, watchWeb, webProblemsIn } from '../../tools/sandbox/demo/web.ts';
import { FROM } from '../support/objects/versions.ts';
import { backUp, fill, filled, restore, SANDBOX_STORAGE } from '../support/sandbox/backups.ts';
import { expectConsistent } from '../support/sandbox/e2e.ts';
import { guestOf, runIn, useRealSandbox } from '../support/sandbox/real.ts';
import { blocksOf } from '../support/sandbox/runbook.ts';
import { nameOf } from '../support/sandbox/test-cluster.ts';

const { test } = useRealSandbox();

const stackedEtcd = { backup: { storage: SANDBOX_STORAGE } };
const statusOf = async (cluster) => (await cluster.get('controlPlane')).status;

async function controlPlaneNodes(cluster) {
  const labelSelector = 'node-role.kubernetes.io/control-plane';
  return (await cluster.workload((api) => api.list(NODES, { labelSelector }))).map(nameOf).sort();
}

test('two of three stacked machines are lost, and the third is restored while a Pod goes on', async ({ create }) => {
  const cluster = await create('survivor', { controlPlane: { replicas: 3, stackedEtcd } });
  const url = await startWeb(cluster, FROM.kubernetes);
  const kept = await fill(cluster, 'kept', 2);
  const [survivor, ...lost] = (await statusOf(cluster)).etcdMembers;
  const stopWatching = await watchWeb(cluster, url);
  await Promise.all(lost.map(({ machine }) => guestOf(cluster, machine).cutPower()));

  // A machine without power is silent, which is no evidence of a lost quorum. So status offers no choices.
  await cluster.waitsFor('controlPlane', 'ApiUnreachable', /answers, but can reach no quorum/);
  expect((await restore(cluster, 'back', { member: survivor.id })).status.phase).toBe('Completed');
  await cluster.replaced(survivor.machine);

  expect(await filled(cluster)).toEqual(kept);
  expect(webProblemsIn(await stopWatching())).toEqual([]);
  expect(cluster.created.controlPlane).toHaveLength(6);
  expect(await controlPlaneNodes(cluster)).toEqual((await cluster.names('controlPlane')).sort());
  await expectConsistent(cluster);
});

test('with Ignition a backup is restored, and then the runbook restores by hand', async ({ create }) => {
  const local = { imageTag: `${FROM.etcd}-0`, dataDir: '/var/lib/etcd-data' };
  const kubeadmConfigSpec = { format: 'ignition', clusterConfiguration: { etcd: { local } } };
  const cluster = await create('rewind', { controlPlane: { stackedEtcd, kubeadmConfigSpec } });
  const kept = await fill(cluster, 'kept', 2);
  expect((await backUp(cluster, 'before')).status.phase).toBe('Verified');
  await fill(cluster, 'undone', 2);
  const { status } = await restore(cluster, 'back', { backup: 'before' });
  expect(status.phase).toBe('Completed');
  expect(status.conditions).toContainEqual(expect.objectContaining({ type: 'RevisionBumped', status: 'True' }));
  await cluster.settled();
  expect(await filled(cluster)).toEqual(kept);
  const [machine] = await cluster.names('controlPlane');
  const [old] = cluster.created.controlPlane;
  expect(cluster.history).toEqual([`created ${old}`, `created ${machine}`, `deleting ${old}`, `gone ${old}`]);
  expect(await runIn(cluster, machine, 'ls /etc /run')).not.toMatch(/^(restore-etcd.*|quorate)$/m);

  const { stop, restoreData, start, tellQuorate } = blocksOf('restore-stacked-by-hand', [
    'stop',
    'restoreData',
    'start',
    'tellQuorate',
  ]);
  const pki = '/etc/kubernetes/pki/etcd';
  const tls = `--cacert ${pki}/ca.crt --cert ${pki}/peer.crt --key ${pki}/peer.key`;
  await runIn(
    cluster,
    machine,
    `/opt/etcd/${FROM.etcd}/etcdctl --endpoints https://127.0.0.1:2379 ${tls} snapshot save /root/snapshot.db`,
  );
  await fill(cluster, 'undone-by-hand', 2);
  const { clusterID } = await statusOf(cluster);
  await cluster.pause('cluster');
  const members = await runIn(cluster, machine, stop);
  await runIn(
    cluster,
    machine,
    `SNAPSHOT=/root/snapshot.db MEMBERS=${members} RESTORE=restore-1\n${restoreData}${start}`,
  );
  await cluster.until('the API is back', () => filled(cluster));
  await cluster.kubectl(
    tellQuorate
      .replace(/"\$\w+/g, 'rewind')
      .replaceAll('"', '')
      .trim()
      .split(' ')
      .slice(1),
  );
  await cluster.pause('cluster', false);
  await cluster.until('the new ID is known', async () => (await statusOf(cluster)).clusterID !== clusterID);
  await cluster.settled();
  expect(await filled(cluster)).toEqual(kept);
  expect(await cluster.names('controlPlane')).toEqual([machine]);
});
