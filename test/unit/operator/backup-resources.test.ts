import { expect, test } from 'vitest';
import { collectResources, withoutState } from '../../../functions/features/backup/effects/resources.ts';
import { runBackup } from '../../../functions/features/backup/effects/task.ts';
import { observe } from '../../../functions/observe/observe.ts';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { ETCD_RESTORES } from '../../../lib/api/etcd-restore.ts';
import { ANNOTATION, HOLD, LABEL } from '../../../lib/api/names.ts';
import { KubeError } from '../../../lib/kube/api.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { create } from '../../../tools/model/api-server.ts';
import { modelClients } from '../../../tools/model/clients.ts';
import { amend, find, remove } from '../../../tools/model/objects.ts';
import { KEY, TEMPLATES } from '../../../tools/simulator/cluster/manifests.ts';
import { objectOf, secretFor } from '../../../tools/simulator/cluster/queries.ts';
import { given } from '../../../tools/simulator/commands/history.ts';
import { converge } from '../../../tools/simulator/engine/clock.ts';

/** What an encrypted backup holds of the management cluster, on the simulator's model. */

const fileFrom = (name, key) => ({ path: `/etc/${name}-${key}`, contentFrom: { secret: { name, key } } });
const addSecret = (state, name, stringData, labels) =>
  create(state, SECRETS, { metadata: { ...KEY, name, labels }, stringData });

async function encrypted(shape = 'etcd=1 cp=1') {
  const { state } = await given(`${shape} backups`);
  addSecret(state, 'key', { key: 'k'.repeat(32) });
  const backup = { storage: { encryptionSecretRef: { name: 'key' } } };
  const etcd = objectOf(state, 'etcd');
  amend(state, etcd ?? objectOf(state, 'cp'), { spec: etcd ? { backup } : { stackedEtcd: { backup } } });
  return state;
}

async function backUp(state, name = 'b', clients = modelClients(state), spec = {}) {
  const backup = create(state, ETCD_BACKUPS, { metadata: { ...KEY, name }, spec: { clusterName: KEY.name, ...spec } });
  amend(state, backup, { status: { phase: 'Running' } });
  await runBackup(clients, KEY, name);
  const { items = [] } = state.bucket.at(-1).resources ?? {};
  const titles = items.map(({ kind, metadata }) => `${kind} ${metadata.name}`);
  return { ...find(state, ETCD_BACKUPS, name), items, titles };
}

const KEYS = ['Secret demo-ca', 'Secret demo-sa', 'Secret demo-proxy'];
const hash = expect.stringMatching(/^[0-9a-f]{64}$/);

test.each([
  ['etcd=1 cp=1', ['Secret demo-managed-etcd', 'ModelMachineTemplate a', 'EtcdCluster demo']],
  ['cp=1', ['Secret demo-etcd', 'ModelMachineTemplate a']],
])('with %s it has the keys, the specs and the template, and no state', async (shape, own) => {
  const state = await encrypted(shape);
  const annotations = {
    team: 'a',
    [ANNOTATION.paused]: HOLD,
    'kubectl.kubernetes.io/last-applied-configuration': '{}',
  };
  amend(state, objectOf(state, 'cp'), { metadata: { annotations } });
  const { items, titles, status } = await backUp(state);
  expect(titles).toEqual([...KEYS, ...own, 'ControlPlane demo', 'Cluster demo']);
  expect(JSON.stringify(items)).not.toMatch(/"(status|uid|resourceVersion|ownerReferences|finalizers|namespace)"/);
  expect(items.flatMap(({ metadata }) => metadata.annotations ?? [])).toEqual([{ team: 'a' }]);
  expect(items[0].data).toEqual(secretFor(state, 'ca').data);
  expect(items.at(-1).spec).toEqual(objectOf(state, 'cluster').spec);
  expect(status).toMatchObject({ phase: 'Verified', keys: { ca: hash, sa: hash, proxy: hash, etcd: hash } });
  expect(new Set(Object.values(status.keys)).size).toBe(4);
  expect(status.missing).toBeUndefined();
});

