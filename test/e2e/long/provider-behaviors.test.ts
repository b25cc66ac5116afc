import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { NODES } from '../../../lib/kube/resources.ts';
import { networkOf, publicAddressFor } from '../../../tools/sandbox/network.ts';
import { layout } from '../../../tools/sandbox/sandbox.ts';
import { FROM, TO } from '../../support/objects/versions.ts';
import { backUp, fill, filled, restore, useStorage } from '../../support/sandbox/backups.ts';
import { expectConsistent, useSandbox } from '../../support/sandbox/e2e.ts';
import { nameOf } from '../../support/sandbox/test-cluster.ts';

const bucket = useStorage({ tls: true });
const { sandbox, test } = useSandbox();

/** For each member, the hosts on which it listens for clients and for peers. */
async function listeners(cluster) {
  return (await cluster.names('etcd')).map((name) => {
    const flags = cluster.commandLine('etcd', name).filter((flag) => /^--listen-(client|peer)-urls=/.test(flag));
    return [...new Set(flags.join().match(/127[\d.]+/g))];
  });
}

const privateAddresses = async (cluster) =>
  (await cluster.names('etcd')).map((name) => cluster.process('etcd', name).host);

describe.concurrent('on a provider', () => {
  test('that is strict about bootstrap data and versions, a cluster starts, is restored and is upgraded', async ({
    create,
  }) => {
    const behaviors = ['SeparateShells', 'RewriteYAML', 'RequireVersion', 'LimitUserData', 'ExternalIPOnly'];
    const preEtcdCommands = ['word=shared', 'echo "${#word} {{ .Go }}" > /var/log/word'];
    const cluster = await create('strict', { etcd: { bootstrap: { preEtcdCommands } }, machine: { behaviors } });
    const [first] = await cluster.machines('etcd');
    expect(first.status.addresses.map(({ type }) => type)).toEqual(['ExternalIP']);
    const disk = layout(sandbox.dir).machine(nameOf(first), cluster.key.namespace);
    expect(readFileSync(join(disk, 'var/log/word'), 'utf8')).toBe('6 {{ .Go }}\n');

    await cluster.edit('etcd', { backup: { storage: await bucket.offerTo(cluster, { key: 'k'.repeat(64) }) } });
    const kept = await fill(cluster, 'kept', 2);
    await backUp(cluster, 'before');
    await fill(cluster, 'undone', 2);
    expect((await restore(cluster, 'back', { backup: 'before' })).status.phase).toBe('Completed');
    await cluster.settled();
    expect(await filled(cluster)).toEqual(kept);

    await cluster.edit('controlPlane', { version: TO.kubernetes });
    await cluster.settled();
    await expectConsistent(cluster);
    expect(cluster.created.etcd).toHaveLength(2);
    expect((await cluster.machines('etcd')).map(({ spec }) => spec.version)).toEqual([FROM.kubernetes]);
  });

  test('with two networks that waits for Nodes, members share one network, and move to the one chosen', async ({
    create,
  }) => {
    const behaviors = ['PublicAddress', 'WaitForNode'];
    const cluster = await create('networks', { etcd: { replicas: 3 }, machine: { behaviors } });
    const reported = (await cluster.machines('etcd')).map(({ spec, status }) => spec.providerID ?? status.addresses);
    expect(reported).toEqual([undefined, undefined, undefined]);
    // No address in the sandbox is in a private range, so the default route decides, and the provider lists that last.
    expect(await listeners(cluster)).toEqual((await privateAddresses(cluster)).map((it) => [publicAddressFor(it)]));

    const old = await cluster.names('etcd');
    const [{ host }] = networkOf(layout(sandbox.dir));
    await cluster.edit('etcd', { memberNetwork: `${host.replace(/1$/, '0')}/17`, replicas: 1 });
    await cluster.replaced(...old);
    const [address] = await privateAddresses(cluster);
    expect(await listeners(cluster)).toEqual([[address]]);
    const [server] = await cluster.names('controlPlane');
    expect(cluster.etcdServersOf(server)).toEqual([`https://${address}:2379`]);
  });

  test('that leaves provider IDs to a cloud controller manager, the first machine waits for it', async ({ apply }) => {
    const cluster = await apply('late-ids', { etcd: {}, machine: { behaviors: ['ExternalCloudProvider'] } });
    await cluster.waitsFor('controlPlane', 'WaitingForProviderID', /cloud controller manager/);
    const machine = await cluster.until('its Machine has a provider ID', async () =>
      (await cluster.machines('controlPlane')).find(({ spec }) => spec.providerID),
    );
    const spec = { providerID: machine.spec.providerID };
    await cluster.workload((api) => api.patch(NODES, { name: nameOf(machine) }, { spec }));
    await cluster.settled();
    expect(cluster.created.controlPlane).toEqual([nameOf(machine)]);
  });
});
