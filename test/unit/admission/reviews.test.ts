import * as fc from 'fast-check';
import jsonPatch from 'fast-json-patch';
import { describe, expect, test } from 'vitest';
import { mutate, validate } from '../../../functions/admission/admit.ts';
import { parseReview } from '../../../functions/admission/review/admission-review.ts';
import { ANNOTATION, GROUP } from '../../../lib/api/names.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { blind, envelope, machineOf, NOW, request, seeing } from '../../support/objects/admission.ts';
import { cluster, controlPlane, etcdCluster, external, managed } from '../../support/objects/api-objects.ts';

const DELETING = { deletionTimestamp: '2029-01-01T00:00:00Z' };
const plane = controlPlane({ ...managed(), replicas: 3 }, {}, { replicas: 3 });
const etcd = etcdCluster({ replicas: 3 });
const allMachines = [1, 2, 3].flatMap((number) => [machineOf(plane, number), machineOf(etcd, number)]);
const changed = (object, spec) => ({ ...object, spec: { ...object.spec, ...spec } });
const marked = (object, metadata) => ({ ...object, metadata: { ...object.metadata, ...metadata } });
const scaling = (resource, spec) => ({
  ...request({ spec }, { spec: { replicas: 1 } }),
  kind: { group: 'autoscaling', kind: 'Scale' },
  resource: { resource },
});

describe('warnings', () => {
  const SERVERS = 'This change replaces 3 control-plane machines.';
  const FOLLOW = 'The new etcd endpoints then replace 3 control-plane machines.';
  const warnings = async (written, stored, lookup = seeing(...allMachines)) => {
    const response = await validate(request(written, stored), lookup, NOW);
    expect(response.allowed).toBe(true);
    return response.warnings;
  };

  test.each([
    [plane, { version: 'v1.34.3' }, [SERVERS]],
    [plane, { rollout: { after: '2029-01-01T00:00:00Z' } }, [SERVERS]],
    [plane, { rollout: { after: '2027-01-01T00:00:00Z' } }, undefined],
    [plane, { rollout: { after: '2031-01-01T00:00:00Z' } }, [expect.stringMatching(/^At 2031-01-01.* replaces 3 /)]],
    [plane, { version: 'v1.34.3', rollout: { paused: true } }, [expect.stringMatching(/^Once the rollout is resumed/)]],
    [plane, { version: '1.33.4', replicas: 5 }, undefined],
    [etcd, { version: '3.5.32' }, ['This change replaces 3 etcd machines.', FOLLOW]],
    [etcd, { replicas: 5 }, [FOLLOW]],
    [etcd, { minReadySeconds: 5 }, undefined],
  ])('count the machines: %$', async (stored, spec, expected) => {
    expect(await warnings(changed(stored, spec), stored)).toEqual(expected);
  });

  test('count only the new machines when a rollout is reverted', async () => {
    const next = changed(plane, { version: 'v1.34.3' });
    const lookup = seeing(...allMachines, machineOf(next, 4), machineOf(next, 5, DELETING));
    expect(await warnings(plane, next, lookup)).toEqual([
      'This change creates no machine, and removes 1 outdated control-plane machine.',
    ]);
  });

  test('tell the machines that are created from those that are removed, in the middle of a rollout', async () => {
    const next = changed(etcd, { version: '3.5.32' });
    const lookup = seeing(...allMachines, ...[4, 5, 6].map((number) => machineOf(next, number)));
    const both = 'This change creates 3 etcd machines, and removes 6 outdated etcd machines.';
    expect(await warnings(changed(etcd, { version: '3.5.33' }), next, lookup)).toEqual([both, FOLLOW]);
    expect(await warnings(etcd, next, lookup)).toEqual([
      'This change creates no machine, and removes 3 outdated etcd machines.',
      'Any control-plane machine that uses a removed member is replaced first.',
      expect.stringContaining('older than 3.5.11'),
    ]);
  });

  test('take the count from the status when the Machines are unreadable', async () => {
    expect(await warnings(changed(plane, { version: 'v1.34.3' }), plane, blind())).toEqual([SERVERS]);
  });

  test('come with kubectl scale, which is validated like any write', async () => {
    const scale = (spec, lookup = seeing(etcd, ...allMachines)) => validate(scaling('etcdclusters', spec), lookup, NOW);
    expect(await scale({ replicas: 5 })).toEqual({ allowed: true, warnings: [FOLLOW] });
    expect((await scale({})).status.message).toMatch(/^spec.replicas: 0 must be at least 1/);
    expect(await scale({ replicas: 3 }, blind())).toEqual({ allowed: true });
  });
});

