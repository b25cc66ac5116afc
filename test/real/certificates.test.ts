import { createPrivateKey } from 'node:crypto';
import { createConnection } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { ETCD_CLIENT_FILES } from '../../lib/api/kubeadm-config.ts';
import { quote } from '../../lib/bootstrap/shell.ts';
import { clientUrl } from '../../lib/etcd/endpoints.ts';
import { secretText } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { servedUntil } from '../../lib/pki/served.ts';
import { SEED } from '../../tools/sandbox/guest/first-boot.ts';
import { asList, clusterObjects } from '../support/objects/manifests.ts';
import { fill } from '../support/sandbox/backups.ts';
import { underWrites } from '../support/sandbox/e2e.ts';
import { guestOf, runIn, useRealSandbox } from '../support/sandbox/real.ts';
import { nameOf } from '../support/sandbox/test-cluster.ts';

const { test } = useRealSandbox();

/** The parts of its base64 that don't depend on what surrounds the bytes, for each of the three alignments. */
const inBase64 = (bytes) =>
  [0, 1, 2].map((skip) => bytes.subarray(skip, bytes.length - ((bytes.length - skip) % 3)).toString('base64'));

/** Matches an ECDSA key as bytes, in hexadecimal, in PEM, and in PEM that is in base64 once more. It suits grep too. */
function patternFor(key) {
  const secret = Buffer.from(createPrivateKey(key).export({ format: 'jwk' }).d, 'base64url').subarray(16);
  // grep reads lines.
  const raw = secret
    .toString('latin1')
    .split('\n')
    .sort((a, b) => b.length - a.length)[0];
  const twice = inBase64(secret).flatMap((text) => inBase64(Buffer.from(text)));
  const forms = [raw, secret.toString('hex'), ...inBase64(secret), ...twice];
  return forms.map((form) => Buffer.from(form, 'latin1').toString('hex').replace(/../g, '\\x$&')).join('|');
}

/** For each key, the files of a machine that hold it. It reads the whole file system once. */
async function filesWith(cluster, machine, ...keys) {
  const search = async (paths, pattern) => {
    // To `find`, a device that is mounted on a file looks like that file.
    const script = `find ${paths} -type f -print0 | LC_ALL=C xargs -0r grep --devices=skip -salP '${pattern}' || true`;
    return (await runIn(cluster, machine, script)).split('\n').filter(Boolean).sort();
  };
  const holders = await search('/ -path /proc -prune -o -path /sys -prune -o', keys.map(patternFor).join('|'));
  expect(holders).not.toEqual([]);
  return Promise.all(keys.map((key) => search(holders.map(quote).join(' '), patternFor(key))));
}

async function secretsWith(cluster, key) {
  const secrets = await cluster.kube.list(SECRETS, { namespace: cluster.key.namespace });
  const texts = (secret) => Object.keys(secret.data ?? {}).map((name) => secretText(secret, name));
  return secrets.filter((secret) => new RegExp(patternFor(key)).test(texts(secret).join())).map(nameOf);
}

