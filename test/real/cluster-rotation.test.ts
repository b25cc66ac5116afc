import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { AGGREGATION_CAS, CLUSTER_INFO } from '../../functions/observe/cluster-info.ts';
import { keyPairIn } from '../../functions/observe/secrets.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { caCertIn, parseKubeConfig, withCaCert } from '../../lib/kube/config.ts';
import { CONFIG_MAPS, SECRETS } from '../../lib/kube/resources.ts';
import { startWriter } from '../../tools/sandbox/demo/writer.ts';
import { asList, exampleObjects } from '../support/objects/manifests.ts';
import { expectConsistent } from '../support/sandbox/e2e.ts';
import { useRealSandbox } from '../support/sandbox/real.ts';
import { quorateIn } from '../support/sandbox/recovery.ts';
import { expectDropped } from '../support/sandbox/rotation.ts';

const { sandbox, test } = useRealSandbox();

const REFUSAL = /certificate|x509|unauthorized|logged in|credentials/i;

// Like the least forgiving of programs, it reads its token and the CA only when it starts.
const ASK = `cp /var/run/secrets/kubernetes.io/serviceaccount/* /tmp; while sleep 5; do
  /kubectl --server https://$KUBERNETES_SERVICE_HOST --certificate-authority /tmp/ca.crt --token $(cat /tmp/token) \\
    --request-timeout 5s get --raw /api >/dev/null && echo answered
done`;
const container = {
  name: 'asker',
  image: 'busybox:stable',
  command: ['sh', '-c', ASK],
  volumeMounts: [{ name: 'kubectl', mountPath: '/kubectl' }],
};
const volumes = [{ name: 'kubectl', hostPath: { path: '/usr/bin/kubectl' } }];
const labels = { app: 'asker' };
const ASKER = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'asker' },
  spec: {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { terminationGracePeriodSeconds: 1, containers: [container], volumes } },
  },
};
const TOKEN_SECRET = {
  apiVersion: 'v1',
  kind: 'Secret',
  type: 'kubernetes.io/service-account-token',
  metadata: { name: 'lasting', annotations: { 'kubernetes.io/service-account.name': 'default' } },
};

function addWorker(cluster, name) {
  const text = asList(...exampleObjects('real-machines/worker', cluster.key.name));
  return cluster.kubectl(['apply', '-f', '-'], text.replaceAll(`${cluster.key.name}-worker`, name));
}

const isReady = (cluster, node) =>
  cluster.until(`${node} is Ready`, () =>
    cluster.workloadKubectl(['wait', '--for=condition=Ready', '--timeout=5s', `node/${node}`]),
  );

/** Reading a log also shows that the API server and the worker's kubelet trust each other. */
async function expectPodAnswered(cluster) {
  const log = await cluster.until('the Pod has an answer', async () => {
    const text = await cluster.workloadKubectl(['logs', 'deployment/asker']);
    return (REFUSAL.test(text) || text.endsWith('answered\n')) && text;
  });
  expect(log).not.toMatch(REFUSAL);
}

async function statusWith(kubeconfig, credentials = {}) {
  const config = parseKubeConfig(kubeconfig);
  Object.assign(config.getCurrentUser(), credentials);
  return new KubeClient(config)
    .call('GET', '/api')
    .then(
      () => 200,
      (error) => error.status ?? error.cause.code,
    )
    .finally(() => config.close());
}

