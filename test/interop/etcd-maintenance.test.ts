import { afterAll, expect } from 'vitest';
import { DEFRAGMENTATION_HOLD } from '../../lib/api/etcd-maintenance.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { layout } from '../../tools/sandbox/sandbox.ts';
import { asList } from '../support/objects/manifests.ts';
import { backUp, backupsOf } from '../support/sandbox/backups.ts';
import { destroy, expectNoWrites, useSandbox } from '../support/sandbox/e2e.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';
import {
  createStock,
  everything,
  fragment,
  KINDS,
  MaintainedCluster,
  MIB,
} from '../support/sandbox/maintained-cluster.ts';
import { endpointOf, nameOf } from '../support/sandbox/test-cluster.ts';
import { TestSandbox } from '../support/sandbox/test-sandbox.ts';

/** docs/how-to/etcd-maintenance.md, against the real KubeadmControlPlane controller. */

const { sandbox, test } = useSandbox({ clusterApi: clusterApiDir() });
const second = new TestSandbox({ clusterApi: clusterApiDir() });
afterAll(() => second.dir && second.down());

const stepsOf = async (cluster) =>
  (await cluster.steps()).map((step) => step.split(':')[0]).filter((reason) => reason.includes('Defragmentation'));

test('a running cluster opts in, is backed up and defragmented around its own work, and opts out without a trace', async () => {
  const { cluster, maintenance } = await createStock(sandbox, 'demo', 3);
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
    createStock(sandbox, 'moved', 1),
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