function bootKeyIn(format, value) {
  if (format === 'cloud-config') return /-----BEGIN EC PRIVATE[^"]+/.exec(value)[0].replaceAll('\\n', '\n');
  const { contents } = JSON.parse(value).storage.files.find(({ path }) => path.endsWith('/boot.key'));
  return atob(contents.source.split(',')[1]);
}

test.concurrent.for([
  ['cloud-config', 3],
  ['ignition', 1],
])("with %s, the key of etcd's CA is in no bootstrap data and on no member", async ([format, replicas], { apply }) => {
  const cluster = await apply(format);
  const etcd = { replicas, bootstrap: { format }, certificates: { lifetimeSeconds: 300 } };
  await cluster.kubectl(['apply', '-f', '-'], asList(...clusterObjects(format, { etcd }).slice(0, -1)));
  await cluster.settled();
  const { key: caKey } = await cluster.etcdCa();
  const machines = await cluster.machines('etcd');
  expect(await secretsWith(cluster, caKey)).toEqual([`${format}-managed-etcd`]);

  // The first member and a joiner. The two keys that they do have show that the search finds what is there.
  for (const machine of machines.slice(0, 2)) {
    const [name, secret] = [nameOf(machine), machine.spec.bootstrap.dataSecretName];
    const data = secretText(await cluster.kube.get(SECRETS, { ...cluster.key, name: secret }), 'value');
    const [ownKey, bootKey] = [await runIn(cluster, name, 'cat /etc/etcd/pki/server.key'), bootKeyIn(format, data)];
    expect([await secretsWith(cluster, ownKey), await secretsWith(cluster, bootKey)]).toEqual([[], [secret]]);
    const [withCaKey, withOwnKey, withBootKey] = await filesWith(cluster, name, caKey, ownKey, bootKey);
    expect([withCaKey, withOwnKey]).toEqual([[], ['/etc/etcd/pki/own/key']]);
    expect(withBootKey.filter((path) => /^\/(etc|run\/quorate)\//.test(path))).toEqual([]);
    if (format === 'cloud-config') expect(withBootKey).toContain(`${SEED}/user-data`);
  }

  const name = nameOf(machines.at(-1));
  const plant = 'cd /srv; openssl pkey -out pem; openssl pkey -in pem -outform DER -out der; base64 -w0 pem >base64';
  await runIn(cluster, name, `base64 -d <<<${btoa(caKey)} | (${plant})`);
  expect(await filesWith(cluster, name, caKey)).toEqual([['/srv/base64', '/srv/der', '/srv/pem']]);

  // The timer comes back after a power cut.
  const guest = guestOf(cluster, name);
  await guest.cutPower();
  guest.powerOn();
  await cluster.until('it has installed a renewal', () =>
    runIn(cluster, name, 'journalctl -b -u etcd-certificate | grep Installed'),
  );
  await cluster.settled();
  expect(cluster.created.etcd).toEqual(machines.map(nameOf));
});

test('with certificates of two minutes, a cluster runs for ten with the same machines and processes', async ({
  create,
}) => {
  const cluster = await create('renewed', { etcd: { replicas: 3, certificates: { lifetimeSeconds: 120 } } });
  const processes = () => [...cluster.processes('etcd'), ...cluster.processes('kube-apiserver')];
  const [before, history, members] = [processes(), [...cluster.history], cluster.processes('etcd')];
  const [server] = await cluster.names('controlPlane');
  const { caFile, certFile, keyFile } = ETCD_CLIENT_FILES;
  // Each side verifies the other, and these are the API server's own files.
  const connect = members.map(
    ({ host }) => `curl -fsS -m 20 --cacert ${caFile} --cert ${certFile} --key ${keyFile} ${clientUrl(host)}/version`,
  );
  const expiries = new Set();

  await underWrites(cluster, async () => {
    for (const end = Date.now() + 600_000; Date.now() < end; await sleep(3000)) {
      await runIn(cluster, server, connect.join('\n'));
      for (const { host } of members) {
        const expiry = await servedUntil(createConnection(2380, host));
        if (expiry !== undefined) expiries.add(`${host} ${expiry}`);
      }
    }
  });
  expect(processes()).toEqual(before);
  expect(cluster.history).toEqual(history);
  for (const { host } of members)
    expect([...expiries].filter((each) => each.startsWith(`${host} `)).length).toBeGreaterThan(5);

  // Until now the API server and the peers could have lived on their first connections.
  await Promise.all(members.map(({ machine }) => runIn(cluster, machine, 'systemctl restart etcd')));
  await cluster.until('the API server writes again', () => fill(cluster, `after-${Date.now()}`, 1));
  expect(cluster.processes('kube-apiserver')).toEqual(before.slice(members.length));
  expect(cluster.history).toEqual(history);
});
