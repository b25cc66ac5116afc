import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { KubeError } from '../../lib/kube/api.ts';
import { resource } from '../../lib/kube/resources.ts';
import { renderChart } from '../../scripts/deploy/render.ts';
import { KEY } from '../../tools/simulator/cluster/manifests.ts';
import { playScript } from '../../tools/simulator/commands/history.ts';
import { transcriptOf } from '../../tools/simulator/engine/simulation.ts';
import { eventually, startKubernetes } from '../support/programs/backing-services.ts';

/**
 * Notes each request that a worker makes in the simulator's scenarios, and asks a real API server whether the chart's
 * roles with `watchNamespace` allow it. A worker hides some refusals, by reading again or by only logging them.
 */

const requests = vi.hoisted(() => new Set<string>());
const CLUSTER_SCOPED = ['CustomResourceDefinition', 'RolloutPolicy'];
const VERBS = { get: 'get', getMetadata: 'get', list: 'list', create: 'create', replace: 'update', patch: 'patch', delete: 'delete' };

function confined(kube) {
  const noting = (method, verb) => (kind, target, ...rest) => {
    const { namespace } = target?.metadata ?? target ?? {};
    // A worker can't know that it is confined, so it has to go on after this refusal.
    if (verb === 'list' && !namespace && !CLUSTER_SCOPED.includes(kind.kind))
      return Promise.reject(new KubeError(403, 'Forbidden', `${kind.plural} can't be listed in all namespaces`));
    const group = kind.apiVersion.split('/').at(-2);
    const subresource = rest.find((each) => each === 'status');
    requests.add(JSON.stringify({ verb, group, resource: kind.plural, subresource, namespace }));
    return kube[method](kind, target, ...rest);
  };
  return Object.fromEntries(Object.entries(VERBS).map(([method, verb]) => [method, noting(method, verb)]));
}

vi.mock('../../tools/model/clients.ts', async (importOriginal) => {
  const original = await importOriginal();
  function modelClients(...args) {
    const clients = original.modelClients(...args);
    return Object.assign(clients, { kube: confined(clients.kube) });
  }
  return { ...original, modelClients };
});

const RETENTION = 'given etcd=1 cp=1 backups\nschedule 1\nwait 200\nexpect stored 1';
const REPAIR_FROM_CACHE = 'given etcd=3 cp=1\nstale-caches\nstop etcd-2\nwait 300\nexpect created etcd 1';
const firstScenarios = globSync(join(import.meta.dirname, '../simulation/scenarios/*.txt')).map((file) =>
  readFileSync(file, 'utf8').split(/^== .*/m)[1],
);
let k8s;

beforeAll(async () => {
  k8s = await startKubernetes();
  await k8s.kubectl('create namespace quorate-system');
  for (const object of await renderChart({ watchNamespace: KEY.namespace }))
    if (object.kind.includes('Role')) await k8s.kube.create(resource(object.apiVersion, object.kind), object);
});
afterAll(() => k8s?.remove());

test("with watchNamespace, a worker's roles allow all that it asks for, retention included", async () => {
  for (const script of [RETENTION, REPAIR_FROM_CACHE, ...firstScenarios]) {
    const simulation = await playScript(script);
    expect(simulation.violation, transcriptOf(simulation)).toBeUndefined();
  }
  const isAllowed = async (request) => {
    const spec = { user: 'system:serviceaccount:quorate-system:quorate-worker', resourceAttributes: JSON.parse(request) };
    return (await k8s.kube.call('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { body: { spec } })).status.allowed;
  };
  expect([...requests].join()).toContain('"verb":"delete","group":"quorate.cluster.x-k8s.io","resource":"etcdbackups"');
  await eventually(async () => {
    const allowed = await Promise.all([...requests].map(isAllowed));
    expect([...requests].filter((_, index) => !allowed[index])).toEqual([]);
  });
});
