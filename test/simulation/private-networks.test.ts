import { expect, test, vi } from 'vitest';
import { observe } from '../../functions/observe/observe.ts';
import { readViews } from '../../functions/view/read.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { sampleEtcdCluster } from '../../services/watcher/cluster-samples.ts';
import { modelClients } from '../../tools/model/clients.ts';
import { all } from '../../tools/model/objects.ts';
import { KEY } from '../../tools/simulator/cluster/manifests.ts';
import { playScript } from '../../tools/simulator/commands/history.ts';

/** What the scenarios of private networks can't say: which connections Quorate opens, and what monitoring shows. */

const stateAfter = async (...lines) =>
  (await playScript(['given etcd=3 cp=2 stable', 'route refused', 'run 2', ...lines].join('\n'))).state;

test.each([
  [[], 'kube-apiserver-node-5'],
  [['mark-for-deletion cp-5'], 'kube-apiserver-node-4'],
])('after %j, no private address is dialled, and all members are asked through %s', async (lines, pod) => {
  const clients = modelClients(await stateAfter(...lines));
  const [etcd, probePort, forwarded] = ['etcd', 'probePort', 'forwardedEtcd'].map((name) => vi.spyOn(clients, name));
  const { world } = await observe(clients, KEY);
  expect(world.etcd.members.map(({ healthy }) => healthy)).toEqual([true, true, true]);
  expect([...etcd.mock.calls, ...probePort.mock.calls]).toEqual([]);
  expect(new Set(forwarded.mock.calls.map(([, target]) => target.pod))).toEqual(new Set([pod]));
});

test('with the API down, neither the view nor a gauge claims anything about the quorum', async () => {
  const state = await stateAfter('balancer down', 'wait 100');
  const [view] = await readViews(modelClients(state).kube, KEY);
  expect(view).toMatchObject({ access: 'PortForward', quorum: undefined, summary: 'The API does not answer.' });
  const gauges = sampleEtcdCluster(all(state, ETCD_CLUSTERS)[0]).samples.map(([name]) => name);
  expect(gauges).toContain('quorate_available');
  expect(gauges.filter((name) => /quorum|recovery/.test(name))).toEqual([]);
});
