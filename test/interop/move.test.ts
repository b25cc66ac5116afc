import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, onTestFailed, test } from 'vitest';
import { ANNOTATION, LABEL } from '../../lib/api/names.ts';
import { hasReason } from '../../lib/kube/api.ts';
import { resource } from '../../lib/kube/resources.ts';
import { runningVersions, watchLeader } from '../../tools/sandbox/demo/probes.ts';
import { unexpectedFailures } from '../../tools/sandbox/demo/upgrade.ts';
import { startWriter } from '../../tools/sandbox/demo/writer.ts';
import { layout } from '../../tools/sandbox/sandbox.ts';
import { copyOf, shuffled } from '../../tools/simulator/cluster/copies.ts';
import { destroy, expectRunning, expectConsistent } from '../support/sandbox/e2e.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';
import { TestSandbox } from '../support/sandbox/test-sandbox.ts';
import { TO } from '../support/objects/versions.ts';

const KINDS = [
  'clusters,localclusters,localmachinetemplates,etcdclusters,controlplanes',
  'machines,localmachines,kubeadmconfigs,secrets,configmaps',
].join();
const SEED = Number(process.env.MOVE_SEED ?? 1);

const [first, second] = [0, 1].map(() => new TestSandbox({ clusterApi: clusterApiDir() }));
let keepFiles = false;
beforeAll(() => first.up());
beforeAll(() => second.up({ machinesIn: first.dir }));
afterAll(() =>
  Promise.all([second, first].filter((sandbox) => sandbox.dir).map((sandbox) => sandbox.down({ keepFiles }))),
);

/** One cluster as each management cluster sees it. So far only the first has its objects. */
async function create(name, shape) {
  onTestFailed(() => void (keepFiles = true));
  const [source, target] = await Promise.all([first.apply(name, shape), second.empty(name)]);
  target.processes = (role) => source.processes(role);
  await source.settled();
  return { source, target };
}

async function underWrites(source, change) {
  const stopWatching = await watchLeader(source);
  const stopWriting = startWriter(await source.kubeconfig());
  const changed = change();
  await changed.catch(() => {});
  const [leaderChanges, writes] = await Promise.all([stopWatching(), stopWriting()]).finally(() => changed);
  expect(writes.acknowledged).toBeGreaterThan(0);
  expect(writes.lost).toEqual([]);
  expect(unexpectedFailures({ ...writes, leaderChanges })).toEqual([]);
}

const objectsOf = async (cluster) => JSON.parse(await cluster.kubectl(['get', KINDS, '-o', 'json'])).items;
const memberIds = async (cluster) => (await cluster.members()).map(({ id }) => id).sort();

async function authoritiesOf(cluster) {
  const secrets = (await objectsOf(cluster)).filter(({ metadata }) => /-(ca|sa|proxy|etcd)$/.test(metadata.name));
  expect(secrets.length).toBeGreaterThanOrEqual(4);
  return Object.fromEntries(secrets.map(({ metadata, data }) => [metadata.name, data['tls.crt']]));
}

/** A complete deletion shows that every object has its owner reference again. */
async function expectUpgradedAndDeletable(target, versions) {
  expectRunning({ running: await runningVersions(target) }, versions);
  await expectConsistent(target);
  await destroy(target);
  await target.until('nothing is left', async () => (await objectsOf(target)).length === 0);
  expect([...target.processes('etcd'), ...target.processes('kube-apiserver')]).toEqual([]);
}

/** Stops the source while a new control-plane machine boots. */
async function pauseInMidRollout(source) {
  const joiner = async () => (await source.machines('controlPlane'))[1];
  await source.until('a new machine has its data', async () => (await joiner())?.spec.bootstrap.dataSecretName);
  await source.pause('cluster');
  await source.waitsFor('controlPlane', 'Paused');
}

async function restore(target, objects, { paused }) {
  for (const object of shuffled(objects, SEED)) {
    const copy = copyOf(object);
    if (copy.kind === 'Cluster') copy.spec = { ...copy.spec, paused };
    await target.kube.create(resource(copy.apiVersion, copy.kind), copy).catch((error) => {
      const madeAgain = /-(kubeconfig|etcd|etcd-client)$/.test(copy.metadata.name);
      if (!madeAgain || !hasReason(error, 'AlreadyExists')) throw error;
    });
    // The controllers get to act on each partial state.
    await sleep(300);
  }
  if (paused) await target.pause('cluster', false);
}

test.for([
  ['external', { etcd: { replicas: 3 } }, { paused: false }],
  ['stacked', {}, { paused: true }],
])('%s etcd, copied in any order in mid-upgrade, carries on', async ([name, shape, how]) => {
  const { source, target } = await create(name, shape);
  const authorities = await authoritiesOf(source);
  await underWrites(source, async () => {
    if (shape.etcd) await source.edit('etcd', { version: TO.etcd });
    await source.edit('controlPlane', { version: TO.kubernetes });
    await pauseInMidRollout(source);
    const [old, ...newer] = await source.names('controlPlane');
    const young = source.created.etcd.slice(3);
    const members = (await source.members()).filter((member) => young.includes(member.name)).map(({ id }) => id);

    await restore(target, await objectsOf(source), how);
    await target.replaced(old);
    expect(await target.names('controlPlane')).toEqual(newer);
    if (shape.etcd) expect(await memberIds(target)).toEqual(members.sort());
  });
  for (const role of ['etcd', 'controlPlane']) {
    expect(target.created[role].toSorted()).toEqual(source.created[role].toSorted());
  }
  expect(await authoritiesOf(target)).toEqual(authorities);
  await expectUpgradedAndDeletable(target, shape.etcd ? TO : { kubernetes: TO.kubernetes });
});

test('clusterctl moves a cluster that was prepared for it, and the target upgrades it', async () => {
  const { source, target } = await create('moved', { etcd: {} });
  const [authorities, members] = [await authoritiesOf(source), await memberIds(source)];
  const move = () => first.clusterctl('move', '-n', 'moved', '--to-kubeconfig', layout(second.dir).kubeconfig);
  const nodeOfEtcd = async (cluster) => (await cluster.machines('etcd'))[0].status?.nodeRef;

  await source.until('the server has a Node', async () => (await source.machines('controlPlane'))[0].status.nodeRef);
  await expect(move()).rejects.toThrow(/moved-\w{8}-etcd-1 is still provisioning the node/);
  await source.annotate('etcd', { [ANNOTATION.prepareMove]: '' });
  await source.until('the placeholder is there', () => nodeOfEtcd(source));
  await source.annotate('etcd', { [ANNOTATION.prepareMove]: null });
  await source.until('the placeholder has gone', async () => !(await nodeOfEtcd(source)));

  await underWrites(source, async () => {
    await source.kubectl(['annotate', 'etcdclusters', '--all', `${ANNOTATION.prepareMove}=`]);
    await source.kubectl(['wait', 'machines', '-l', LABEL.etcdCluster, '--for=jsonpath={.status.nodeRef.name}']);
    await move();
    await target.settled();
    expect(await objectsOf(source)).toEqual([]);
    expect(await memberIds(target)).toEqual(members);
    expect(await target.annotations('etcd')).not.toHaveProperty([ANNOTATION.prepareMove]);
    expect(await nodeOfEtcd(target)).toBeUndefined();

    await target.upgrade(TO);
    await target.settled();
  });
  expect([target.created.etcd.length, target.created.controlPlane.length]).toEqual([2, 2]);
  expect(await authoritiesOf(target)).toEqual(authorities);
  await expectUpgradedAndDeletable(target, TO);
});
