import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { API_VERSION } from '../../lib/api/names.ts';
import { webhookConfigurations } from '../../lib/api/webhook-registration.ts';
import { CRDS } from '../../lib/kube/resources.ts';
import { startWebhook } from '../../services/webhook/webhook.ts';
import { clusterApiCrds } from '../../tools/sandbox/crds/cluster-api.ts';
import { providerCrds } from '../../tools/sandbox/crds/provider.ts';
import { chartAccounts } from '../../tools/sandbox/management/accounts.ts';
import { controlPlane, external } from '../support/objects/api-objects.ts';
import { convertText, run } from '../support/objects/conversion.ts';
import { oldClass } from '../support/objects/kubeadm-class.ts';
import { oldCluster, oldControlPlane, oldEtcd } from '../support/objects/kubeadm-manifests.ts';
import { eventually, memoryLog, startKubernetes } from '../support/programs/backing-services.ts';

/** What `quorate convert` writes, judged by a real API server with Quorate's CRDs and webhook, and by `quorate plan`. */

const DATA = process.env.QUORATE_TEST_DATA;
const MAIN = join(import.meta.dirname, '../../services/cli/main.ts');
let k8s, webhook;

const list = (items) => ({ apiVersion: 'v1', kind: 'List', items });
const rehearse = (objects) => k8s.kubectl('create --dry-run=server --validate=strict -o name -f -', list(objects));

function plan(objects) {
  const running = promisify(execFile)(process.execPath, [MAIN, 'plan', '-f', '-', '--kubeconfig', k8s.kubeconfig]);
  running.child.stdin.end(JSON.stringify(objects));
  return running.then(
    (result) => ({ code: 0, ...result }),
    ({ code, stdout, stderr }) => ({ code, stdout, stderr }),
  );
}

beforeAll(async () => {
  k8s = await startKubernetes();
  await Promise.all([...clusterApiCrds(), ...providerCrds()].map((crd) => k8s.kube.create(CRDS, crd)));
  webhook = await startWebhook({ ...k8s.webhook, kubeconfig: k8s.webhookKubeconfig, port: 0 }, memoryLog().log);
  const granted = chartAccounts().permissions.filter(
    ({ kind, metadata }) => kind.startsWith('Cluster') && metadata.name === 'quorate-webhook',
  );
  await k8s.kubectl('create -f -', list([...granted, ...webhookConfigurations(webhook.url, k8s.caCert)]));
  await eventually(() => expect(rehearse([controlPlane(external())])).rejects.toThrow('is empty'));
  // The first list of a kind starts its cache, and is turned away until that is ready.
  await eventually(() => k8s.kubectl('get clusters,machines,qcp,qetcd,etcdbackups,etcdrestores'));
});
afterAll(async () => {
  await k8s?.remove();
  await webhook?.close();
});

test('a v1beta1 Cluster is planned where only v1beta2 is served', async () => {
  const template = (name) => ({
    apiVersion: 'infra.example/v1beta1',
    kind: 'BoxTemplate',
    metadata: { name, namespace: 'prod' },
  });
  const { objects } = run([oldCluster(), oldControlPlane(), oldEtcd(), template('large'), template('small')]);
  expect(await plan(objects)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^prod\/shop: [^]*Machines added: +5 [^]*ends settled/),
    stderr: expect.stringContaining('v1beta1 is not served'),
  });
});

test("a class's template is checked by plan, which predicts nothing from it", async () => {
  const { ControlPlaneTemplate, ClusterClass } = run(Object.values(oldClass()));
  expect(await plan([ControlPlaneTemplate, ClusterClass])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('would accept each ControlPlaneTemplate'),
  });
  ControlPlaneTemplate.spec.template.spec.unheardOf = true;
  expect(await plan([ControlPlaneTemplate])).toMatchObject({ code: 1, stderr: expect.stringContaining('unheardOf') });
});

const VALUES = {
  CLUSTER_NAME: 'shop',
  NAMESPACE: 'default',
  KUBERNETES_VERSION: 'v1.34.3',
  CONTROL_PLANE_MACHINE_COUNT: '3',
  WORKER_MACHINE_COUNT: '2',
  DOCKER_POD_CIDRS: '192.168.0.0/16',
  DOCKER_SERVICE_CIDRS: '10.128.0.0/12',
  CRI_PATH: '/run/containerd/containerd.sock',
  CTLPLANE_KUBEADM_EXTRA_CONFIG: '        - name: v\n          value: "2"\n    preKubeadmCommands:\n    - filled in',
  WORKERS_KUBEADM_EXTRA_CONFIG: '',
};

/** Fills a template in as clusterctl does, where `$$` is a dollar sign. */
function fill(template) {
  const filled = template.replace(/\$\$|\$\{(\w+)(?::[=-]((?:[^{}]|\{\w+\})*)|%[^}]*)?\}/g, (_, name, fallback) =>
    name ? (VALUES[name] ?? fallback?.replace('${CLUSTER_NAME}', 'shop') ?? 'value') : '$',
  );
  return parseAllDocuments(filled).flatMap((document) => document.toJS() ?? []);
}

describe.skipIf(!DATA)("the providers' own templates", () => {
  beforeAll(async () => {
    const crd = parse(readFileSync(join(DATA, 'cluster-api-crds/cluster.x-k8s.io_clusters.yaml'), 'utf8'));
    // With no conversion webhook, a reference would lose its group on the way to the stored version and back.
    for (const { schema } of crd.spec.versions)
      schema.openAPIV3Schema.properties.spec.properties.controlPlaneRef['x-kubernetes-preserve-unknown-fields'] = true;
    await k8s.kube.patch(CRDS, crd.metadata, { spec: { versions: crd.spec.versions } });
    for (const { name } of crd.spec.versions)
      await eventually(() => k8s.kube.call('GET', `/apis/cluster.x-k8s.io/${name}/clusters`));
  });

  test.each(DATA ? readdirSync(join(DATA, 'providers')) : [])(
    '%s converts, is admitted and is planned',
    async (name) => {
      const template = readFileSync(join(DATA, 'providers', name), 'utf8');
      const { documents, notes, outcome } = convertText(template);
      if (name === 'kubevirt.yaml') expect([outcome, notes]).toEqual(['lossy', [expect.stringMatching(/dnsDomain/)]]);
      else expect(outcome, notes.join('\n')).toBe('complete');

      const objects = fill(documents.join('---\n'));
      expect(objects).toEqual(run(fill(template)).objects);
      expect(JSON.stringify(objects)).not.toContain('"KubeadmControlPlane');
      const judged = objects.filter(({ apiVersion, kind }) => apiVersion === API_VERSION || kind === 'Cluster');
      expect(await rehearse(judged)).toMatch(/^controlplane(template)?\.quorate/m);

      const { code, stdout, stderr } = await plan(objects);
      expect(stderr).not.toMatch(/^quorate: |not served/m);
      expect(code, stdout).toBe(name.includes('class') ? 2 : 0);
    },
  );
});
