import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { DEPLOY, runTool } from '../../scripts/deploy/tools.ts';
import { clusterApiCrds } from '../../tools/sandbox/crds/cluster-api.ts';
import { layout } from '../../tools/sandbox/sandbox.ts';
import { asList, etcdCluster } from '../support/objects/manifests.ts';
import { builtImages, IMAGES } from '../support/sandbox/operator-image.ts';
import { useRealSandbox } from '../support/sandbox/real.ts';
import { FROM } from '../support/objects/versions.ts';

const images = builtImages();
const { test } = useRealSandbox();
const NAMESPACE = 'quorate-system';

test("the chart runs Quorate's image on a real kubelet, where the webhook refuses a bad EtcdCluster", async ({
  create,
}) => {
  const cluster = await create('management', {});
  symlinkSync(images, layout(cluster.dir).images);
  const kubectl = (args, input?) => cluster.workloadKubectl([`--namespace=${NAMESPACE}`, ...args], input);
  const items = async (kind) => JSON.parse(await kubectl(['get', kind, '--output=json'])).items;
  await kubectl(['create', '-f', '-'], asList(...clusterApiCrds()));
  await kubectl(['create', 'namespace', NAMESPACE]);
  await kubectl(['label', 'namespace', NAMESPACE, 'pod-security.kubernetes.io/enforce=restricted']);

  const kubeconfig = join(cluster.dir, 'helm.kubeconfig');
  writeFileSync(kubeconfig, await cluster.kubeconfig(), { mode: 0o600 });
  const values = `--set=image=${IMAGES.quorate},redis.image=${IMAGES.redis}`;
  const target = [`--kubeconfig=${kubeconfig}`, `--namespace=${NAMESPACE}`];
  await runTool('helm', ['install', 'quorate', join(DEPLOY, 'chart'), ...target, values]);

  await cluster.until('every Deployment is available', () =>
    kubectl(['wait', '--for=condition=Available', '--timeout=30s', 'deployments', '--all']),
  );
  expect((await items('deployments')).map(({ metadata, status }) => [metadata.name, status.availableReplicas])).toEqual(
    [
      ['quorate-dashboard', 1],
      ['quorate-redis', 1],
      ['quorate-watcher', 2],
      ['quorate-webhook', 2],
      ['quorate-worker', 2],
    ],
  );

  const submit = (spec) =>
    kubectl(['create', '-f', '-'], JSON.stringify(etcdCluster('demo', { version: FROM.etcd, ...spec })));
  // kube-proxy may not have the webhook's address yet.
  await cluster.until('the webhook admits a good EtcdCluster', () => submit());
  await cluster.until('a worker has reported on it', async () => {
    const [{ status }] = await items('etcdclusters');
    return status.conditions.some(({ reason }) => reason === 'ClusterNotFound');
  });
  // The CRD's own rules let this through.
  await expect(submit({ version: '3.6.5-0' })).rejects.toThrow(
    /admission webhook "validate\.quorate\.cluster\.x-k8s\.io" denied the request:.+is the tag of an image/s,
  );

  const inWorker = (...command) => kubectl(['exec', 'deployment/quorate-worker', '--', ...command]);
  expect(await inWorker('id', '-u')).toBe('65532\n');
  expect(await inWorker('ls', 'tools')).toBe('convert\nmodel\nplan\n');
  await expect(inWorker('node', 'services/cli/main.ts', 'sandbox', 'up')).rejects.toThrow('has no sandbox');
  const restarted = (await items('pods')).filter(({ status }) => status.containerStatuses[0].restartCount > 0);
  expect(restarted.map(({ metadata, status }) => [metadata.name, status.containerStatuses[0].lastState])).toEqual([]);
});
