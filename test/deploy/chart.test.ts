import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { expect, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { quorateCrds } from '../../lib/api/crds.ts';
import { WEBHOOK_PERMISSIONS, webhookConfigurations } from '../../lib/api/webhook-registration.ts';
import { parseIdentityGrants } from '../../lib/backup/identity-grants.ts';
import { VERSION } from '../../lib/process/version.ts';
import { plainManifests, providerRepository, renderChart } from '../../scripts/deploy/render.ts';
import { DEPLOY, runTool } from '../../scripts/deploy/tools.ts';
import { addServiceCommands } from '../../services/cli/commands/service-commands.ts';

const read = (path) => readFileSync(join(DEPLOY, path), 'utf8');
const find = (objects, kind, name) => objects.find((object) => object.kind === kind && object.metadata.name === name);
const podsOf = (objects) => objects.filter(({ kind }) => kind === 'Deployment').map(({ spec }) => spec.template);
const podOf = (objects, component) => find(objects, 'Deployment', `quorate-${component}`).spec.template.spec;
const envOf = (pod) => Object.fromEntries(pod.containers[0].env.map(({ name, value, valueFrom }) => [name, value ?? valueFrom]));

const usual = await renderChart();
const elaborate = await renderChart({
  'redis.passwordSecret': 'login',
  'redis.external': {
    url: 'rediss://quorate@main/2',
    sentinels: ['one.test:26379', '[::1]:26379'],
    sentinelPasswordSecret: 'sentinel',
    caSecret: 'authority',
    clientCertificateSecret: 'client',
  },
  'dashboard.passwordSecret': 'people',
  'dashboard.adminPasswordSecret': 'admins',
  'webhook.certificate.source': 'cert-manager',
  'worker.autoscaling.enabled': true,
  watchNamespace: 'fleet',
  watchFilter: 'blue',
  monitoring: { podMonitor: true, prometheusRule: true, grafanaDashboard: true, runbookUrl: 'https://wiki.test/q' },
});

test('the workers can be given a proxy, with its password in a Secret', async () => {
  const [fromSecret, exceptions] = [{ secretKeyRef: { name: 'proxy', key: 'url' } }, '10.0.0.0/8,*.test'];
  const env = [
    { name: 'HTTPS_PROXY', valueFrom: fromSecret },
    { name: 'NO_PROXY', value: exceptions },
  ];
  const objects = await renderChart({ 'worker.env': env });
  expect(envOf(podOf(objects, 'worker'))).toMatchObject({ HTTPS_PROXY: fromSecret, NO_PROXY: exceptions });
});

test('only the workers get the cloud identity, and only if it is set', async () => {
  const allow = [{ namespaces: ['team-a'], azure: { account: 'company', container: 'backups' } }];
  const serviceAccountAnnotations = { 'azure.workload.identity/client-id': 'client' };
  const podLabels = { 'azure.workload.identity/use': 'true' };
  const objects = await renderChart({ cloudIdentity: { allow, serviceAccountAnnotations, podLabels } });
  expect(parseIdentityGrants('allow', envOf(podOf(objects, 'worker')).QUORATE_ALLOW_CLOUD_IDENTITY)).toEqual(allow);
  expect(find(objects, 'ServiceAccount', 'quorate-worker').metadata.annotations).toEqual(serviceAccountAnnotations);
  expect(find(objects, 'Deployment', 'quorate-worker').spec.template.metadata.labels).toMatchObject(podLabels);
  expect(objects.filter((object) => JSON.stringify(object).includes('azure.workload'))).toHaveLength(2);
  expect(envOf(podOf(usual, 'worker'))).not.toHaveProperty('QUORATE_ALLOW_CLOUD_IDENTITY');
});

test('each service that has --watch-filter is given it', () => {
  const values = ['watcher', 'worker', 'dashboard'].map((name) => envOf(podOf(elaborate, name)).QUORATE_WATCH_FILTER);
  expect(values).toEqual(['blue', 'blue', 'blue']);
});

test('it passes helm lint', async () => {
  expect(await runTool('helm', ['lint', '--strict', join(DEPLOY, 'chart')])).toContain('0 chart(s) failed');
});

test('deploy/manifests is what scripts/deploy/render.ts writes, and holds no password', async () => {
  expect(read('manifests/quorate.yaml')).toBe(await plainManifests());
  expect(read('manifests/quorate.yaml')).not.toMatch(/^(data|stringData):/m);
});

test("the chart, its image and clusterctl's metadata have the package's version", () => {
  expect(parse(read('chart/Chart.yaml'))).toMatchObject({ version: VERSION, appVersion: VERSION });
  expect(parse(read('chart/values.yaml')).image).toBe(`localhost/quorate:${VERSION}`);
  const [major, minor] = VERSION.split('.').map(Number);
  expect(parse(read('clusterctl/metadata.yaml')).releaseSeries).toContainEqual({ major, minor, contract: 'v1beta2' });
});

test('its CRDs, webhook registration and webhook permissions are those of lib/api', () => {
  for (const crd of JSON.parse(JSON.stringify(quorateCrds()))) expect(find(usual, crd.kind, crd.metadata.name)).toMatchObject(crd);
  for (const { kind, webhooks } of webhookConfigurations('', '')) {
    const service = ({ clientConfig }) => ({ service: expect.objectContaining({ path: clientConfig.url }) });
    expect(find(usual, kind, 'quorate').webhooks).toEqual(webhooks.map((each) => ({ ...each, clientConfig: service(each) })));
  }
  expect(find(usual, 'ClusterRole', 'quorate-webhook').rules).toEqual(WEBHOOK_PERMISSIONS);
});

test.each([
  ['', 'configmaps'],
  ['', 'secrets'],
  ['quorate.cluster.x-k8s.io', 'etcdclusters'],
  ['infrastructure.cluster.x-k8s.io', '*'],
])('a worker may change the owners of %j %s where that takes the right to delete them', (group, plural) => {
  const { rules } = find(usual, 'ClusterRole', 'quorate-worker');
  expect(rules.find(({ apiGroups, resources }) => apiGroups.includes(group) && resources.includes(plural)).verbs).toContain('delete');
});

test('every Pod can run on a cluster that has only control-plane nodes', () => {
  const taint = { key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' };
  expect(podsOf(usual).map(({ spec }) => spec.tolerations)).toEqual(Array(5).fill([taint]));
});

test('each service knows every variable that the chart gives it', () => {
  const program = new Command();
  addServiceCommands(program);
  for (const command of program.commands) {
    let help = '';
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    const given = [usual, elaborate].flatMap((objects) => Object.keys(envOf(podOf(objects, command.name()))));
    const known = ['POD_NAMESPACE', ...help.match(/QUORATE_\w+/g)];
    expect(given.filter((name) => !known.includes(name))).toEqual([]);
  }
});

test('every Service, budget and policy selects the Pods of one Deployment, and each Deployment has a policy', () => {
  for (const objects of [usual, elaborate]) {
    const labels = podsOf(objects).map(({ metadata }) => metadata.labels);
    const selectors = (kind, pick) => objects.filter((object) => object.kind === kind).map(({ spec }) => pick(spec));
    expect(labels).toEqual(expect.arrayContaining(selectors('Service', (spec) => spec.selector)));
    expect(labels).toEqual(expect.arrayContaining(selectors('PodDisruptionBudget', (spec) => spec.selector.matchLabels)));
    expect(new Set(selectors('NetworkPolicy', (spec) => spec.podSelector.matchLabels))).toEqual(new Set(labels));
  }
});

test('every image can be replaced, and text stays text', async () => {
  const podAnnotations = { note: 'a: b\n---\n"{{ x }}" #c' };
  const mirror = { image: 'mirror.test/quorate@sha256:00', 'redis.image': 'mirror.test/redis:8' };
  const pods = podsOf(await renderChart({ ...mirror, imagePullSecrets: ['123'], podAnnotations, runAsUser: 1_000_660_000 }));
  expect(new Set(pods.flatMap(({ spec }) => spec.containers.map(({ image }) => image)))).toEqual(new Set(Object.values(mirror)));
  const spec = { imagePullSecrets: [{ name: '123' }], securityContext: { runAsUser: 1_000_660_000 } };
  for (const pod of pods) expect(pod).toMatchObject({ metadata: { annotations: podAnnotations }, spec });
});

test('an external Redis takes the place of the bundled one, for all but the webhook', () => {
  expect(elaborate.filter(({ metadata }) => metadata.name === 'quorate-redis')).toEqual([]);
  expect(JSON.stringify(podOf(elaborate, 'webhook'))).not.toMatch(/redis/i);
  for (const pod of ['watcher', 'worker', 'dashboard'].map((component) => podOf(elaborate, component))) {
    const env = envOf(pod);
    expect(env).toMatchObject({
      QUORATE_REDIS_URL: 'rediss://quorate@main/2',
      QUORATE_REDIS_SENTINELS: 'one.test:26379,[::1]:26379',
      QUORATE_REDIS_PASSWORD: { secretKeyRef: { name: 'login' } },
      QUORATE_REDIS_SENTINEL_PASSWORD: { secretKeyRef: { name: 'sentinel' } },
    });
    const [{ mountPath }] = pod.containers[0].volumeMounts;
    const files = pod.volumes[0].projected.sources.flatMap(({ secret }) => secret.items.map(({ path }) => `${mountPath}/${path}`));
    expect(files).toEqual([env.QUORATE_REDIS_CA, env.QUORATE_REDIS_CERT, env.QUORATE_REDIS_KEY]);
  }
});

test('by default nobody may act in the dashboard', () => {
  expect(envOf(podOf(usual, 'dashboard')).QUORATE_ANONYMOUS_ROLE).toBe('viewer');
  expect(envOf(podOf(elaborate, 'dashboard')).QUORATE_DASHBOARD_ADMIN_PASSWORD.secretKeyRef.name).toBe('admins');
});

test('the dashboard leaves loopback only with a password', () => {
  expect(envOf(podOf(usual, 'dashboard'))).not.toHaveProperty('QUORATE_HOST');
  expect(find(usual, 'Service', 'quorate-dashboard')).toBeUndefined();
  expect(Object.keys(envOf(podOf(elaborate, 'dashboard')))).toContain('QUORATE_DASHBOARD_PASSWORD');
  expect(find(elaborate, 'Service', 'quorate-dashboard')).toBeDefined();
});

test('with cert-manager, its Certificate fills the mounted Secret and nobody may write the registration', () => {
  const { spec } = find(elaborate, 'Certificate', 'quorate-webhook');
  expect(spec).toMatchObject({ secretName: podOf(elaborate, 'webhook').volumes[0].secret.secretName, dnsNames: ['quorate-webhook.quorate-system.svc'] });
  expect(find(elaborate, 'Issuer', spec.issuerRef.name).spec.ca.secretName).toBe(find(elaborate, 'Certificate', 'quorate-webhook-ca').spec.secretName);
  for (const { kind } of webhookConfigurations('', ''))
    expect(find(elaborate, kind, 'quorate').metadata.annotations).toEqual({ 'cert-manager.io/inject-ca-from': 'quorate-system/quorate-webhook' });
  expect(JSON.stringify(elaborate.filter(({ kind }) => kind === 'ClusterRole'))).not.toContain('webhookconfigurations');
});

test('an autoscaler has the replicas to itself, and the monitoring objects carry the files', () => {
  expect(find(elaborate, 'Deployment', 'quorate-worker').spec).not.toHaveProperty('replicas');
  const rules = read('chart/monitoring/alerts.yaml').replaceAll('docs/reference/monitoring.md', 'https://wiki.test/q');
  expect(find(elaborate, 'PrometheusRule', 'quorate').spec).toEqual(parse(rules));
  const { data } = find(elaborate, 'ConfigMap', 'quorate-grafana');
  expect(JSON.parse(data['quorate.json'])).toEqual(JSON.parse(read('chart/monitoring/dashboard.json')));
});

test.each([
  [{ 'worker.replcas': 3 }, 'replcas'],
  [{ 'webhook.replicas': 0 }, '/webhook/replicas'],
  [{ 'redis.external.url': 'redis://:hunter2@queue.test' }, 'Put it in the Secret'],
  [{ 'redis.external.url': 'queue.test:6379' }, 'must start with redis://'],
  [{ 'redis.external.sentinels': ['one.test:26379'] }, 'redis.external.sentinels needs redis.external.url'],
  [{ 'redis.external': { url: 'redis://queue.test', caSecret: 'ca' } }, 'need a rediss:// URL'],
  [{ 'worker.autoscaling.minReplicas': 9 }, 'above maxReplicas'],
])('%j is refused', async (values, message) => {
  const { stderr } = await renderChart(values).catch((error) => error);
  expect(stderr).toContain(message);
  expect(stderr).not.toContain('hunter2');
});

test('it refuses Kubernetes 1.30, which selects no custom resource by field', async () => {
  const render = (version) => runTool('helm', ['template', join(DEPLOY, 'chart'), `--kube-version=${version}`]);
  await expect(render('1.30.14')).rejects.toThrow('chart requires kubeVersion');
  expect(await render('1.31.0-eks-1')).toContain('kind: Deployment');
});

test("clusterctl's components can move to any namespace, and have one variable", async () => {
  const text = (await providerRepository())[`control-plane-quorate/v${VERSION}/control-plane-components.yaml`];
  expect(new Set(text.match(/\$\{[^}]*\}|\$\$/g))).toEqual(new Set(['${QUORATE_REDIS_PASSWORD_B64}']));
  // clusterctl rewrites the Namespace's name and fields called `namespace`, and nothing else.
  expect(text.split('\n').filter((line) => line.includes('quorate-system') && !/^ *namespace: /.test(line))).toEqual(['  name: quorate-system']);
  const objects = parseAllDocuments(text).map((document) => document.toJS());
  expect(objects.filter(({ kind }) => kind === 'CustomResourceDefinition')).toHaveLength(quorateCrds().length);
  expect(find(objects, 'ClusterRole', 'quorate-cluster-api').metadata.labels).toMatchObject({
    'cluster.x-k8s.io/aggregate-to-manager': 'true',
    'cluster.x-k8s.io/provider': 'control-plane-quorate',
  });
});
