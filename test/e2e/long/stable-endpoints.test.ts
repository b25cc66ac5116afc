import { readlinkSync } from 'node:fs';
import { describe, expect } from 'vitest';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { clientUrl } from '../../../lib/etcd/endpoints.ts';
import { asList, exampleObjects } from '../../support/objects/manifests.ts';
import { FROM, TO } from '../../support/objects/versions.ts';
import { backUp, fill, filled, restore, SANDBOX_STORAGE } from '../../support/sandbox/backups.ts';
import {
  expectConsistent,
  expectNoWrites,
  expectRunning,
  losingNothing,
  useSandbox,
} from '../../support/sandbox/e2e.ts';
import {
  firstMemberReached,
  forwardedMembers,
  forwardingToVoters,
  stopForwarder,
} from '../../support/sandbox/forwarders.ts';
import { expectMemberMetrics } from '../../support/sandbox/member-metrics.ts';

const remediation = { unhealthyAfterSeconds: 8, retryPeriodSeconds: 0 };

/** Under a writer, `change` loses no write, and replaces and restarts no API server. */
async function sparingApiServers(cluster, change) {
  const state = () => ({ created: [...cluster.created.controlPlane], processes: cluster.processes('kube-apiserver') });
  const before = state();
  const report = await losingNothing(cluster, () => forwardingToVoters(cluster, change));
  expect(before.processes).not.toEqual([]);
  expect(state()).toEqual(before);
  await expectConsistent(cluster);
  return report;
}

async function repairLeader(cluster) {
  const [leader, members] = [await cluster.leader(), cluster.created.etcd.length];
  await sparingApiServers(cluster, async (broken) => {
    broken.add(clientUrl(cluster.process('etcd', leader).host));
    cluster.signal('etcd', leader, 'SIGKILL');
    await cluster.replaced(leader);
  });
  expect(cluster.created.etcd).toHaveLength(members + 1);
}

async function upgradeEtcd(cluster, meanwhile = async () => {}) {
  const old = await cluster.names('etcd');
  const report = await sparingApiServers(cluster, async () => {
    await cluster.edit('etcd', { version: TO.etcd });
    expect(await cluster.annotations('controlPlane')).not.toHaveProperty([ANNOTATION.paused]);
    await meanwhile();
    await cluster.replaced(...old);
  });
  expectRunning(report, { etcd: TO.etcd, kubernetes: FROM.kubernetes });
}

const scaleToOne = (cluster) =>
  sparingApiServers(cluster, async () => {
    await cluster.edit('etcd', { replicas: 1 });
    await cluster.settled();
  });

async function restoreBackup(cluster) {
  await cluster.edit('etcd', { backup: { continuous: false, storage: SANDBOX_STORAGE } });
  const kept = await fill(cluster, 'kept', 2);
  expect((await backUp(cluster, 'before')).status.phase).toBe('Verified');
  await fill(cluster, 'undone', 2);
  expect((await restore(cluster, 'back', { backup: 'before' })).status.phase).toBe('Completed');
  await cluster.settled();
  expect(await filled(cluster)).toEqual(kept);
  await expectConsistent(cluster);
}

describe('with a route to the machines', () => {
  const { sandbox, test } = useSandbox();

  test('API servers outlast a repair, an upgrade and a scale-down, and then the mode changes each way', async ({
    apply,
  }) => {
    const cluster = await apply('stable');
    const strategy = { type: 'RollingUpdate', rollingUpdate: { maxSurge: 2 } };
    const changes = {
      EtcdCluster: { version: FROM.etcd, remediation },
      ControlPlane: { replicas: 2, rollout: { strategy } },
    };
    const objects = exampleObjects('stable-endpoints', 'stable');
    for (const { kind, spec } of objects) Object.assign(spec, changes[kind]);
    await cluster.kubectl(['apply', '-f', '-'], asList(...objects));
    await cluster.settled();
    await repairLeader(cluster);

    const [stuck] = await cluster.names('controlPlane');
    const published = (await cluster.get('etcd')).status.endpoints;
    const [old, resume] = [await cluster.voters(), await stopForwarder(cluster, stuck)];
    await upgradeEtcd(cluster, async () => {
      await cluster.until('only the stopped forwarder uses the old members', async () => {
        const { endpoints, unacknowledgedMachines } = (await cluster.get('etcd')).status;
        return endpoints.every((url) => !published.includes(url)) && unacknowledgedMachines?.length === 1;
      });
      await cluster.waitsFor('etcd', 'WaitingForAcknowledgement', new RegExp(stuck));
      await sandbox.severalReconciles();
      expect((await cluster.get('etcd')).status.unacknowledgedMachines).toEqual([stuck]);
      expect(await cluster.voters()).toEqual(expect.arrayContaining(old));
      await resume();
    });
    await scaleToOne(cluster);
    await expectNoWrites(sandbox, cluster);

    for (const endpointMode of ['Direct', 'Stable']) {
      const [servers, members] = [await cluster.names('controlPlane'), [...cluster.created.etcd]];
      const created = cluster.created.controlPlane.length;
      await losingNothing(cluster, async () => {
        await cluster.edit('etcd', { endpointMode });
        await cluster.replaced(...servers);
      });
      await expectConsistent(cluster);
      expect(cluster.created.controlPlane).toHaveLength(created + 2);
      expect(cluster.created.etcd).toEqual(members);
      const { endpoints } = (await cluster.get('etcd')).status;
      for (const server of await cluster.names('controlPlane')) {
        expect(await forwardedMembers(cluster, server)).toEqual(endpointMode === 'Stable' ? endpoints : []);
      }
    }
    await restoreBackup(cluster);
  });
});

describe('on a private network', () => {
  const { sandbox, test } = useSandbox();

  test('a cluster is created, repaired, upgraded and restored through its API', async ({ apply }) => {
    const etcd = { replicas: 3, endpointMode: 'Stable', remediation };
    const cluster = await apply('private', { etcd, privateNetwork: true });
    await firstMemberReached(cluster);
    await cluster.settled();
    const networks = sandbox.pids('worker').map((pid) => readlinkSync(`/proc/${pid}/ns/net`));
    expect(networks).toHaveLength(2);
    expect(networks).not.toContain(readlinkSync('/proc/self/ns/net'));
    expect(cluster.created.etcd).toHaveLength(3);

    await repairLeader(cluster);
    await expectMemberMetrics(sandbox, cluster);
    await upgradeEtcd(cluster);
    await scaleToOne(cluster);
    await restoreBackup(cluster);
    expect((await cluster.get('etcd')).status.access).toBe('PortForward');
  });
});
