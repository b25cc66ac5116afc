import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import { keyPairIn } from '../../../functions/observe/secrets.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { validityOf } from '../../../lib/pki/certificates.ts';
import { servedUntil } from '../../../lib/pki/served.ts';
import { fill, filled, hasCondition, restore, useStorage } from '../../support/sandbox/backups.ts';
import { expectConsistent, losingNothing, now, useSandbox } from '../../support/sandbox/e2e.ts';

const bucket = useStorage();
const { test } = useSandbox();
// A new machine has the last third of a lifetime in which to come up, also on busy cores.
const TO_RENEW = 360;
const TO_EXPIRE = 180;
const IN_PLACE = 150;
// Like a machine of an earlier release, such a machine picks up no renewal.
const WITHOUT_TIMER = { postEtcdCommands: ['systemctl stop etcd-certificate.timer'] };
const PORTS = { etcd: 2379, 'kube-apiserver': 6443 };

// The spec counts in days, so the first machine's own file is cut down. Those that join it get a whole day.
const lasting = (seconds) => ({
  clusterConfiguration: { certificateValidityPeriodDays: 1 },
  preKubeadmCommands: [`sed -i '/^certificateValidityPeriod:/s/:.*/: ${seconds}s/' /run/kubeadm/kubeadm*.yaml`],
});

/** When the certificates that the processes of a role serve expire. */
const served = (cluster, role) =>
  Promise.all(cluster.processes(role).map(({ host }) => servedUntil(connect(PORTS[role], host))));

async function outlive(...times) {
  const left = Math.max(...times) - Date.now();
  expect(left).toBeLessThanOrEqual(1000 * TO_RENEW);
  await sleep(left + 2000);
}

function reportsNext(cluster, kind, times) {
  return cluster.until('status names the next certificate to expire', async () => {
    const { nextCertificate } = (await cluster.get(kind)).status;
    return Date.parse(nextCertificate.expiresAt) === Math.min(...(await times())) && nextCertificate;
  });
}

