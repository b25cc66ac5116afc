import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { collectionPath, resource } from '../../lib/kube/resources.ts';
import { all } from '../../tools/model/objects.ts';
import { playScript } from '../../tools/simulator/commands/history.ts';
import { eventually, startKubernetes } from '../support/programs/backing-services.ts';
import { quorate, ROOT } from '../support/programs/cli-fixture.ts';

/** Holds docs/how-to/gitops-and-upgrades.md to the code. Neither Flux nor Argo CD runs. */

const workerPatches = vi.hoisted(() => []);

vi.mock('../../functions/reconcile/reconcile.ts', async (importOriginal) => {
  const original = await importOriginal();
  function reconcile(clients, ...rest) {
    const patch = (kind, name, change, subresource) => {
      if (/ControlPlane|EtcdCluster|EtcdMaintenance/.test(kind.kind)) workerPatches.push(change);
      return clients.kube.patch(kind, name, change, subresource);
    };
    return original.reconcile({ ...clients, kube: { ...clients.kube, patch } }, ...rest);
  }
  return { ...original, reconcile };
});

const MANUAL = readFileSync(join(ROOT, 'docs/how-to/gitops-and-upgrades.md'), 'utf8');
const KINDS = [CONTROL_PLANES, ETCD_CLUSTERS];
const ADMISSION = 'admissionregistration.k8s.io/v1';
let k8s, kube;

beforeAll(async () => ({ kube } = k8s = await startKubernetes()));
afterAll(() => k8s?.remove());

const leavesOf = (value, path) =>
  value?.constructor === Object
    ? Object.entries(value).flatMap(([key, child]) => (key === '.' ? [] : leavesOf(child, `${path}.${key}`)))
    : [path];

/** Each path is within a field of the rows for `who`, and each of those fields has a path. */
function expectListed(who, paths) {
  const rows = MANUAL.split('\n').filter((line) => line.startsWith(`| ${who}`));
  const fields = rows.flatMap((row) => row.split('|')[2].match(/spec\.[\w.]+/g));
  const found = paths.map((path) => fields.find((field) => `${path}.`.startsWith(`${field}.`)) ?? path);
  expect(new Set(found)).toEqual(new Set(fields));
}

/** Stores the ControlPlane and the EtcdCluster as a script leaves them, with the same generations seen or unseen. */
async function load(namespace, script) {
  const { state } = await playScript(script);
  await kube.create(resource('v1', 'Namespace'), { metadata: { name: namespace } });
  for (const kind of KINDS) {
    const [{ metadata, spec, status }] = all(state, kind);
    await kube.create(kind, { metadata: { namespace, name: 'demo' }, spec });
    const conditions = status.conditions.map((each) => ({ ...each, observedGeneration: each.observedGeneration === metadata.generation ? 1 : 0 }));
    await kube.patch(kind, { namespace, name: 'demo' }, { status: { ...status, conditions } }, 'status');
  }
}

test('the workers write the listed fields of a spec, and no other', async () => {
  const undo = 'set etcd version 3.7.0; set cp version v1.34.3; set cp template b; converge; restore-oldest';
  const scripts = [
    `given etcd=1 cp=1 backups; ${undo}`,
    `given etcd=1 cp=1 backups embedded; ${undo}`,
    'given etcd=1 cp=1 kubeadm stable; rotate etcd',
    'given etcd=1 cp=1 stable; set etcd replicas 3',
    'given cp=1; set cp version v1.34.3',
  ];
  for (const script of scripts) expect((await playScript(`${script}; converge`.replaceAll(';', '\n'))).violation).toBeUndefined();
  expectListed('A worker', workerPatches.flatMap(({ spec }) => leavesOf(spec ?? {}, 'spec')));
});

test('the commands write the listed fields, as a manager whose fields Flux leaves alone', async () => {
  const namespace = 'commands';
  await load(namespace, 'given etcd=3 cp=2');
  for (const line of ['rollout pause', 'rollout resume', 'rollout restart', 'rollout now', 'rotate --ca all --yes --no-wait'])
    expect(await quorate(`${line} demo -n ${namespace} --kubeconfig ${k8s.kubeconfig}`)).toMatchObject({ code: 0 });
  const objects = await Promise.all(KINDS.map((kind) => kube.get(kind, { namespace, name: 'demo' })));
  const entries = objects.flatMap(({ metadata }) => metadata.managedFields).filter(({ manager }) => manager !== 'sandbox');
  // Flux takes over the fields of any manager whose name begins with `kubectl`, and then removes them.
  expect(entries.map(({ manager }) => manager)).toEqual(['quorate-cli', 'quorate-cli']);
  const specs = entries.map(({ fieldsV1 }) => JSON.parse(JSON.stringify(fieldsV1['f:spec']).replaceAll('f:', '').replaceAll('{}', '1')));
  expectListed('`quorate', specs.flatMap((spec) => leavesOf(spec, 'spec')));
});

test("Flux's expression is true only of a fresh status that says Settled of the present spec", async () => {
  const { healthCheckExprs } = parse(/```yaml\n(wait: .*?)```/s.exec(MANUAL)[1]);
  expect(healthCheckExprs.map(({ apiVersion, kind }) => [apiVersion, kind])).toEqual(KINDS.map(({ apiVersion, kind }) => [apiVersion, kind]));
  await load('settled', 'given etcd=3 cp=2');
  await load('rolling', 'given etcd=3 cp=2\nset etcd version 3.6.5\nset cp version v1.34.3\nuntil add-learner');
  await load('unseen', 'given etcd=3 cp=2\nset etcd version 3.6.5\nset cp version v1.34.3');
  await load('stale', 'given etcd=3 cp=2');
  for (const kind of KINDS) {
    const { metadata, status } = await kube.get(kind, { namespace: 'stale', name: 'demo' });
    const conditions = [...status.conditions, { ...status.conditions[0], type: 'Stale', status: 'True' }];
    await kube.patch(kind, metadata, { status: { conditions } }, 'status');
  }

  // The API server evaluates it. Flux has a variable for each of the object's top-level fields.
  const validations = healthCheckExprs.map(({ kind, current }) => ({
    expression: `object.kind != '${kind}' || [object.status].all(status, [object.metadata].all(metadata, ${current}))`,
    message: 'not current',
  }));
  const resourceRules = [{ apiGroups: ['quorate.cluster.x-k8s.io'], apiVersions: ['*'], operations: ['UPDATE'], resources: ['*'] }];
  const metadata = { name: 'health' };
  await kube.create(resource(ADMISSION, 'ValidatingAdmissionPolicy', 'validatingadmissionpolicies'), { metadata, spec: { matchConstraints: { resourceRules }, validations } });
  await kube.create(resource(ADMISSION, 'ValidatingAdmissionPolicyBinding'), { metadata, spec: { policyName: 'health', validationActions: ['Deny'] } });
  const healthIn = (namespace) =>
    Promise.all(
      KINDS.map((kind) => {
        const request = { body: {}, query: { dryRun: 'All' }, headers: { 'content-type': 'application/merge-patch+json' } };
        return kube.call('PATCH', `${collectionPath(kind, namespace)}/demo`, request).then(
          () => 'current',
          ({ message }) => message.split('denied request: ').at(-1),
        );
      }),
    );
  for (const namespace of ['rolling', 'unseen', 'stale'])
    await eventually(async () => expect(await healthIn(namespace), namespace).toEqual(['not current', 'not current']));
  expect(await healthIn('settled')).toEqual(['current', 'current']);
});