describe('deleting an EtcdCluster', () => {
  const namespace = { kind: 'Namespace', metadata: { name: 'default' } };
  const owner = marked(cluster('demo', 'demo'), { uid: 'a' });
  const ownedBy = (uid) => marked(etcd, { ownerReferences: [{ kind: 'Cluster', name: 'demo', uid }] });
  const inUse = { target: ownedBy('a'), namespace, owner, plane, machines: allMachines };
  const remove = ({ target, machines, ...others }) =>
    validate(request(null, target), seeing(...machines, ...Object.values(others).filter(Boolean)), NOW);

  test('is refused while a control plane uses it', async () => {
    for (const target of [etcd, ownedBy('a')])
      expect((await remove({ ...inUse, target })).status.message).toMatch(/ControlPlane demo.*Delete the Cluster demo/);
  });

  test.each([
    ['its Cluster is being deleted', { owner: marked(owner, DELETING) }],
    ['its Cluster is gone', { owner: undefined }],
    ["a new Cluster has its owner's name", { target: ownedBy('b') }],
    ['its namespace is being deleted', { namespace: marked(namespace, DELETING) }],
    ['it is being moved', { target: marked(etcd, { annotations: { [ANNOTATION.deleteForMove]: '' } }) }],
    ['it is being deleted already', { target: marked(etcd, DELETING) }],
    ['the control plane is being deleted', { plane: marked(plane, DELETING) }],
    ['the control plane uses another', { plane: controlPlane({ etcdClusterRef: { name: 'other' } }) }],
    ['the control plane has no machines', { machines: [machineOf(etcd, 1)] }],
  ])('is allowed when %s', async (_, difference) => {
    expect(await remove({ ...inUse, ...difference })).toEqual({ allowed: true });
  });

  test("is refused when nothing can be read, since it can't be taken back", async () => {
    expect((await validate(request(null, etcd), blind(), NOW)).status.message).toMatch(/can't check that just now/);
  });
});

describe('a write that the CRD would stop', () => {
  const answer = (written, stored?) => mutate(request(written, stored), seeing(...allMachines), NOW);

  test("gets the CRD's errors and the webhook's in one reply", async () => {
    const secret = { bootstrap: { users: [{ name: 'a', passwd: 'hunter2'.repeat(50) }] } };
    const written = changed(etcd, { replicas: 2, version: '3.6.5', dataDir: 'data', ...secret });
    const { message } = (await answer(written, etcdCluster({}, {}, { endpoints: ['https://a:2379'] }))).status;
    expect(message.split('\n* ').slice(1)).toEqual([
      expect.stringMatching(/^spec.replicas: 2 must be odd/),
      expect.stringMatching(/^spec.version: "3.6.5" skips/),
      expect.stringMatching(/^spec.dataDir: "data" does not match/),
      expect.stringMatching(/^spec.bootstrap.users\[0\].passwd: does not match.*256/),
    ]);
  });

  test('is the only write that mutation refuses, since a later webhook may correct the others', async () => {
    expect((await answer(controlPlane(external()))).allowed).toBe(true);
    expect((await answer(changed(etcd, { dataDir: 'data' }))).allowed).toBe(true);
  });
});

test('a write that leaves the spec alone passes untouched, whatever the spec holds', async () => {
  for (const stored of [
    controlPlane({ version: '1.34', replicas: 2 }),
    controlPlane({ version: 7 }),
    etcdCluster({ replicas: 0 }),
  ]) {
    const review = request(stored, marked(stored, { finalizers: ['a'] }));
    for (const handler of [mutate, validate]) expect(await handler(review, blind(), NOW)).toEqual({ allowed: true });
  }
});

describe('a malformed review', () => {
  const nested = (depth) => JSON.parse('{"a":'.repeat(depth) + '1' + '}'.repeat(depth));

  test.each([
    [null, /body: .*expected object/],
    [{ apiVersion: 'admission.k8s.io/v1beta1', kind: 'AdmissionReview' }, /apiVersion: .*; request: /],
    [{ request: { kind: { group: GROUP, kind: 'Pod' } } }, /request.kind.kind: /],
    [envelope({ ...request(plane), object: null }), /request.object: a create or an update needs it/],
    [envelope(request(changed(plane, nested(70)))), /nested more than 64 levels/],
    [envelope(request(changed(plane, { a: Array(200_000).fill(0) }))), /more than 200000 values/],
  ])('is refused with the reason: %$', (body, message) => {
    expect(() => parseReview(body)).toThrow(message);
  });

  const args = { extraArgs: [{ name: 'v', value: '2' }] };
  const rollout = { after: '2029-01-01T00:00:00Z', strategy: { rollingUpdate: { maxSurge: 1 } } };
  const status = {
    endpoints: ['https://a:2379'],
    members: [{ id: '1', version: '3.4.15' }],
    etcdMembers: [{ id: '1' }],
  };
  const etcds = { external: { endpoints: ['https://a:2379'] }, local: { ...args, imageTag: '3.5.1' } };
  const host = { files: [{ path: '/a' }], users: [{ name: 'a' }] };
  const node = { nodeRegistration: { kubeletExtraArgs: args.extraArgs } };
  const components = { apiServer: args, controllerManager: args, scheduler: args };
  const kubeadmConfigSpec = {
    ...host,
    clusterConfiguration: { ...components, etcd: etcds, controlPlaneEndpoint: 'a:1' },
    initConfiguration: node,
    joinConfiguration: node,
  };
  const metadata = { finalizers: ['a'], annotations: { a: 'b' }, ownerReferences: [{ kind: 'Cluster', uid: 'a' }] };
  const fullPlane = controlPlane({ ...managed(), rollout, kubeadmConfigSpec, replicas: 3 }, metadata, status);
  const fullEtcd = etcdCluster({ ...args, bootstrap: host, rollout, extraSANs: ['a'], replicas: 3 }, metadata, status);
  const reviews = [
    request(fullPlane),
    request(changed(fullPlane, { version: 'v1.34.3' }), fullPlane),
    request(changed(fullEtcd, { version: '3.4.16' }), fullEtcd),
    request(null, fullEtcd),
    scaling('controlplanes', { replicas: 3 }),
  ].map((each) => JSON.stringify(envelope(each)));
  const world = [plane, etcd, cluster('demo'), { kind: 'Namespace', metadata: { name: 'default' } }, ...allMachines];
  const pointers = (value, at = '') =>
    Object.entries(typeof value === 'object' ? (value ?? {}) : {}).flatMap(([key, child]) => [
      `${at}/${key}`,
      ...pointers(child, `${at}/${key}`),
    ]);

  /** Returns the outcome of mutation and of validation. Anything but an answer or a UserError would be a 500. */
  async function send(review, path, value) {
    const operation = value === undefined ? { op: 'remove', path } : { op: 'replace', path, value };
    const body = JSON.parse(JSON.stringify(jsonPatch.applyPatch(JSON.parse(review), [operation]).newDocument));
    const outcomes = [mutate, validate].map(async (handler) => {
      try {
        return (await handler(parseReview(body), seeing(...world), NOW)).allowed ? 'allowed' : 'refused';
      } catch (error) {
        if (error instanceof UserError) return 'malformed';
        throw new Error(`${handler.name} crashed on ${path} = ${JSON.stringify(value)}`, { cause: error });
      }
    });
    return Promise.all(outcomes);
  }

  test('never crashes the webhook, with any field missing or of the wrong type', async () => {
    const seen = new Set();
    for (const review of reviews)
      for (const path of pointers(JSON.parse(review)))
        for (const value of [undefined, null, 7, 'text', [null], {}])
          for (const outcome of await send(review, path, value)) seen.add(outcome);
    expect(seen).toEqual(new Set(['allowed', 'refused', 'malformed']));
  }, 60_000);

  test('never crashes the webhook, with any JSON anywhere', async () => {
    const places = reviews.flatMap((review) => pointers(JSON.parse(review)).map((path) => [review, path]));
    await fc.assert(
      fc.asyncProperty(fc.constantFrom(...places), fc.jsonValue(), async ([review, path], value) => {
        await send(review, path, value);
      }),
      { seed: 7, numRuns: 1500 },
    );
  }, 60_000);
});
