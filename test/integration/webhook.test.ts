import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { request as httpsRequest } from 'node:https';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { text as readText } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { Agent, request } from 'undici';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { CONTROL_PLANES, specEndpoints } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { ANNOTATION, API_VERSION, GROUP, HOLD } from '../../lib/api/names.ts';
import { webhookConfigurations } from '../../lib/api/webhook-registration.ts';
import { startWebhook } from '../../services/webhook/webhook.ts';
import { controlPlane, etcdCluster, external, managed } from '../support/objects/api-objects.ts';
import { credentials, eventually, memoryLog, startKubernetes } from '../support/programs/backing-services.ts';

const OLD = ['https://127.0.0.11:2379', 'https://127.0.0.12:2379'];
const NEW = ['https://127.0.0.13:2379'];
const EXAMPLES = join(import.meta.dirname, '../../deploy/examples');
const { log, lines } = memoryLog();
let k8s, kube, kubectl, webhook;

const named = (name) => ({ namespace: 'default', name });
const write = async (verb, object) => JSON.parse(await kubectl(`${verb} -o json -f -`, object));
const serve = (kubeconfig) => startWebhook({ ...k8s.webhook, kubeconfig, port: 0 }, log);

beforeAll(async () => {
  k8s = await startKubernetes();
  ({ kube, kubectl } = k8s);
  webhook = await serve(k8s.kubeconfig);
  await kubectl('create -f -', {
    apiVersion: 'v1',
    kind: 'List',
    items: webhookConfigurations(webhook.url, k8s.caCert),
  });
  await eventually(async () => {
    expect((await write('create --dry-run=server', etcdCluster())).spec.replicas).toBe(1);
    await expect(write('create --dry-run=server', controlPlane(external()))).rejects.toThrow('is empty');
  });
});
afterAll(async () => {
  await k8s?.remove();
  await webhook?.close();
});

/** A ControlPlane that uses the endpoints that its EtcdCluster has published. Gives both manifests. */
async function running(name, verb = 'apply') {
  const plane = (spec = {}, metadata = {}) =>
    controlPlane({ ...spec, etcdClusterRef: { name } }, { name, ...metadata });
  const etcd = (spec = {}) => etcdCluster({ clusterName: name, ...spec }, { name });
  await kubectl(`${verb} -f -`, { apiVersion: 'v1', kind: 'List', items: [etcd(), plane()] });
  await kube.patch(ETCD_CLUSTERS, named(name), { metadata: { annotations: { [ANNOTATION.etcdClusterId]: 'ab' } } });
  await kube.patch(ETCD_CLUSTERS, named(name), { status: { endpoints: OLD } }, 'status');
  await kube.patch(CONTROL_PLANES, named(name), { status: { replicas: 1 } }, 'status');
  expect(specEndpoints((await kube.patch(CONTROL_PLANES, named(name), { spec: external(OLD) })).spec)).toEqual(OLD);
  return { plane, etcd };
}

describe('through the API server', () => {
  test.each([
    ['apply', 'apply', 'apply'],
    ['replace', 'create', 'replace'],
    ['server-side', 'apply --server-side', 'apply --server-side --force-conflicts'],
  ])('%s keeps the endpoints and the cluster ID', async (name, create, update) => {
    const { plane, etcd } = await running(name, create);
    const { metadata } = await kube.get(CONTROL_PLANES, named(name));
    for (const spec of [{}, external([]), external(['']), external(['https://placeholder:2379']), {}]) {
      const stored = await write(update, plane(spec));
      expect(specEndpoints(stored.spec)).toEqual(OLD);
      expect(stored.metadata.generation).toBe(metadata.generation);
    }
    const { annotations } = (await write(update, etcd())).metadata;
    expect(annotations[ANNOTATION.etcdClusterId]).toBe('ab');
    expect(annotations[ANNOTATION.upgrading]).toBeUndefined();
  });

  test('an upgrade sets the upgrading annotation, holds the control plane, and hands over its endpoints only at the end', async () => {
    const { plane, etcd } = await running('upgrade');
    const patchPlane = (patch) => kube.patch(CONTROL_PLANES, named('upgrade'), patch);
    const pause = (value) => ({ metadata: { annotations: { [ANNOTATION.paused]: value } } });
    expect((await write('apply', etcd({ version: '3.4.16' }))).metadata.annotations[ANNOTATION.upgrading]).toBe('true');
    expect(await write('apply', plane({ version: '1.34.3' }))).toMatchObject({
      ...pause(HOLD),
      spec: { version: 'v1.34.3' },
    });
    expect(await patchPlane(pause('mine'))).toMatchObject(pause('mine'));
    expect(await patchPlane(pause(null))).toMatchObject(pause(HOLD));

    await kube.patch(ETCD_CLUSTERS, named('upgrade'), { status: { endpoints: NEW } }, 'status');
    expect(specEndpoints((await patchPlane({ spec: external(NEW) })).spec)).toEqual(OLD);
    await kube.patch(ETCD_CLUSTERS, named('upgrade'), { metadata: { annotations: { [ANNOTATION.upgrading]: null } } });
    const released = await patchPlane({ ...pause(null), spec: external(NEW) });
    expect(specEndpoints(released.spec)).toEqual(NEW);
    expect(released.metadata.annotations[ANNOTATION.paused]).toBeUndefined();
  });

  test('kubectl shows every error', async () => {
    await running('moved');
    await expect(write('replace', controlPlane({ replicas: 2 }, { name: 'moved' }))).rejects.toThrow(
      /spec.replicas: 2 must be odd.*\n.*spec.etcdClusterRef: null .*from the EtcdCluster moved to stacked etcd/,
    );
  });

  test("a malformed object gets the schema's own message", async () => {
    await expect(write('create', controlPlane({ version: 7 }))).rejects.toThrow(/spec.version.*must be of type string/);
  });
});

