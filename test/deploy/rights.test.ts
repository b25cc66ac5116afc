import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { reconcile } from '../../functions/reconcile/reconcile.ts';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { ETCD_BACKUPS } from '../../lib/api/etcd-backup.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import { CRDS, resource, SECRETS } from '../../lib/kube/resources.ts';
import { ChangeQueue } from '../../lib/queue/change-queue.ts';
import { ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import { connectRedis } from '../../lib/queue/redis.ts';
import { renderChart } from '../../scripts/deploy/render.ts';
import { COMMAND_EXITS } from '../../services/cli/actions/exit-codes.ts';
import { startDashboard } from '../../services/dashboard/dashboard.ts';
import { startWatcher } from '../../services/watcher/watcher.ts';
import { startWebhook } from '../../services/webhook/webhook.ts';
import { liveClients } from '../../services/worker/clients.ts';
import { startWorker } from '../../services/worker/worker.ts';
import { playScript } from '../../tools/simulator/commands/history.ts';
import { cluster, controlPlane, etcdCluster } from '../support/objects/api-objects.ts';
import { eventually, memoryLog, startKubernetes, startRedis } from '../support/programs/backing-services.ts';
import { file, quorate, ROOT } from '../support/programs/cli-fixture.ts';

/** The chart's roles with `watchNamespace`, and docs/reference/rights.md, on a real API server. No controller runs. */

const [FLEET, STOCK, HOME] = ['fleet', 'stock', 'quorate-system'];
const RBAC = 'rbac.authorization.k8s.io';
const SERVICES = ['worker', 'watcher', 'webhook', 'dashboard'];
const MANUAL = readFileSync(join(ROOT, 'docs/reference/rights.md'), 'utf8');
const rightsIn = (text) => [...text.matchAll(/`((?:get|list|create) \w+)`/g)].map(([, right]) => right);
const [required, optional] = /## What each command needs(.*?)The commands work without(.*?)\n## /s.exec(MANUAL).slice(1);
const ROWS = [...required.matchAll(/^\| `(.+?)` +\| `?([\w-]+)`? +\|(.*)\|$/gm)].map(([, command, role, more]) => ({
  command,
  role,
  more: rightsIn(more),
}));
const [chart, everywhere, atHome] = await Promise.all([FLEET, '', HOME].map((watchNamespace) => renderChart({ watchNamespace })));
const { log } = memoryLog();
let k8s, kube, redis;

const kindOf = ({ apiVersion, kind }) => resource(apiVersion, kind);
const create = (object) => eventually(() => kube.create(kindOf(object), object));
const account = (namespace, name) => `system:serviceaccount:${namespace}:${name}`;

async function may(user, verb, plural, { namespace, group = '', name }: Record<string, string> = {}) {
  const body = { spec: { user, resourceAttributes: { namespace, verb, group, resource: plural, name } } };
  return (await kube.call('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { body })).status.allowed;
}

async function kubeconfigOf(namespace, name) {
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
  const config = parse(readFileSync(k8s.kubeconfig, 'utf8'));
  config.users[0].user = { token: (await kube.call('POST', path, { body: { spec: {} } })).status.token };
  return file(`${name}.kubeconfig`, config);
}

/** Collects what the API server refuses to users whose name ends so, whether or not the caller goes on without it. */
function refusals(user = '') {
  const refused = [];
  const call = Reflect.get(KubeClient.prototype, 'call');
  vi.spyOn(KubeClient.prototype, 'call').mockImplementation(function (...args) {
    return call.apply(this, args).catch((error) => {
      if (error.status === 403 && error.message.includes(`${user}" cannot`)) refused.push(/cannot (\w+) resource "(.+?)"/.exec(error.message).slice(1).join(' '));
      throw error;
    });
  });
  return refused;
}

function openCrd(apiVersion, kind) {
  const [group, name] = apiVersion.split('/');
  const { plural } = kindOf({ apiVersion, kind });
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name, served: true, storage: true, schema, subresources: { status: {} } }];
  const metadata = { name: `${plural}.${group}`, labels: { 'cluster.x-k8s.io/v1beta2': name } };
  return { metadata, spec: { group, scope: 'Namespaced', names: { kind, plural }, versions } };
}

/** Stores the objects of a settled cluster from the model. Without its Secrets, no command dials anything else. */
async function load(namespace, words) {
  const { state } = await playScript(`given ${words}\nbackup\nconverge`);
  const objects = Object.values(state.management).flat();
  for (const { apiVersion, kind } of new Map(objects.map((each) => [each.kind, each])).values()) {
    if (!apiVersion.includes('cluster.x-k8s.io') || apiVersion.startsWith('quorate')) continue;
    const { metadata, spec } = openCrd(apiVersion, kind);
    if (!(await kube.get(CRDS, metadata))) await kube.create(CRDS, { metadata, spec });
  }
  await kube.create(SECRETS, { metadata: { namespace, name: 'demo-kubeconfig' }, stringData: { value: 'a kubeconfig' } });
  const stored = objects.filter(({ kind }) => !['Secret', 'Event', CRDS.kind].includes(kind));
  await Promise.all(
    stored.map(async ({ metadata: { name, labels, annotations }, status, ...rest }) => {
      const made = await create({ ...rest, metadata: { namespace, name, labels, annotations } });
      if (status) await kube.patch(kindOf(made), made.metadata, { status }, 'status');
    }),
  );
}

beforeAll(async () => {
  k8s = await startKubernetes();
  redis = await startRedis();
  ({ kube } = k8s);
  for (const name of [FLEET, STOCK, HOME]) await create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
  await Promise.all(chart.filter(({ kind }) => /Role|ServiceAccount/.test(kind)).map(create));
  await load(FLEET, 'etcd=3 cp=2 backups');
  await load(STOCK, 'etcd=3 cp=2 backups kubeadm');
});
afterAll(() => Promise.all([k8s?.remove(), redis?.remove()]));

describe('the commands', () => {
  const WAIT = '--timeout 1s';
  const users = new Map();
  const nameOf = (role, rights) => ['user', role, ...rights].join('-').replaceAll(' ', '-').toLowerCase();

  /** A kubeconfig for someone who has this role and these rights in both clusters' namespaces, and nothing else. */
  async function userWith(role, rights) {
    const name = nameOf(role, rights);
    if (users.has(name)) return users.get(name);
    await create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace: 'default', name } });
    // The last rule shows when the bindings are in effect.
    const rules = [...rights, 'get pods'].map((right) => right.split(' ')).map(([verb, plural]) => ({ apiGroups: [''], resources: [plural], verbs: [verb] }));
    await create({ apiVersion: `${RBAC}/v1`, kind: 'ClusterRole', metadata: { name }, rules });
    for (const namespace of [FLEET, STOCK]) {
      for (const bound of role === 'None' ? [name] : [role, name]) {
        const [roleRef, subject] = [{ apiGroup: RBAC, kind: 'ClusterRole', name: bound }, { kind: 'ServiceAccount', namespace: 'default', name }];
        await create({ apiVersion: `${RBAC}/v1`, kind: 'RoleBinding', metadata: { namespace, name: `${name}.${bound}` }, roleRef, subjects: [subject] });
      }
      await eventually(async () => expect(await may(account('default', name), 'get', 'pods', { namespace })).toBe(true));
    }
    return users.set(name, await kubeconfigOf('default', name)).get(name);
  }

  /** For each command: its arguments, and what it says once it has made its last request. */
  async function usesIn(namespace) {
    const { apiVersion, kind, spec } = await kube.get(ETCD_CLUSTERS, { namespace, name: 'demo' });
    const change = file('change.yaml', { apiVersion, kind, metadata: { name: 'demo' }, spec: { ...spec, replicas: 5 } });
    const backup = (await kube.list(ETCD_BACKUPS, { namespace })).find(({ status }) => status?.phase === 'Verified');
    return {
      status: ['demo', /demo/],
      report: ['demo', /managementCluster/],
      'rollout status': ['demo --no-wait', /Up to date/],
      'backup list': ['demo', /Verified/],
      'backup verify': ['demo', /Secret.*storage/],
      doctor: ['demo -o json', /"routes"/],
      kubeconfig: ['demo', /a kubeconfig/],
      plan: [`-f ${change}`, /demo/],
      backup: [`demo ${WAIT}`, /time ran out/],
      restore: [`demo --from-backup ${backup.metadata.name} --yes ${WAIT}`, /time ran out/],
      'rollout pause': ['demo', /paused/],
      'rollout resume': ['demo', /resumed/],
      'rollout restart': ['demo', /restarted/],
      'rollout now': ['demo', /goes ahead/],
      rotate: [`demo --ca etcd --yes ${WAIT}`, /time ran out/],
    };
  }

  test('the manual has a row for each', () => {
    expect(ROWS.map(({ command }) => command).sort()).toEqual(Object.keys(COMMAND_EXITS).sort());
  });

  // `recover` needs a storage, and rights that depend on the backup.
  test.each(ROWS.filter(({ command }) => command !== 'recover'))('$command needs $role and $more', async ({ command, role, more }) => {
    const lesser = { 'quorate-editor': 'quorate-viewer', 'quorate-viewer': 'None' }[role];
    const lacking = more.map((right) => [role, more.filter((other) => other !== right)]);
    const refused = refusals(nameOf(role, more));
    for (const namespace of [FLEET, STOCK]) {
      const [words, said] = (await usesIn(namespace))[command];
      const run = async (...user) => {
        const { stdout, stderr } = await quorate(`${command} ${words} -n ${namespace} --kubeconfig ${await userWith(...user)}`);
        return { stdout, stderr };
      };
      for (const user of lesser ? [[lesser, more], ...lacking] : lacking) expect((await run(...user)).stderr).toContain('is forbidden');
      const { stdout, stderr } = await run(role, more);
      expect(stderr).not.toContain('is forbidden');
      expect(stdout + stderr).toMatch(said);
      expect(refused.filter((right) => ![...rightsIn(optional), 'get serviceaccounts'].includes(right) || more.includes(right))).toEqual([]);
    }
  });

  test('neither role is aggregated, or reads a Secret', () => {
    const roles = chart.filter(({ metadata }) => /^quorate-(viewer|editor)$/.test(metadata.name));
    expect(roles.map(({ kind }) => kind)).toEqual(['ClusterRole', 'ClusterRole']);
    expect(JSON.stringify(roles)).not.toMatch(/aggregate-to|secrets/);
  });
});

