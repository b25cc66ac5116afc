import { readFileSync, writeFileSync } from 'node:fs';
import { afterAll, expect, test, vi } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { ETCD_CLUSTERS } from '../../../lib/api/etcd-cluster.ts';
import { KubeError } from '../../../lib/kube/api.ts';
import { CRDS, SECRETS } from '../../../lib/kube/resources.ts';
import { all, amend, find, remove } from '../../../tools/model/objects.ts';
import { modelStore } from '../../../tools/model/storage.ts';
import { objectOf } from '../../../tools/simulator/cluster/queries.ts';
import { perform } from '../../../tools/simulator/commands/perform.ts';
import { converge } from '../../../tools/simulator/engine/clock.ts';
import {
  api,
  change,
  etcd,
  expectListedExits,
  failure,
  file,
  put,
  quorate,
  serve,
  writes,
} from '../../support/programs/cli-fixture.ts';

vi.mock('../../../lib/backup/store.ts', () => ({
  openStore: (access) => modelStore(api.state, (request) => Promise.try(request), access),
}));
afterAll(() => expectListedExits((name) => name.startsWith('recover')));

const STORAGE = {
  s3: { bucket: 'backups', credentialsSecretRef: { name: 'storage' } },
  encryptionSecretRef: { name: 'storage' },
};
const SECRET = {
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'storage' },
  stringData: { accessKeyID: 'id', secretAccessKey: 'private', key: 'k'.repeat(32) },
};
const given = (...objects) =>
  `--storage ${file('storage.yaml', ...(objects.length > 0 ? objects : [STORAGE, SECRET]))}`;
const recover = (flags = '') => quorate(`recover demo ${given()} ${flags}`.trim());
const created = () => writes().map((request) => /(\w+)(\?.*)?$/.exec(request)[1]);

/** A cluster with one backup, of which nothing else is left. */
async function lost(change = () => {}, afterBackup = async () => {}) {
  const simulation = await serve('etcd=1 cp=1 backups encrypted');
  const { state } = simulation;
  change(state);
  await perform(simulation, 'backup');
  await perform(simulation, 'run 6');
  await afterBackup(simulation);
  const before = { ...state };
  Object.assign(state, { management: { [CRDS.kind]: all(state, CRDS) }, servers: [], etcds: [], nodes: [] });
  simulation.memory = { peak: simulation.memory.peak, pauses: {} };
  return { simulation, state, before };
}

test('a storage is listed without a management cluster, and a bad file is explained', async () => {
  const { state } = await lost();
  const [backup] = state.bucket;
  state.bucket = [backup, { ...backup, path: 'b/demo/x/1', facts: { ...backup.facts, cluster: 'b/demo' } }];
  vi.stubEnv('KUBECONFIG', '/absent');
  const rows = async (flags) => (await quorate(`backup list ${flags}`)).stdout.split('\n').slice(1, -1);
  const row = (cluster) => expect.stringMatching(`^${cluster} .* v1.33.4 +3.6.4 .* yes +${cluster}/`);
  expect(await rows(given())).toEqual([row('default/demo'), row('b/demo')]);
  const inSpec = { kind: 'EtcdCluster', spec: { backup: { storage: STORAGE } } };
  expect(await rows(`demo -n b ${given(inSpec, SECRET)}`)).toEqual([row('b/demo')]);
  expect(await recover('--print')).toEqual(failure(/Several clusters have that name: b\/demo, default\/demo/));
  expect(await recover('--print -n c')).toEqual(failure(/no usable backup of c\/demo in the bucket backups/));
  expect(await recover('--print -n default --path b/demo/x/1')).toEqual(failure(/of another cluster, b\/demo/));
  for (const [objects, message] of [
    [[STORAGE], /names the Secret storage, which is not in/],
    [[SECRET], /There is no storage in/],
    [[{ s3: STORAGE.s3 }, SECRET], /needs either encryptionSecretRef or encryption: None/],
    [[{ ...STORAGE, s3: { ...STORAGE.s3, bucket: 'A' } }], /not valid. s3.bucket/],
    [[STORAGE, { s3: STORAGE.s3, encryption: 'None' }], /several storages/],
  ]) {
    expect(await quorate(`backup list ${given(...objects)}`)).toEqual(failure(message));
  }
});

