import { expect } from 'vitest';
import { parse } from 'yaml';
import { webProblemsIn, startWeb, watchWeb } from '../../tools/sandbox/demo/web.ts';
import { backUp, fill, filled, restore, SANDBOX_STORAGE } from '../support/sandbox/backups.ts';
import { expectConsistent } from '../support/sandbox/e2e.ts';
import { asList, exampleObjects } from '../support/objects/manifests.ts';
import { runIn, useRealSandbox } from '../support/sandbox/real.ts';
import { FROM, TO } from '../support/objects/versions.ts';

const { test } = useRealSandbox();

/** One object or more from each phase of `kubeadm init` that writes. */
const WRITTEN_BY_KUBEADM = {
  'kube-system': [
    'configmap/kube-proxy',
    'configmap/kubelet-config',
    'configmap/coredns',
    'deployment/coredns',
    'daemonset/kube-proxy',
    'role/kubeadm:nodes-kubeadm-config',
    'role/kubeadm:kubelet-config',
    'clusterrolebinding/kubeadm:kubelet-bootstrap',
  ],
  'kube-public': ['configmap/cluster-info', 'role/kubeadm:bootstrap-signer-clusterinfo'],
};

const inSystem = (cluster, ...args) => cluster.workloadKubectl(['--namespace=kube-system', ...args]);
const field = (cluster, object, path) => inSystem(cluster, 'get', object, `--output=jsonpath={${path}}`);

async function editText(cluster, name, key, from, to) {
  const { data } = JSON.parse(await inSystem(cluster, 'get', `configmap/${name}`, '--output=json'));
  expect(data[key]).toContain(from);
  const patch = JSON.stringify({ data: { [key]: data[key].replace(from, to) } });
  await inSystem(cluster, 'patch', `configmap/${name}`, '--patch', patch);
}

/** kubeadm replaces an object whole, so the label shows a write even where the content would be the same. */
async function customize(cluster) {
  await editText(cluster, 'kube-proxy', 'config.conf', 'configSyncPeriod: 0s', 'configSyncPeriod: 7m0s');
  await editText(cluster, 'kubelet-config', 'kubelet', 'kind:', 'maxPods: 77\nkind:');
  await editText(cluster, 'kubeadm-config', 'ClusterConfiguration', 'clusterName: ', 'clusterName: our-');
  await inSystem(cluster, 'scale', 'deployment/coredns', '--replicas=1');
  for (const [namespace, objects] of Object.entries(WRITTEN_BY_KUBEADM)) {
    await cluster.workloadKubectl(['--namespace', namespace, 'label', ...objects, 'team=platform']);
  }
}

async function contents(cluster) {
  const found = { clusterName: (await cluster.kubeadmConfig()).ClusterConfiguration.clusterName };
  for (const [namespace, objects] of Object.entries(WRITTEN_BY_KUBEADM)) {
    const get = ['--namespace', namespace, 'get', ...objects, '--ignore-not-found', '--output=json'];
    for (const { kind, metadata, data = {}, spec } of JSON.parse(await cluster.workloadKubectl(get)).items) {
      // Each bootstrap token adds its signature to cluster-info.
      const own = Object.entries(data).filter(([key]) => !key.startsWith('jws-'));
      found[`${kind}/${metadata.name}`] = { labels: metadata.labels, data: Object.fromEntries(own), spec };
    }
  }
  return found;
}

/** Its API server answers before the machine has run all that it was given. */
async function expectBooted(cluster) {
  const [server] = await cluster.names('controlPlane');
  await runIn(cluster, server, 'cloud-init status --wait || true; test -e /run/cluster-api/bootstrap-success.complete');
}

test("after a restore the worker node and its Pod go on, the cluster's settings stay, and a Node can join", async ({
  create,
}) => {
  const cluster = await create('rewind', { etcd: {} });
  await cluster.edit('etcd', { backup: { storage: SANDBOX_STORAGE } });
  await expectBooted(cluster);
  await customize(cluster);
  const url = await startWeb(cluster, FROM.kubernetes);
  const kubelet = () => runIn(cluster, 'rewind-worker', 'systemctl show --property=InvocationID kubelet');
  const [settings, kubeletBefore, kept] = [await contents(cluster), await kubelet(), await fill(cluster, 'kept', 2)];
  expect((await backUp(cluster, 'before')).status.phase).toBe('Verified');
  await fill(cluster, 'undone', 2);

  const stopWatching = await watchWeb(cluster, url);
  expect((await restore(cluster, 'back', { backup: 'before' })).status.phase).toBe('Completed');
  await cluster.settled();
  await expectBooted(cluster);
  expect(await filled(cluster)).toEqual(kept);
  await expectConsistent(cluster);

  const second = exampleObjects('real-machines/worker', 'rewind');
  await cluster.kubectl(['apply', '-f', '-'], asList(...second).replaceAll('rewind-worker', 'rewind-second'));
  const onOldNode = JSON.stringify({ spec: { nodeName: 'rewind-worker' } });
  await inSystem(cluster, 'run', 'later', '--image=busybox:stable', '--overrides', onOldNode, '--', 'sleep', '3600');
  await cluster.until('the old kubelet runs a new Pod', async () => {
    return (await field(cluster, 'pod/later', '.status.phase')) === 'Running';
  });
  const maxPods = () => field(cluster, 'node/rewind-second', '.status.capacity.pods');
  expect(await cluster.until('another Node has joined', maxPods)).toBe('77');

  expect(webProblemsIn(await stopWatching())).toEqual([]);
  expect(await kubelet()).toBe(kubeletBefore);
  const after = await contents(cluster);
  expect(after).toEqual(settings);
  expect(parse(after['ConfigMap/kube-proxy'].data['config.conf']).configSyncPeriod).toBe('7m0s');
});

test('after the loss of the last API server a deleted kube-proxy stays deleted, and an upgrade still works', async ({
  create,
}) => {
  const cluster = await create('lost', { etcd: {} });
  await expectBooted(cluster);
  await customize(cluster);
  const proxy = await inSystem(cluster, 'get', 'daemonset/kube-proxy', '--output=json');
  await inSystem(cluster, 'delete', 'daemonset/kube-proxy');
  const settings = await contents(cluster);
  expect(settings).not.toHaveProperty(['DaemonSet/kube-proxy']);

  const [server] = await cluster.names('controlPlane');
  await cluster.edit('controlPlane', { remediation: { unhealthyAfterSeconds: 5 } });
  await runIn(cluster, server, 'rm /etc/kubernetes/manifests/kube-apiserver.yaml');
  await cluster.until('the machine is being replaced', () => cluster.history.includes(`deleting ${server}`));
  await cluster.edit('controlPlane', { remediation: null });
  await cluster.replaced(server);
  await expectBooted(cluster);
  expect(cluster.peak.controlPlane).toBe(1);
  expect(await contents(cluster)).toEqual(settings);

  await cluster.workloadKubectl(['create', '-f', '-'], proxy);
  await cluster.edit('controlPlane', { version: TO.kubernetes });
  await cluster.settled();
  await expectConsistent(cluster);
  const image = await field(cluster, 'daemonset/kube-proxy', '.spec.template.spec.containers[0].image');
  expect(image).toMatch(new RegExp(`:${TO.kubernetes}$`));
});
