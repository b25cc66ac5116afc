import { afterAll, expect } from 'vitest';
import { DEFRAGMENTATION_HOLD } from '../../lib/api/etcd-maintenance.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { layout } from '../../tools/sandbox/sandbox.ts';
import { asList, exampleObjects } from '../support/objects/manifests.ts';
import { backUp, backupsOf, fill } from '../support/sandbox/backups.ts';
import { destroy, expectNoWrites, useSandbox } from '../support/sandbox/e2e.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';
import { MaintainedCluster } from '../support/sandbox/maintained-cluster.ts';
import { endpointOf, nameOf } from '../support/sandbox/test-cluster.ts';
import { TestSandbox } from '../support/sandbox/test-sandbox.ts';

/** docs/how-to/etcd-maintenance.md, against the real KubeadmControlPlane controller. */

const { sandbox, test } = useSandbox({ clusterApi: clusterApiDir() });
const second = new TestSandbox({ clusterApi: clusterApiDir() });
afterAll(() => second.dir && second.down());

const MIB = 1024 ** 2;
const KINDS = 'clusters,kubeadmcontrolplanes,machines,kubeadmconfigs,localclusters,localmachines,localmachinetemplates';

/** Creates the example without its EtcdMaintenance, and returns that. */
async function createStock(name, replicas) {
  const cluster = await sandbox.empty(name, name, MaintainedCluster);
  const objects = exampleObjects('etcd-maintenance', name);
  const maintenance = objects.pop();
  objects.at(-1).spec.replicas = replicas;
  await cluster.apply(...objects);
  for (let count = 1; count <= replicas; count++)
    await cluster.until(`${count} API servers run`, () => cluster.processes('kube-apiserver').length >= count);
  await cluster.settled();
  // Its controller notes this last of all.
  await cluster.until('the Machines show when their certificates expire', async () =>
    (await cluster.machines('controlPlane')).every(({ status }) => status.certificatesExpiryDate),
  );
  return { cluster, maintenance };
}

/** All of each object but the values in its status, in both clusters. The storage's Secrets are the user's. */
async function everything(cluster) {
  const own = await cluster.kubectl(['get', `${KINDS},secrets,configmaps`, '-o', 'json', '--show-managed-fields']);
  const workload = await cluster.workloadKubectl(['get', 'configmaps,nodes', '-n', 'kube-system', '-o', 'json']);
  const objects = [own, workload].flatMap((list) => JSON.parse(list).items);
  const entries = objects
    .filter(({ metadata }) => !metadata.name.startsWith('backup-'))
    .map(({ metadata: { managedFields = [], ...metadata }, status, ...rest }) => {
      const writers = managedFields.map(({ manager }) => manager).filter((manager) => manager.includes('quorate'));
      const conditions = status?.conditions?.map(({ type }) => type).sort();
      return [
        `${rest.kind} ${metadata.name}`,
        { ...rest, metadata: { ...metadata, resourceVersion: '' }, writers, conditions },
      ];
    });
  return Object.fromEntries(entries);
}

/** Leaves 20 MiB of free space in each member's database. */
async function fragment(cluster, name) {
  await fill(cluster, name, 1);
  await cluster.workload(async (api) => {
    for (let round = 0; round < 160; round++) {
      const data = { value: String(round).padEnd(MIB / 8) };
      await api.patch(CONFIG_MAPS, { namespace: 'default', name: `${name}-0` }, { data });
    }
  });
  const [machine] = await cluster.machines('controlPlane');
  await cluster.atMember(endpointOf(machine), async (member) => member.compact((await member.status()).revision));
}

const stepsOf = async (cluster) =>
  (await cluster.steps()).map((step) => step.split(':')[0]).filter((reason) => reason.includes('Defragmentation'));