describe('the CRDs', () => {
  test.each(readdirSync(EXAMPLES).filter((name) => name.endsWith('.yaml')))('accept %s strictly', async (name) => {
    const all = parseAllDocuments(readFileSync(join(EXAMPLES, name), 'utf8')).map((document) => document.toJS());
    const ours = all.filter((object) => object?.apiVersion === API_VERSION);
    expect(ours).not.toEqual([]);
    for (const object of ours)
      expect(await write('create --dry-run=server --validate=strict', object)).toMatchObject(object);
  });

  test('refuse an unknown field', async () => {
    await expect(write('create --validate=strict', etcdCluster({ replica: 3 }))).rejects.toThrow('"spec.replica"');
  });

  test('explain themselves', async () => {
    await eventually(async () => {
      expect(await kubectl('explain etcdcluster.spec.replicas')).toContain('Number of members');
      expect(await kubectl('explain controlplane.spec.etcdClusterRef')).toContain('holds the data');
    });
  });

  test('scale and print', async () => {
    await running('scaled');
    await kubectl('scale qetcd/scaled qcp/scaled --replicas=3');
    await expect(kubectl('scale qetcd/scaled --replicas=4')).rejects.toThrow('must be odd');
    expect(await kubectl('get qetcd scaled -o wide')).toMatch(
      /CLUSTER.*DESIRED.*\nscaled +scaled +3 +3.4.15 .*127.0.0.11/,
    );
    await kubectl('label qcp scaled cluster.x-k8s.io/cluster-name=owner');
    expect(await kubectl('get qcp scaled')).toMatch(/\nscaled +owner +3 +1 +v1.33.4/);
  });
});

describe('called directly', () => {
  async function call(url, body?) {
    const dispatcher = new Agent({ connect: { ca: k8s.caCert } });
    const post = { method: 'POST', headers: { 'content-type': 'application/json' }, body };
    const reply = await request(url, { dispatcher, ...(body !== undefined && post) });
    const text = await reply.body.text();
    await dispatcher.close();
    return { status: reply.statusCode, text };
  }
  const review = (object, oldObject) =>
    JSON.stringify({
      apiVersion: 'admission.k8s.io/v1',
      kind: 'AdmissionReview',
      request: {
        uid: '1',
        kind: { group: GROUP, kind: 'ControlPlane' },
        operation: 'UPDATE',
        namespace: 'default',
        object,
        oldObject,
      },
    });

  test('it reports its health', async () => {
    expect(await call(`${webhook.url}/healthz`)).toEqual({ status: 200, text: 'ok' });
  });

  test.each([
    ['/mutate', '{', 'not valid JSON'],
    ['/mutate', '{}', 'not an AdmissionReview'],
    ['/validate', review(controlPlane(), null), 'request.oldObject: an update or a deletion needs it'],
    ['/mutate', '['.repeat(100_000) + ']'.repeat(100_000), 'nested more than 64 levels'],
    ['/mutate', '{"request":{"object":[{"\\u005f_proto__":{}}]}}', 'has the key \\"__proto__'],
    ['/mutate', '{"request":{"constructor":{"prototype":{}}}}', 'has the key \\"constructor'],
    ['/validate', review({}, {}), 'does not match the schema of ControlPlane'],
  ])('%s gives a malformed review a 400: %$', async (path, body, message) => {
    expect(await call(webhook.url + path, body)).toEqual({ status: 400, text: expect.stringContaining(message) });
  });

  test('it takes a review of 7 MiB, and refuses a larger one unread', async () => {
    const limit = 7 * 2 ** 20;
    const largest = review(controlPlane(), controlPlane()).padEnd(limit);
    expect((await call(`${webhook.url}/validate`, largest)).status).toBe(200);
    const headers = { 'content-type': 'application/json', 'content-length': limit + 1 };
    const upload = httpsRequest(`${webhook.url}/validate`, { method: 'POST', headers, ca: k8s.caCert, agent: false });
    upload.on('error', () => {}).flushHeaders();
    const [reply] = await once(upload, 'response');
    expect([reply.statusCode, await readText(reply)]).toEqual([413, expect.stringContaining('over 7 MiB')]);
  });

  test('it hangs up on a connection that was never used, instead of waiting for it to time out', async () => {
    const other = await serve(k8s.kubeconfig);
    const { hostname, port } = new URL(other.url);
    const spare = connect({ host: hostname, port: Number(port), ca: k8s.caCert });
    await once(spare, 'session');
    const [heard] = await Promise.all([readText(spare), other.close()]);
    expect(heard).toBe('');
  });

  test('it admits a write, with the stored endpoints, when the API server does not answer', async () => {
    const silent = createServer((socket) => socket.on('error', () => {})).listen(0, '127.0.0.1');
    await once(silent, 'listening');
    const files = await credentials(`https://127.0.0.1:${silent.address().port}`);
    const cutOff = await serve(files.kubeconfig);
    onTestFinished(async () => {
      await cutOff.close();
      silent.close();
      files.remove();
    });
    const { text } = await call(`${cutOff.url}/mutate`, review(controlPlane(managed(NEW)), controlPlane(managed(OLD))));
    const { allowed, patch } = JSON.parse(text).response;
    expect(allowed).toBe(true);
    for (const endpoint of OLD) expect(atob(patch)).toContain(endpoint);
    expect(lines).toContainEqual(expect.objectContaining({ msg: 'could not read the EtcdCluster' }));
  });
});