test('it asks first, creates the Cluster last, goes on after an interruption, and says what is left', async () => {
  const { simulation, state } = await lost();
  const asked = await recover();
  expect(asked).toMatchObject({ code: 4, stderr: expect.stringMatching(/ControlPlane demo\n[^]*10.1.0.1:6443 will/) });
  expect(writes()).toEqual([]);

  expect((await recover('--yes --timeout 0.001s')).code).toBe(3);
  expect(created()).toEqual(['namespaces', 'secrets', 'etcdbackups']);
  state.provider = { ...state.provider, storageDown: true };
  await perform(simulation, 'wait 2000');
  expect(all(state, ETCD_BACKUPS)[0].status.phase).toBe('Failed');
  state.provider = { ...state.provider, storageDown: false };

  api.requests = [];
  api.before = async (request) => {
    if (/^GET .*etcdbackups\/./.test(request)) await perform(simulation, 'run 4');
    if (/^POST .*\/controlplanes/.test(request)) throw new KubeError(500, '', 'the webhook is away');
  };
  expect(await recover('--yes')).toMatchObject({ code: 1, stdout: expect.stringContaining('The backup is verified.') });
  expect(objectOf(state, 'cluster')).toBeUndefined();

  Object.assign(api, { requests: [], before: undefined });
  expect((await recover('--yes --no-wait')).code).toBe(0);
  expect(created()).toEqual(['controlplanes', 'clusters']);
  amend(state, objectOf(state, 'cluster'), { status: { initialization: { infrastructureProvisioned: true } } });
  expect(await converge(simulation)).toBe('converged');

  api.requests = [];
  amend(state, find(state, SECRETS, 'demo-kubeconfig'), { stringData: { value: 'unusable' } });
  const ended = await recover();
  expect(ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/demo is settled[^]*Apply your MachineDepl/) });
  expect(writes()).toEqual([]);
});

test('with --to, etcd starts with the writes up to that time and none after it', async () => {
  let time, revision;
  const { simulation, state } = await lost(undefined, async (running) => {
    const write = async () => {
      for (const line of ['write', 'log-changes', 'wait 5', 'log-changes']) await perform(running, line);
    };
    for (const line of ['log-changes', 'run 6']) await perform(running, line);
    await write();
    [time, revision] = [new Date(running.state.now).toISOString(), running.state.etcds[0].revision];
    await perform(running, 'wait 5');
    await write();
  });
  expect((await recover('--print')).stderr).toContain(`returns to revision ${revision + 1},`);
  expect(await recover('--print --to 2001-01-01T00:00:00Z')).toMatchObject({ code: 1 });

  const { code, stderr } = await recover(`--yes --no-wait --to ${time}`);
  expect([code, stderr]).toEqual([0, expect.stringContaining(`returns to revision ${revision},`)]);
  amend(state, objectOf(state, 'cluster'), { status: { initialization: { infrastructureProvisioned: true } } });
  expect(await converge(simulation)).toBe('converged');
  expect(state.etcds.map(({ restoredFrom }) => restoredFrom)).toEqual([revision]);
});

test('a damaged backup creates no cluster', async () => {
  const { simulation, state } = await lost();
  api.before = async (request) => {
    if (/^POST .*etcdbackups/.test(request)) await perform(simulation, 'damage-backup');
    if (/^GET .*etcdbackups\/./.test(request)) await perform(simulation, 'run 4');
  };
  expect(await recover('--yes')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/not created: .* is damaged/),
  });
  expect(etcd()).toBeUndefined();
  expect(objectOf(state, 'cluster')).toBeUndefined();
});

test('it changes nothing if a cluster, one of its objects or another Secret is in the way', async () => {
  const { state, before } = await lost();
  for (const [resource, name, rest, message] of [
    [objectOf(before, 'cluster'), 'demo', {}, /exists. To replace its data, use `quorate restore`/],
    [ETCD_CLUSTERS, 'demo', { spec: { clusterName: 'other' } }, /EtcdCluster demo .* is not from this recovery/],
    [SECRETS, 'storage', { data: { accessKeyID: btoa('other') } }, /another value for "accessKeyID"/],
  ]) {
    const object = put(resource, name, rest);
    expect(await recover('--yes')).toEqual(failure(message));
    remove(state, object);
  }
  expect(writes()).toEqual([]);
});

test('printed manifests have no secret unless asked, and can be edited and given back', async () => {
  const { state } = await lost((state) =>
    change(objectOf(state, 'cluster'), { spec: { topology: { version: 'v1' } } }),
  );
  const printed = await recover('--print');
  const kinds = (text) => parseAllDocuments(text).map((document) => document.get('kind'));
  const expected = ['EtcdBackup', 'ModelMachineTemplate', 'EtcdCluster', 'ControlPlane', 'Cluster'];
  expect(kinds(printed.stdout)).toEqual(expected);
  expect(printed.stderr).toMatch(/without spec.topology[^]*--show-secrets: Secret storage\./);
  expect(kinds((await recover('--print --show-secrets')).stdout)).toEqual(['Secret', ...expected]);
  expect(api.requests).toEqual([]);

  const edited = file('edited.yaml');
  writeFileSync(edited, printed.stdout.replace('version: 3.6.4', 'version: 3.6.5'));
  expect(readFileSync(edited, 'utf8')).not.toContain('topology');
  expect((await recover(`--yes --no-wait -f ${edited}`)).code).toBe(0);
  expect(etcd().spec).toMatchObject({ version: '3.6.5', initialBackup: all(state, ETCD_BACKUPS)[0].metadata.name });

  state.bucket = state.bucket.map((backup) => ({ ...backup, resources: undefined }));
  expect(await recover('--print')).toEqual(failure(/holds only etcd.*manifests with -f/));
});