describe('with watchNamespace', () => {
  test.each(SERVICES)('the %s has no right to Secrets in another namespace, or in all', async (service) => {
    const user = account(HOME, `quorate-${service}`);
    for (const namespace of [STOCK, HOME, undefined])
      for (const verb of ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete'])
        expect(await may(user, verb, 'secrets', { namespace, name: 'quorate-redis' }), `${verb} in ${namespace}`).toBe(false);
  });

  test('the services lose no rule, and their ClusterRoles have only kinds without a namespace', async () => {
    const rulesOf = (objects, service, kinds) =>
      objects.filter(({ kind, metadata }) => kinds.includes(kind) && metadata.labels['app.kubernetes.io/component'] === service).flatMap(({ rules }) => rules);
    const clusterScoped = (await k8s.kubectl('api-resources --namespaced=false -o name')).split('\n');
    for (const service of SERVICES) {
      const all = (objects) => new Set(rulesOf(objects, service, ['Role', 'ClusterRole']).map(({ apiGroups, resources, verbs }) => [apiGroups, resources, verbs]));
      expect(all(chart)).toEqual(all(everywhere));
      for (const { apiGroups, resources } of rulesOf(chart, service, ['ClusterRole']))
        for (const plural of resources) expect(clusterScoped).toContain([plural, ...apiGroups].filter(Boolean).join('.'));
    }
  });

  test("Quorate's own namespace may be the one", () => {
    const ids = atHome.map(({ kind, metadata }) => `${kind} ${metadata.name}`);
    expect(ids).toEqual([...new Set(ids)]);
  });

  test('doctor finds the rights there, and misses them elsewhere', async () => {
    const rightsIn = async (namespace) => {
      const { items } = JSON.parse((await quorate(`doctor demo -n ${namespace} -o json --kubeconfig ${k8s.kubeconfig}`)).stdout);
      return items.filter(({ check, message }) => check === 'rights' && message.includes('/quorate-'));
    };
    expect((await rightsIn(FLEET)).map(({ result }) => result)).toEqual(['passed', 'passed', 'passed']);
    expect(await rightsIn(STOCK)).toContainEqual(expect.objectContaining({ result: 'failed', remedy: expect.stringContaining('watchNamespace') }));
  });

  test('the watcher and the dashboard are refused nothing', async () => {
    const refused = refusals();
    const { log, lines } = memoryLog();
    const options = async (service) => ({ redisUrl: redis.url, namespace: FLEET, kubeconfig: await kubeconfigOf(HOME, `quorate-${service}`) });
    const lease = { namespace: HOME, name: 'quorate-watcher' };
    const watcher = await startWatcher({ ...(await options('watcher')), resyncSeconds: 60, lease, leaseSeconds: 15 }, log);
    onTestFinished(() => watcher.close());
    const dashboard = await startDashboard({ ...(await options('dashboard')), host: '127.0.0.1', port: 0 }, log);
    onTestFinished(() => dashboard.close());
    await eventually(() => expect(lines.map(({ msg }) => msg)).toContain('queueing every cluster'));
    let shown = '';
    for await (const chunk of (await fetch(`${dashboard.url}/live`)).body.pipeThrough(new TextDecoderStream()))
      if ((shown += chunk).includes(FLEET)) break;
    expect(shown).not.toContain(STOCK);
    expect([...refused, ...lines.filter(({ msg }) => msg === 'watch failed')]).toEqual([]);
  });

  test('a worker takes a new cluster as far as its first Machine', async () => {
    const key = { namespace: FLEET, name: 'new' };
    const { spec } = await kube.get(ETCD_CLUSTERS, { namespace: FLEET, name: 'demo' });
    const made = await create({ ...cluster(key.name), metadata: key, spec: {} });
    await kube.patch(kindOf(made), key, { status: { initialization: { infrastructureProvisioned: true } } }, 'status');
    await create(etcdCluster({ clusterName: key.name, version: spec.version, machineTemplate: spec.machineTemplate }, key));
    const clients = liveClients(new KubeClient(loadKubeConfig(await kubeconfigOf(HOME, 'quorate-worker'))));
    onTestFinished(() => clients.close());
    const refused = refusals();
    await eventually(async () => {
      await reconcile(clients, key, log);
      const machines = await kube.list(resource('cluster.x-k8s.io/v1beta2', 'Machine'), { namespace: FLEET, labelSelector: 'cluster.x-k8s.io/cluster-name=new' });
      expect(machines).toHaveLength(1);
    });
    expect(await kube.get(SECRETS, { ...key, name: 'new-managed-etcd' })).toBeDefined();
    expect(refused).toEqual([]);
  });

  test('a worker drops a cluster of another namespace that is still in Redis', async () => {
    const { containers } = chart.find(({ kind, metadata }) => kind === 'Deployment' && metadata.name === 'quorate-worker').spec.template.spec;
    const namespace = containers[0].env.find(({ name }) => name === 'QUORATE_NAMESPACE').value;
    // In a database of its own, it gets none of the clusters that the watcher has queued.
    const options = { redisUrl: `${redis.url}/1`, kubeconfig: await kubeconfigOf(HOME, 'quorate-worker'), namespace };
    const { log, lines } = memoryLog();
    const refused = refusals();
    const worker = await startWorker({ ...options, probeSeconds: 60, concurrency: 1 }, log);
    const connection = await connectRedis(options, 'wait', log);
    onTestFinished(() => worker.close().then(() => connection.disconnect()));
    await new ClusterQueue(connection).enqueue(`${STOCK}/demo`);
    expect((await eventually(() => lines.find(({ outcome }) => outcome).outcome)).kind).toBe('gone');
    const changes = new ChangeQueue(connection);
    await changes.ensure(`${STOCK}/demo`);
    await eventually(async () => expect(refused.length > 0 || (await changes.queue.getJobCountByTypes('active', 'wait')) === 0).toBe(true));
    expect(refused).toEqual([]);
  });

  test('the webhook reviews that namespace, and is not asked about another, even while it is down', async () => {
    const { log, lines } = memoryLog();
    const webhook = await startWebhook({ ...k8s.webhook, kubeconfig: k8s.webhookKubeconfig, port: 0 }, log);
    onTestFinished(() => webhook.close());
    for (const { webhooks, ...rest } of chart.filter(({ kind }) => kind.endsWith('WebhookConfiguration'))) {
      const local = ({ service }) => ({ url: webhook.url + service.path, caBundle: btoa(k8s.caCert) });
      for (const each of webhooks) expect(each.namespaceSelector).toEqual({ matchLabels: { 'kubernetes.io/metadata.name': FLEET } });
      await create({ ...rest, webhooks: webhooks.map((each) => ({ ...each, clientConfig: local(each.clientConfig) })) });
    }
    const remove = (namespace) => k8s.kubectl(`-n ${namespace} delete etcdcluster demo --dry-run=server`);
    await eventually(() => expect(remove(FLEET)).rejects.toThrow(/denied the request.*demo/));
    expect(lines.filter(({ msg }) => msg.startsWith('could not read'))).toEqual([]);

    await webhook.close();
    const add = (namespace) => kube.create(CONTROL_PLANES, controlPlane({}, { namespace, name: 'other' }));
    await expect(add(FLEET)).rejects.toThrow('failed calling webhook');
    await add(STOCK);
    await remove(STOCK);
  });
});