test("of a Secret that a file names it has only that key, and nothing of another cluster's", async () => {
  const state = await encrypted();
  addSecret(state, 'shared', { demo: 'ours', other: 'theirs', password: 'hash' });
  addSecret(state, 'foreign', { demo: 'theirs' }, { [LABEL.clusterName]: 'other' });
  const users = [{ name: 'admin', passwdFrom: { secret: { name: 'shared', key: 'password' } } }];
  amend(state, objectOf(state, 'etcd'), { spec: { bootstrap: { users } } });
  const files = [fileFrom('shared', 'demo'), fileFrom('foreign', 'demo')];
  amend(state, objectOf(state, 'cp'), { spec: { kubeadmConfigSpec: { files } } });
  const { items, status } = await backUp(state);
  expect(Object.keys(items.find(({ metadata }) => metadata.name === 'shared').data)).toEqual(['demo', 'password']);
  expect(JSON.stringify(items)).not.toContain(btoa('theirs'));
  expect(status.missing).toEqual(['The Secret foreign belongs to the Cluster other.']);
});

test('an object that is gone or forbidden costs no snapshot, and is named again after an import', async () => {
  const state = await encrypted();
  remove(state, secretFor(state, 'proxy'));
  const clients = modelClients(state);
  const { kube } = modelClients(state);
  clients.kube.get = (kind, name) =>
    kind.kind === TEMPLATES.kind ? Promise.reject(new KubeError(403, 'Forbidden', 'forbidden')) : kube.get(kind, name);
  const { spec, status } = await backUp(state, 'b', clients);
  const missing = [
    'The Secret demo-proxy did not exist.',
    expect.stringMatching(/^The ModelMachineTemplate a could not be read: .*forbidden/),
  ];
  expect(status).toMatchObject({ phase: 'Verified', missing });
  expect(status.keys).toEqual({ ca: hash, sa: hash, etcd: hash });
  expect((await backUp(state, 'imported', undefined, spec)).status).toMatchObject({ missing, keys: status.keys });
});

test('an unencrypted backup has no key and no object', async () => {
  const { items, status } = await backUp((await given('etcd=1 cp=1 backups')).state);
  expect([items, status.phase, status.hasKeys, status.keys]).toEqual([[], 'Verified', false, undefined]);
});

test('a control plane of another kind is named as missing', async () => {
  const state = await encrypted();
  const { world, ...observation } = await observe(modelClients(state), KEY);
  const controlPlaneRef = { kind: 'RKE2ControlPlane', name: 'demo' };
  const other = { ...world, controlPlane: undefined, cluster: { ...world.cluster, spec: { controlPlaneRef } } };
  const { missing } = await collectResources(modelClients(state).kube, { ...observation, world: other });
  expect(missing).toEqual([expect.stringMatching(/^The RKE2ControlPlane demo is not stored/)]);
});

test.each(['etcd=1 cp=1', 'cp=1'])('a new %s ignores the restore of an earlier cluster of its name', async (shape) => {
  const simulation = await given(`new ${shape}`);
  const spec = { clusterName: KEY.name, replacesClusterID: '1', from: { backup: 'old' } };
  const restore = create(simulation.state, ETCD_RESTORES, { metadata: { ...KEY, name: 'old' }, spec });
  const metadata = { creationTimestamp: '2000-01-01T00:00:00Z' };
  amend(simulation.state, restore, { metadata, status: { phase: 'Completed' } });
  expect(await converge(simulation)).toBe('converged');
});

test("a backup keeps the note that machines were given the key of etcd's CA", () => {
  const kept = { [ANNOTATION.exposedCa]: 'fingerprint' };
  const annotations = { ...kept, [ANNOTATION.etcdClusterId]: 'ab' };
  expect(withoutState({ metadata: { name: 'demo', annotations } }).metadata.annotations).toEqual(kept);
});
