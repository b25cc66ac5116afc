import { expect } from 'vitest';
import { ANNOTATION } from '../../lib/api/names.ts';
import { NODES } from '../../lib/kube/resources.ts';
import { startWeb, watchWeb, webProblemsIn } from '../../tools/sandbox/demo/web.ts';
import { exampleObjects } from '../support/objects/manifests.ts';
import { FROM } from '../support/objects/versions.ts';
import { fill, filled } from '../support/sandbox/backups.ts';
import { expectConsistent } from '../support/sandbox/e2e.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';
import { MaintainedCluster } from '../support/sandbox/maintained-cluster.ts';
import { awaitNewPodOn, guestOf, useRealSandbox } from '../support/sandbox/real.ts';
import { nameOf } from '../support/sandbox/test-cluster.ts';

const { sandbox, test } = useRealSandbox({ clusterApi: clusterApiDir() });

test('a stock KubeadmControlPlane opts in, loses two of three machines, and is recovered while a Pod goes on', async () => {
  const cluster = await sandbox.empty('stock', 'stock', MaintainedCluster);
  const objects = exampleObjects('etcd-maintenance', 'stock');
  const maintenance = objects.pop();
  // Real machines lack the etcd that kubeadm would choose.
  const kubeadmConfigSpec = { clusterConfiguration: { etcd: { local: { imageTag: `${FROM.etcd}-0` } } } };
  Object.assign(objects.at(-1).spec, { version: FROM.kubernetes, kubeadmConfigSpec });
  await cluster.apply(...objects);
  await cluster.until('the API serves', () => cluster.kubeadmConfig());
  const [url] = await Promise.all([startWeb(cluster, FROM.kubernetes), cluster.settled()]);
  const [{ spec }, kubeconfig] = [await cluster.get('controlPlane'), await cluster.kubeconfig()];

  await cluster.apply(maintenance);
  await cluster.settled();
  const [survivor, ...lost] = (await cluster.get('maintenance')).status.members;
  const kept = await fill(cluster, 'kept', 5);
  const stopWatching = await watchWeb(cluster, url);
  await Promise.all(lost.map(({ machine }) => guestOf(cluster, machine).cutPower()));
  await cluster.until(
    'etcd is not available',
    async () => (await cluster.condition('maintenance', 'Available')).status !== 'True',
  );

  const started = Date.now();
  const output = await cluster.quorate(['restore', 'stock', '--from-member', survivor.id, '--yes', '--timeout', '9m']);
  expect(output, (await cluster.steps()).join('\n')).toContain('Completed');
  console.log(`The API was back after ${Math.round((Date.now() - started) / 1000)} s.`);
  await cluster.until('three new machines exist', () => cluster.created.controlPlane.length >= 6);
  await cluster.settled();

  expect(await filled(cluster)).toEqual(kept);
  expect(webProblemsIn(await stopWatching())).toEqual([]);
  await expectConsistent(cluster);
  // Its controller has kept the machine that Quorate made, and added two.
  const made = cluster.created.controlPlane.slice(3);
  expect(new Set(await cluster.names('controlPlane'))).toEqual(new Set(made));
  const nodes = await cluster.workload((api) => api.list(NODES));
  expect(nodes.map(nameOf).sort()).toEqual([...made, 'stock-worker'].sort());
  const after = await cluster.get('controlPlane');
  expect([after.spec, after.metadata.annotations?.[ANNOTATION.paused]]).toEqual([spec, undefined]);
  expect(await cluster.kubeconfig()).toBe(kubeconfig);

  await awaitNewPodOn(cluster, 'stock-worker');
});