describe.concurrent('certificates', () => {
  test('a cluster that is left alone outlives those of its members, clients and kubeconfig', async ({ create }) => {
    const cluster = await create('unattended', {
      etcd: { certificates: { lifetimeSeconds: IN_PLACE } },
      controlPlane: { kubeconfig: { lifetimeSeconds: 60 } },
    });
    const kept = await fill(cluster, 'kept', 1);
    const expiries = async () => {
      const client = await cluster.kube.get(SECRETS, { ...cluster.key, name: 'unattended-apiserver-etcd-client' });
      return [validityOf(keyPairIn(client).cert).notAfter, ...(await served(cluster, 'etcd'))];
    };
    const processes = () => [...cluster.processes('etcd'), ...cluster.processes('kube-apiserver')];
    const before = processes();
    await reportsNext(cluster, 'etcd', expiries);
    await outlive(...(await expiries()));

    expect(await filled(cluster)).toEqual(kept);
    expect(processes()).toEqual(before);
    expect([cluster.created.etcd.length, cluster.created.controlPlane.length]).toEqual([1, 1]);
    expect(Math.min(...(await expiries()))).toBeGreaterThan(Date.now());
    const servers = await cluster.names('controlPlane');
    await cluster.edit('controlPlane', { rollout: { after: now() } });
    await cluster.until('they have gone', () => servers.every((name) => cluster.history.includes(`gone ${name}`)));
    await fill(cluster, 'later', 1);
    expect((await cluster.steps()).filter((step) => /unhealthy|never came up/.test(step))).toEqual([]);
  });

  test("a stacked machine is replaced before kubeadm's expire", async ({ create }) => {
    const cluster = await create('renewed', { controlPlane: { kubeadmConfigSpec: lasting(TO_RENEW) } });
    const expiries = async () => [...(await served(cluster, 'etcd')), ...(await served(cluster, 'kube-apiserver'))];
    const [first] = cluster.created.controlPlane;
    const { name, expiresAt } = await reportsNext(cluster, 'controlPlane', expiries);
    expect(name).toBe(`Machine ${first}`);
    await sleep(Date.parse(expiresAt) - Date.now() - 400 * TO_RENEW);
    expect(cluster.created.controlPlane).toEqual([first]);
    await cluster.until('the renewal has begun', () => cluster.created.controlPlane.length === 2);
    await losingNothing(cluster, () => cluster.replaced(first));
    expect(Date.now()).toBeLessThan(Date.parse(expiresAt));
    await reportsNext(cluster, 'controlPlane', expiries);
    expect(cluster.created.controlPlane).toHaveLength(2);
  });

  test('members whose certificates expired during a pause are renewed while they still reach each other', async ({
    create,
  }) => {
    const cluster = await create('revived', { etcd: { replicas: 3, certificates: { lifetimeSeconds: IN_PLACE } } });
    const before = cluster.processes('etcd');
    await cluster.pause('cluster');
    await cluster.until(
      'the last renewal is near its end',
      async () => Math.max(...(await served(cluster, 'etcd'))) < Date.now() + 60_000,
    );
    await outlive(...(await served(cluster, 'etcd')));
    await cluster.pause('cluster', false);
    await cluster.until('they are renewed', async () => Math.min(...(await served(cluster, 'etcd'))) > Date.now());
    await cluster.settled();
    expect(cluster.processes('etcd')).toEqual(before);
    await fill(cluster, 'later', 1);
  });

  test('members that expired during a pause and pick up no renewal are restored, and lose no write', async ({
    create,
  }) => {
    const [remediation, certificates] = [{ unhealthyAfterSeconds: 10 }, { lifetimeSeconds: TO_EXPIRE }];
    const cluster = await create('expired', {
      etcd: { replicas: 3, certificates, remediation, bootstrap: WITHOUT_TIMER },
    });
    await cluster.pause('cluster');
    const history = [...cluster.history];
    await cluster.edit('etcd', { backup: { storage: await bucket.offerTo(cluster) }, certificates: null });
    await outlive(...(await served(cluster, 'etcd')));

    // The API server's old connections still work.
    await losingNothing(cluster, async () => {
      await cluster.pause('cluster', false);
      await cluster.waitsFor('etcd', 'CertificatesExpired', /EtcdRestore/);
      await hasCondition(cluster, 'etcd', 'CertificatesValid', 'Expired');
      const { choices } = await cluster.until(
        'it offers choices',
        async () => (await cluster.get('etcd')).status.recovery,
      );
      expect(choices).toMatchObject([{ loses: expect.stringMatching(/^Nothing/) }]);
      expect(cluster.history).toEqual(history);
      expect((await restore(cluster, 'renew', { member: choices[0].member })).status.phase).toBe('Completed');
      await cluster.settled();
    });
    await hasCondition(cluster, 'etcd', 'CertificatesValid', 'Valid');
    await expectConsistent(cluster);
  });

  test('a handover ends although the old leader has expired meanwhile', async ({ create }) => {
    const cluster = await create('overtaken', {
      etcd: { certificates: { lifetimeSeconds: TO_EXPIRE }, bootstrap: WITHOUT_TIMER },
    });
    const kept = await fill(cluster, 'kept', 1);
    const [[old], expiries] = [cluster.created.etcd, await served(cluster, 'etcd')];
    await cluster.pause('controlPlane');
    await cluster.edit('etcd', { certificates: null, rollout: { after: now() } });
    await cluster.waitsFor('etcd', 'WaitingForControlPlane');
    const { clusterID } = (await cluster.get('etcd')).status;
    await outlive(...expiries);
    expect(await cluster.leader()).toBe(old);

    await cluster.pause('controlPlane', false);
    await cluster.replaced(old);
    expect(await filled(cluster)).toEqual(kept);
    expect((await cluster.get('etcd')).status.clusterID).toBe(clusterID);
    await expectConsistent(cluster);
  });

  test('an API server whose certificate expired during a pause is replaced', async ({ create }) => {
    const cluster = await create('server', { etcd: {}, controlPlane: { kubeadmConfigSpec: lasting(TO_EXPIRE) } });
    const kept = await fill(cluster, 'kept', 1);
    const [first] = cluster.created.controlPlane;
    // With external etcd, only the port-forward to the API server's Pod can have told this.
    const { expiresAt } = await reportsNext(cluster, 'controlPlane', () => served(cluster, 'kube-apiserver'));
    await cluster.pause('cluster');
    await outlive(Date.parse(expiresAt));
    await expect(filled(cluster)).rejects.toMatchObject({ cause: { code: 'CERT_HAS_EXPIRED' } });

    await cluster.edit('controlPlane', { remediation: { unhealthyAfterSeconds: 10 } });
    await cluster.pause('cluster', false);
    await cluster.replaced(first);
    expect(await filled(cluster)).toEqual(kept);
    await expectConsistent(cluster);
  });
});
