import { afterAll, beforeAll, expect, onTestFailed, test } from 'vitest';
import { hasReason } from '../../../lib/kube/api.ts';
import { resource } from '../../../lib/kube/resources.ts';
import { copyOf } from '../../../tools/simulator/cluster/copies.ts';
import { TestSandbox } from '../../support/sandbox/test-sandbox.ts';

const KINDS =
  'clusters,localclusters,localmachinetemplates,secrets,configmaps,kubeadmconfigs,localmachines,machines,etcdclusters,controlplanes';

const [first, second] = [new TestSandbox(), new TestSandbox()];
let keepFiles = false;
beforeAll(() => first.up());
beforeAll(() => second.up({ machinesIn: first.dir }));
afterAll(() =>
  Promise.all([second, first].filter((sandbox) => sandbox.dir).map((sandbox) => sandbox.down({ keepFiles }))),
);

test('objects that were copied before a member was replaced take the cluster over', async () => {
  onTestFailed(() => void (keepFiles = true));
  const remediation = { unhealthyAfterSeconds: 5, retryPeriodSeconds: 0 };
  const source = await first.apply('older', { etcd: { replicas: 3, remediation }, controlPlane: { remediation } });
  await source.settled();
  const { items } = JSON.parse(await source.kubectl(['get', KINDS, '-o', 'json']));
  const [[, lost], [replaced]] = [await source.names('etcd'), await source.names('controlPlane')];
  source.signal('etcd', lost, 'SIGKILL');
  await source.replaced(lost, replaced);
  await source.pause('cluster');
  await source.waitsFor('etcd', 'Paused');
  const [unknownServer, unknownMember] = [source.created.controlPlane.at(-1), source.created.etcd.at(-1)];

  const target = await second.empty('older');
  target.processes = (role) => source.processes(role);
  for (const copy of items.map(copyOf)) {
    await target.kube.create(resource(copy.apiVersion, copy.kind), copy).catch((error) => {
      if (!hasReason(error, 'AlreadyExists')) throw error;
    });
  }
  await target.until('the Machines whose servers no longer exist are gone', () =>
    [lost, replaced].every((name) => target.history.includes(`gone ${name}`)),
  );
  await target.waitsFor(
    'etcd',
    'WaitingForControlPlane',
    new RegExp(`by the Node ${unknownServer}, which has no Machine`),
  );
  await target.waitsFor('controlPlane', 'UnknownApiServer', new RegExp(unknownServer));
  expect(await target.voters()).toContain(unknownMember);

  source.signal('kube-apiserver', unknownServer, 'SIGKILL');
  await target.settled();
  expect(new Set(await target.voters())).toEqual(new Set(await target.names('etcd')));
});