test('all four keys are rotated together while a client writes and a Pod uses its token', async ({ apply }) => {
  const cluster = await apply('keys', {});
  const certificates = async (purpose) =>
    keyPairIn(await cluster.kube.get(SECRETS, { namespace: 'keys', name: `keys-${purpose}` })).cert;
  await addWorker(cluster, 'worker-1');
  await cluster.settled();
  await cluster.until('the Pod is asked for', () =>
    cluster.workloadKubectl(['apply', '-f', '-'], asList(ASKER, TOKEN_SECRET)),
  );
  await expectPodAnswered(cluster);
  const oldKubeconfig = await cluster.kubeconfig();
  const token = (await cluster.workloadKubectl(['create', 'token', 'default', '--duration=24h'])).trim();
  const oldToken = { token, certData: undefined, keyData: undefined };
  expect(await statusWith(oldKubeconfig, oldToken)).toBe(200);
  const oldCas = await Promise.all(['etcd', 'ca', 'proxy', 'sa'].map(certificates));

  const oldEtcdCa = await cluster.etcdCa();

  const reports = [];
  let stopWriting = startWriter(oldKubeconfig);
  await quorateIn(sandbox, 'rotate', 'keys', '-n', 'keys', '--ca', 'all', '--yes', '--no-wait');
  for (const [phase, old, next] of [
    ['TrustBoth', 'worker-1', 'worker-2'],
    ['SignWithNew', 'worker-2', 'worker-3'],
  ]) {
    await cluster.waitsFor('controlPlane', 'WaitingForWorkload', new RegExp(`worker machines: ${old}\\.`));
    const { rotations } = (await cluster.get('controlPlane')).status;
    expect(rotations.map((each) => each.phase)).toEqual([phase, phase, phase, phase]);
    await expectPodAnswered(cluster);
    // As the manual says, a client fetches the kubeconfig again at each of the two waits.
    reports.push(await stopWriting());
    stopWriting = startWriter(await cluster.kubeconfig());
    await sleep(1000);
    await addWorker(cluster, next);
    await isReady(cluster, next);
    await cluster.deleteMachine(old);
  }
  await cluster.waitsFor('controlPlane', 'WaitingForWorkload', /^(?!.*Restart).*token Secrets.*: default\/lasting\.$/);
  expect(await statusWith(await cluster.kubeconfig(), oldToken)).toBe(200);
  await cluster.workloadKubectl(['delete', 'secret', 'lasting']);
  await cluster.until('all four are complete', async () =>
    (await cluster.get('controlPlane')).status.rotations.every(({ phase }) => phase === 'Complete'),
  );
  await cluster.settled();
  reports.push(await stopWriting());
  console.log(
    reports.map(({ acknowledged, failures }) => `${acknowledged} writes, ${failures.length} failed`).join('\n'),
  );

  const written = await cluster.workloadKubectl(['get', 'configmaps', '-o', 'name']);
  expect(reports.flatMap(({ lost }) => lost)).toEqual([]);
  expect(reports.map(({ acknowledged }) => acknowledged)).not.toContain(0);
  expect(written.match(/\/write-/g).length).toBeGreaterThanOrEqual(
    reports.reduce((sum, it) => sum + it.acknowledged, 0),
  );
  expect(reports.flatMap(({ failures }) => failures).filter(({ error }) => REFUSAL.test(error))).toEqual([]);
  expect(cluster.created.controlPlane).toHaveLength(4);
  await expectConsistent(cluster);
  await isReady(cluster, 'worker-3');
  await expectPodAnswered(cluster);
  await cluster.workloadKubectl(['-n', 'kube-system', 'rollout', 'status', 'daemonset/kube-proxy']);
  await cluster.workloadKubectl(['-n', 'kube-system', 'rollout', 'status', 'deployment/coredns']);

  const [etcd, ca, proxy, sa] = await Promise.all(['etcd', 'ca', 'proxy', 'sa'].map(certificates));
  for (const old of oldCas) expect(etcd + ca + proxy + sa).not.toContain(old);
  expect(await statusWith(oldKubeconfig)).toMatch(/UNABLE_TO_VERIFY|UNABLE_TO_GET_ISSUER/);
  expect(await statusWith(withCaCert(oldKubeconfig, ca))).toBe(401);
  expect(await statusWith(await cluster.kubeconfig(), oldToken)).toBe(401);
  await expectDropped(cluster, oldEtcdCa, 1);
  const read = async (name) => (await cluster.workload((api) => api.get(CONFIG_MAPS, name))).data;
  expect(caCertIn((await read(CLUSTER_INFO)).kubeconfig)).toBe(ca);
  expect(await read(AGGREGATION_CAS)).toMatchObject({ 'client-ca-file': ca, 'requestheader-client-ca-file': proxy });
});
