import { setTimeout as sleep } from 'node:timers/promises';
import { randomBytes } from 'node:crypto';
import semver from 'semver';
import { describe, expect } from 'vitest';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { findCondition } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS, NODES } from '../../../lib/kube/resources.ts';
import { backUp, fill, filled, restore, useStorage } from '../../support/sandbox/backups.ts';
import { expectNoWrites, expectConsistent, losingNothing, useSandbox } from '../../support/sandbox/e2e.ts';
import { plainNames } from '../../../tools/simulator/cluster/plain-names.ts';
import { asList, clusterObjects } from '../../support/objects/manifests.ts';
import { nameOf } from '../../support/sandbox/test-cluster.ts';
import { TO } from '../../support/objects/versions.ts';

const bucket = useStorage({ tls: true });
const { sandbox, test } = useSandbox();
const version = TO.etcd;
const CAN_BUMP = semver.gte(version, '3.5.0');

async function revisionOf(cluster) {
  return Number((await cluster.workload((api) => api.snapshot(CONFIG_MAPS, { namespace: 'default' }))).resourceVersion);
}

const nodesOf = async (cluster) => (await cluster.workload((api) => api.list(NODES))).map(nameOf);

async function expectOnlyOwnNodes(cluster) {
  expect(await nodesOf(cluster)).toEqual(await cluster.names('controlPlane'));
}

/** Returns a function that stops watching, and that returns each set of API servers that ran together. */
function watchServers(cluster) {
  const seen = new Set();
  const running = () => cluster.processes('kube-apiserver').map(({ machine }) => machine);
  const timer = setInterval(() => seen.add(running().join()), 200).unref();
  return () => {
    clearInterval(timer);
    return [...seen].filter(Boolean);
  };
}