test('a running cluster opts in, is backed up and defragmented around its own work, and opts out without a trace', async () => {
  const { cluster, maintenance } = await createStock('demo', 3);
  const [before, history] = [await everything(cluster), [...cluster.history]];
  expect(await cluster.quorate(['plan', '-f', '-'], asList(maintenance))).toMatch(/StartMaintenance|Add Quorate's fin/);

  await cluster.apply(maintenance);
  await cluster.settled();
  const { status } = await cluster.get('maintenance');
  expect(new Set(status.members.map(({ machine, healthy }) => healthy && machine))).toEqual(
    new Set(await cluster.names('controlPlane')),
  );
  const twin = { ...maintenance, metadata: { name: 'twin' } };
  await expect(cluster.apply(twin)).rejects.toThrow('Cluster demo has the EtcdMaintenance demo already.');
  expect(await cluster.quorate(['backup', 'demo', '--name', 'first'])).toContain('Verified');
  expect(await cluster.quorate(['status', 'demo'])).toMatch(/demo\/demo: Settled[^]*etcd can take 1 more failure/);
  expect(await cluster.quorate(['doctor', 'demo'])).toContain("Quorate's workers reach");

  await fragment(cluster, 'churned');
  const leader = await cluster.leader();
  const machines = await cluster.machines('controlPlane');
  const last = machines.find((machine) => machine.status.nodeRef.name === leader);
  // A defragmentation waits for a snapshot that is being read, and its member answers nothing meanwhile.
  await cluster.atMember(endpointOf(last), async (member) => {
    const snapshot = member.snapshot(new AbortController().signal)[Symbol.asyncIterator]();
    await snapshot.next();
    await cluster.edit('maintenance', { defragmentation: { minFreeMiB: 10 } });
    await cluster.until("it is the old leader's turn", async () =>
      (await cluster.steps()).includes(`StartDefragmentation: Defragment ${nameOf(last)}`),
    );
    await cluster.kubectl(['delete', 'etcdmaintenance', 'demo', '--wait=false']);
    await cluster.waitsFor('maintenance', 'Defragmenting');
    expect(await cluster.annotations('controlPlane')).toHaveProperty([ANNOTATION.paused], DEFRAGMENTATION_HOLD);
    await snapshot.return();
  });
  await cluster.until('the EtcdMaintenance is gone', async () => !(await cluster.get('maintenance')));
  for (const machine of machines)
    expect((await cluster.atMember(endpointOf(machine), (member) => member.status())).sizeBytes).toBeLessThan(10 * MIB);
  await cluster.settled();
  expect(await everything(cluster)).toEqual(before);
  expect(cluster.history).toEqual(history);
  expect(cluster.writes().workload).toEqual([]);
  expect((await backupsOf(cluster)).find((backup) => nameOf(backup) === 'first').status.phase).toBe('Verified');

  // This time a rollout is asked for during the first member's defragmentation.
  await fragment(cluster, 'again');
  const earlier = (await stepsOf(cluster)).length;
  const reading = machines.map((machine) => {
    const { promise: started, resolve: start } = Promise.withResolvers();
    const { promise: released, resolve: release } = Promise.withResolvers();
    const ended = cluster.atMember(endpointOf(machine), async (member) => {
      const snapshot = member.snapshot(new AbortController().signal)[Symbol.asyncIterator]();
      start(await snapshot.next());
      await released;
      await snapshot.return();
    });
    return { started, end: () => (release(), ended) };
  });
  await Promise.all(reading.map(({ started }) => started));
  await cluster.apply({ ...maintenance, spec: { clusterName: 'demo', defragmentation: { minFreeMiB: 10 } } });
  await cluster.waitsFor('maintenance', 'Defragmenting');
  await cluster.edit('controlPlane', { rollout: { after: new Date().toISOString() } });
  await sandbox.severalReconciles();
  expect(cluster.history).toEqual(history);
  await Promise.all(reading.map(({ end }) => end()));
  const untilGone = (count) =>
    cluster.until(`${count} are gone`, () => cluster.history.filter((line) => line.startsWith('gone')).length >= count);
  await untilGone(1);
  await untilGone(2);
  expect((await stepsOf(cluster)).slice(earlier)).toEqual([
    'HoldForDefragmentation',
    'StartDefragmentation',
    'EndDefragmentationHold',
  ]);
  // The new members get a copy of a fragmented database, so their turn may come once the rollout has ended.
  await untilGone(3);
  await cluster.settled();
  expect(cluster.created.controlPlane).toHaveLength(6);
  await cluster.until('status has only the new members', async () => {
    const { members } = (await cluster.get('maintenance')).status;
    return members.every(({ machine }) => cluster.created.controlPlane.slice(3).includes(machine));
  });
});

test('clusterctl moves it with its cluster, its record and its backups', async () => {
  const [{ cluster: source, maintenance }] = await Promise.all([
    createStock('moved', 1),
    second.up({ machinesIn: sandbox.dir }),
  ]);
  await source.apply(maintenance);
  await source.settled();
  await backUp(source, 'before');
  const { clusterID } = (await source.get('maintenance')).status;

  const target = await second.empty('moved', 'moved', MaintainedCluster);
  // clusterctl moves only the Secrets that belong to a cluster, or have this label.
  await source.kubectl(['label', 'secrets', 'backup-storage', 'backup-key', 'clusterctl.cluster.x-k8s.io/move=']);
  const record = await source.record();
  await sandbox.clusterctl('move', '-n', 'moved', '--to-kubeconfig', layout(second.dir).kubeconfig);
  expect(await source.kubectl(['get', `${KINDS},etcdmaintenances,etcdbackups`, '-o', 'name'])).toBe('');
  await target.waitsFor('maintenance', 'Settled');
  expect((await target.get('maintenance')).status.clusterID).toBe(clusterID);
  expect(Object.keys((await target.record()).controlPlane.timers)).toEqual(Object.keys(record.controlPlane.timers));
  expect((await backUp(target, 'after')).status.phase).toBe('Verified');
  await target.until('each backup is verified again', async () =>
    (await backupsOf(target)).every(({ status }) => status?.phase === 'Verified'),
  );
  expect((await backupsOf(target)).map(nameOf)).toContain('before');
  expect(target.created.controlPlane).toEqual(source.created.controlPlane);

  await target.edit('maintenance', { backup: null });
  await target.settled();
  await expectNoWrites(second, target);
  await destroy(target);
  await target.until('the EtcdMaintenance and the record are gone too', async () => {
    const left = await target.kubectl(['get', 'etcdmaintenances,configmaps', '-o', 'name']);
    return !left.includes('moved');
  });
});
