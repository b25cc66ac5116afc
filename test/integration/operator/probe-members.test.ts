import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { probeMembers } from '../../../functions/observe/probe-members.ts';
import { EtcdClient } from '../../../lib/etcd/client.ts';
import { credentialsFrom } from '../../../lib/etcd/credentials.ts';
import { createCa } from '../../../lib/pki/certificates.ts';
import { ensurePrograms } from '../../../tools/sandbox/programs/programs.ts';
import { etcdCa, etcdClient } from '../../support/objects/machine-inputs.ts';
import { newestOfEachMinor, randomHost, startEtcdMember } from '../../support/programs/etcd-member.ts';

/** What Quorate concludes about real members that it can't ask. */

const programs = await ensurePrograms();
const PATIENT = { timeout: 60_000, interval: 200 };

describe.for(newestOfEachMinor(programs))('three members of etcd %s', (version) => {
  let members = [];
  beforeAll(async () => {
    const hosts = [randomHost(), randomHost(), randomHost()];
    const initial = `--initial-cluster=${hosts.map((host) => `${host}=http://${host}:2380`).join()}`;
    members = await Promise.all(
      hosts.map((host) => startEtcdMember(programs.etcd[version], [initial, `--name=${host}`], host)),
    );
  });
  afterAll(() => Promise.all(members.map((member) => member.stop())));

  /** `detours` has other URLs to dial in the place of some members'. */
  async function look({ authority = etcdCa, detours = {} } = {}) {
    const clients = [];
    const dial = ({ url }) => {
      clients.push(new EtcdClient(detours[url] ?? url, credentialsFrom(authority)));
      return clients.at(-1);
    };
    const identify = (probes) => probes.find(({ report }) => report)?.report.clusterId;
    const routes = members.map(({ url }) => ({ url }));
    return probeMembers({ now: Date.now(), routes, dial, identify }).finally(() =>
      clients.forEach((each) => each.close()),
    );
  }
  const judged = async ({ url }, options?) => (await look(options)).members.find(({ endpoint }) => endpoint === url);
  const failures = async (options?) => new Set(Object.values((await look(options)).failures ?? {}));

  function freeze({ child }) {
    child.kill('SIGSTOP');
    onTestFinished(async () => {
      child.kill('SIGCONT');
      await expect.poll(failures, PATIENT).toEqual(new Set());
    });
  }

  test('the peers vouch for one whose packets from Quorate go nowhere, until it stops', async () => {
    const hole = createServer((socket) => socket.on('error', () => {}).resume()).listen(0, '127.0.0.1');
    await once(hole, 'listening');
    onTestFinished(() => void hole.close());
    const [hidden] = members;
    const detours = { [hidden.url]: `https://127.0.0.1:${hole.address().port}` };
    await expect.poll(() => judged(hidden, { detours }), PATIENT).toMatchObject({ healthy: false, seenByPeers: true });

    freeze(hidden);
    const isDown = (member) => member?.healthy === false && !member.seenByPeers;
    await expect.poll(() => judged(hidden, { detours }), PATIENT).toSatisfy(isDown);
  });

  test('the last one says that it has no leader', async () => {
    for (const { child } of members.slice(1)) child.kill('SIGSTOP');
    onTestFinished(async () => {
      for (const { child } of members) child.kill('SIGCONT');
      await expect.poll(failures, PATIENT).toEqual(new Set());
    });
    await expect.poll(failures, PATIENT).toEqual(new Set(['leaderless', 'silent']));
  });

  test('another CA is told from an outage', async () => {
    expect(await failures({ authority: await createCa('etcd-ca') })).toEqual(new Set(['untrusted']));
  });

  test('so is authentication, which the user that Quorate asks for gets it past', async () => {
    const { keys } = members[0];
    const addRoot = async (name) => {
      await keys.auth.userAdd({ name, options: { no_password: true } });
      await keys.auth.userGrantRole({ user: name, role: 'root' });
    };
    await keys.auth.roleAdd({ name: 'root' });
    await addRoot('root');
    await addRoot(new X509Certificate(etcdClient.cert).subject.match(/CN=(.*)/)[1]);
    await keys.auth.authEnable();
    await expect.poll(failures, PATIENT).toEqual(new Set(['denied']));

    await addRoot('quorate');
    await expect.poll(failures, PATIENT).toEqual(new Set());
  });
});