describe.concurrent(`restore, on etcd ${version}`, () => {
  test('a backup takes the place of all that was written since', async ({ create }) => {
    const cluster = await create('rewind', { etcd: { version } });
    const storage = await bucket.offerTo(cluster, { key: randomBytes(32).toString('hex') });
    await cluster.edit('etcd', { backup: { continuous: false, storage } });
    const kept = await fill(cluster, 'kept', 5);
    await backUp(cluster, 'before');
    await fill(cluster, 'undone', 200);
    const [reached, { clusterID }] = [await revisionOf(cluster), (await cluster.get('etcd')).status];
    const [[oldMember], [oldServer]] = [cluster.created.etcd, cluster.created.controlPlane];

    const stopWatching = watchServers(cluster);
    const [request, servedMeanwhile] = await Promise.all([
      restore(cluster, 'back', { backup: 'before' }),
      cluster
        .until('the old etcd goes', () => cluster.history.includes(`deleting ${oldMember}`))
        .then(() => filled(cluster)),
    ]);
    await cluster.settled();
    expect(request.status.phase).toBe('Completed');
    expect(servedMeanwhile).toEqual(kept);
    expect(stopWatching()).toEqual(cluster.created.controlPlane);
    const [[, member], [, server]] = [cluster.created.etcd, cluster.created.controlPlane];
    expect(cluster.history.slice(2)).toEqual([
      `created ${member}`,
      `deleting ${oldServer}`,
      `gone ${oldServer}`,
      `created ${server}`,
      `deleting ${oldMember}`,
      `gone ${oldMember}`,
    ]);

    expect(await bucket.keys(`${cluster.key.namespace}/${cluster.key.name}/restore-scripts/`)).toEqual([]);
    expect((await cluster.get('etcd')).status.clusterID).not.toBe(clusterID);
    expect(await filled(cluster)).toEqual(kept);
    expect(await filled(cluster, { resourceVersion: '0' })).toEqual(kept);
    expect(findCondition(request, 'RevisionBumped').status).toBe(CAN_BUMP ? 'True' : 'False');
    expect((await revisionOf(cluster)) > reached).toBe(CAN_BUMP);
    if (CAN_BUMP) {
      const query = { watch: 'true', resourceVersion: String(reached), timeoutSeconds: '5' };
      const event = await cluster.workload((api) => api.call('GET', '/api/v1/configmaps', { query }));
      expect(event).toMatchObject({ type: 'ERROR', object: { code: 410 } });
    }
    await expectConsistent(cluster);
    await expectOnlyOwnNodes(cluster);
    await expectNoWrites(sandbox, cluster);
  });

  test('a new cluster starts from a backup that is brought in from storage', async ({ create, apply }) => {
    const origin = await create('origin', { etcd: { version } });
    await origin.edit('etcd', { backup: { continuous: false, storage: await bucket.offerTo(origin) } });
    const kept = await fill(origin, 'kept', 5);
    const proxy = { namespace: 'kube-system', name: 'kube-proxy' };
    await origin.workload((api) => api.patch(CONFIG_MAPS, proxy, { data: { 'config.conf': 'mode: ipvs' } }));
    const { stored } = (await backUp(origin, 'seed')).spec;

    const copy = await apply('copy');
    await bucket.offerTo(copy);
    const objects = clusterObjects('copy', { etcd: { version, initialBackup: 'seed' } });
    await copy.kubectl(['apply', '-f', '-'], asList(...objects));
    await copy.waitsFor('etcd', 'WaitingForBackup', /seed does not exist/);
    const metadata = { namespace: 'copy', name: 'seed' };
    await copy.kube.create(ETCD_BACKUPS, { metadata, spec: { clusterName: 'origin', stored } });
    await copy.waitsFor('etcd', 'SecretNotFound', /copy-ca, copy-sa, copy-proxy/);
    await copy.annotate('cluster', { [ANNOTATION.ignoreBackupKeys]: 'seed' });
    await copy.settled();
    expect(await filled(copy)).toEqual(kept);
    const { host } = (await copy.get('cluster')).spec.controlPlaneEndpoint;
    const { data } = await copy.workload((api) => api.get(CONFIG_MAPS, proxy));
    expect(data).toEqual({ 'config.conf': 'mode: ipvs', 'kubeconfig.conf': expect.stringContaining(`//${host}:`) });
    expect((await copy.get('etcd')).status.clusterID).not.toBe((await origin.get('etcd')).status.clusterID);
    await expectConsistent(copy);
    expect((await nodesOf(copy)).map(plainNames)).toEqual(['copy-cp-2']);
  });

  test('a passing loss of quorum is waited out, and a lasting one is ended by a person', async ({ create }) => {
    const remediation = { unhealthyAfterSeconds: 10 };
    const cluster = await create('quorum', { etcd: { version, replicas: 3, remediation } });
    await cluster.edit('etcd', { backup: { continuous: false, storage: await bucket.offerTo(cluster) } });
    await backUp(cluster, 'earlier');
    const recovery = async () => (await cluster.get('etcd')).status.recovery;
    const signalFollowers = async (signal) => {
      const leader = await cluster.leader();
      const followers = (await cluster.names('etcd')).filter((name) => name !== leader);
      for (const name of followers) cluster.signal('etcd', name, signal);
      return followers;
    };

    const history = [...cluster.history];
    const stopped = await signalFollowers('SIGSTOP');
    // Silent members may have a quorum behind a partition, so no restore is offered.
    await cluster.waitsFor('etcd', 'EtcdUnreachable', /can reach no quorum/);
    await sleep(remediation.unhealthyAfterSeconds * 1000);
    await sandbox.severalReconciles();
    expect(await recovery()).toBeUndefined();
    for (const name of stopped) cluster.signal('etcd', name, 'SIGCONT');
    await cluster.settled();

    const kept = await cluster.until('it takes writes', () => fill(cluster, `kept-${Date.now()}`, 1));
    await losingNothing(cluster, async () => {
      await sandbox.severalReconciles();
      const survivor = (await cluster.members()).find(({ leader }) => leader).id;
      await signalFollowers('SIGKILL');
      await cluster.waitsFor('etcd', 'NoQuorum', /refuses connections.*Restart the stopped members/);
      await cluster.waitsFor('controlPlane', 'WaitingForEtcd', /no quorum/);
      const { choices } = await cluster.until('it offers choices', recovery);
      expect(choices).toMatchObject([
        { member: survivor },
        { backup: 'earlier', loses: expect.stringMatching(/about [1-9]\d* revisions/) },
      ]);
      await sandbox.severalReconciles();
      expect(cluster.history).toEqual(history);
      expect((await restore(cluster, 'rescue', { member: survivor })).status.phase).toBe('Completed');
      await cluster.settled();
    });
    expect(await filled(cluster)).toEqual(expect.arrayContaining(kept));
    expect(
      cluster
        .processes('etcd')
        .map(({ machine }) => machine)
        .sort(),
    ).toEqual(cluster.created.etcd.slice(3));
    expect(await recovery()).toBeUndefined();
    await expectConsistent(cluster);
    await expectOnlyOwnNodes(cluster);
  });
});
