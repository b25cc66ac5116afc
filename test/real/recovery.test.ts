import { expect, test } from 'vitest';
import { findCondition } from '../../lib/kube/objects.ts';
import { NODES } from '../../lib/kube/resources.ts';
import { startWeb, watchWeb, webProblemsIn } from '../../tools/sandbox/demo/web.ts';
import { FROM } from '../support/objects/versions.ts';
import { backUp, fill, filled, SANDBOX_STORAGE } from '../support/sandbox/backups.ts';
import { expectConsistent } from '../support/sandbox/e2e.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';
import { awaitNewPodOn, runIn } from '../support/sandbox/real.ts';
import { credentialsOf, expectNodes, useDisaster } from '../support/sandbox/recovery.ts';

const disaster = useDisaster({ clusterApi: clusterApiDir(), probeSeconds: 5 });
const WORKER = 'lost-worker';

test('without its management cluster and its machines, a cluster returns from the bucket, with its old worker node', async () => {
  const old = await disaster.first.apply('lost', { etcd: { backup: { storage: SANDBOX_STORAGE } } });
  await old.settled();
  const file = await disaster.saveStorageFile(old, 'etcdcluster');
  const url = await startWeb(old, FROM.kubernetes);
  const [credentials, kept] = [await credentialsOf(old), await fill(old, 'kept', 2)];
  const kubelet = (cluster) => runIn(cluster, WORKER, 'systemctl show --property=InvocationID kubelet');
  const kubeletBefore = await kubelet(old);
  const pod = ['get', 'pods', '--selector=app=web', '--output=jsonpath={..containerID}'];
  const containerBefore = await old.workloadKubectl(pod);
  expect((await backUp(old, 'last')).status).toMatchObject({ phase: 'Verified', hasKeys: true });
  const logged = await disaster.fillAndAwaitLog(old, file);

  await disaster.strike(old);
  await expect(expectNodes(credentials, [])).rejects.toThrow('got no answer');
  expect(await disaster.second.kubectl('get', 'clusters,etcdbackups', '--all-namespaces', '--output=name')).toBe('');
  expect(await disaster.quorate('backup', 'list', '--storage', file)).toMatch(/lost\/lost .* yes +lost\/lost\/last-/);

  const output = await disaster.quorate('recover', 'lost', '--storage', file, '--yes', '--timeout=9m');
  const recoveredAt = Date.now();
  expect(output).toMatch(/lost is settled[^]*have no Machine.*\n {2}lost-worker/);
  const cluster = disaster.recovered(old);
  await expectNodes(credentials, [WORKER, ...(await cluster.names('controlPlane'))]);
  expect(await filled(cluster)).toEqual([...kept, ...logged]);
  await expectConsistent(cluster);

  // The Node was Ready in the backup too. Only a new Lease and a new Pod show that its kubelet is let in.
  const stopWatching = await watchWeb(cluster, url);
  await awaitNewPodOn(cluster, WORKER);
  const field = (path, ...object) => cluster.workloadKubectl(['get', ...object, `--output=jsonpath={${path}}`]);
  await cluster.until('the old worker node is Ready', async () => {
    const node = await cluster.workload((api) => api.get(NODES, { name: WORKER }));
    const renewed = Date.parse(await field('.spec.renewTime', '--namespace=kube-node-lease', `lease/${WORKER}`));
    return findCondition(node, 'Ready').status === 'True' && renewed > recoveredAt;
  });
  expect(webProblemsIn(await stopWatching())).toEqual([]);
  expect([await kubelet(cluster), await cluster.workloadKubectl(pod)]).toEqual([kubeletBefore, containerBefore]);
});
