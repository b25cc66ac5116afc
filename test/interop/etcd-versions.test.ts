import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { Etcd3 } from 'etcd3';
import semver from 'semver';
import { expect } from 'vitest';
import { credentialsFrom } from '../../lib/etcd/credentials.ts';
import { clientUrl } from '../../lib/etcd/endpoints.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { layout } from '../../tools/sandbox/sandbox.ts';
import { expectRunning, expectConsistent, underWrites, useSandbox } from '../support/sandbox/e2e.ts';
import { FROM } from '../support/objects/versions.ts';

const offered = Object.keys((await ensurePrograms()).etcd);
function newestOf(minor) {
  const version = semver.maxSatisfying(offered, minor);
  if (version) return version;
  throw new Error(`Add a directory with etcd ${minor} to QUORATE_ETCD_DIRS. There is only ${offered.join(', ')}.`);
}

const { test } = useSandbox();

// etcd keeps the last 5,000 entries when it cuts its log.
const SNAPSHOT_COUNT = 500;
const HISTORY = 5000 + 2 * SNAPSHOT_COUNT;
const AT_ONCE = 200;
const extraArgs = [{ name: 'snapshot-count', value: String(SNAPSHOT_COUNT) }];

async function someMember(cluster) {
  const { caCert: ca, client } = await credentialsFrom(await cluster.etcdCa())();
  return { url: clientUrl(cluster.processes('etcd')[0].host), ca, ...client };
}

/** The minor version that the members have agreed to behave as. */
async function clusterVersion(cluster) {
  const { url, ...tls } = await someMember(cluster);
  const options = { ...tls, signal: AbortSignal.timeout(10_000) };
  const response = await new Promise((resolve, reject) => get(`${url}/version`, options, resolve).on('error', reject));
  return (await json(response)).etcdcluster;
}

/** In any cluster of some age, a new member starts from a snapshot of an old one, and not from the log. */
async function age(cluster) {
  const { url, ca, cert, key } = await someMember(cluster);
  const etcd = new Etcd3({
    hosts: url,
    credentials: { rootCertificate: Buffer.from(ca), certChain: Buffer.from(cert), privateKey: Buffer.from(key) },
    grpcOptions: { 'grpc.enable_http_proxy': 0, 'grpc.ssl_target_name_override': 'localhost' },
    defaultCallOptions: () => ({ deadline: Date.now() + 30_000 }),
  });
  try {
    for (let written = 0; written < HISTORY; written += AT_ONCE) {
      await Promise.all(Array.from({ length: AT_ONCE }, () => etcd.put('history').value('').exec()));
    }
  } finally {
    etcd.close();
  }
}

async function upgrade(cluster, version) {
  await age(cluster);
  const report = await underWrites(cluster, () => cluster.edit('etcd', { version }).then(() => cluster.settled()));
  expectRunning(report, { ...FROM, etcd: version });
  await expectConsistent(cluster);
  const [eldest] = await cluster.names('etcd');
  const log = readFileSync(join(layout(cluster.dir).machine(eldest, cluster.key.namespace), 'etcd.log'), 'utf8');
  expect(log).toContain('"applied snapshot"');
  const minor = version.replace(/\d+$/, '0');
  await cluster.until(`the cluster's version is ${minor}`, async () => (await clusterVersion(cluster)) === minor);
}

test('three members go from 3.4 to 3.5 to 3.6 under writes, and by no other way', async ({ create }) => {
  const [V34, V35, V36] = ['3.4', '3.5', '3.6'].map(newestOf);
  const cluster = await create('minors', { etcd: { replicas: 3, version: V34, extraArgs } });
  const refuses = (version, why) => expect(cluster.edit('etcd', { version })).rejects.toThrow(why);
  await refuses(V36, /skips a minor version: member minors-\w{8}-etcd-\d runs 3\.4/);

  const before = await cluster.voters();
  await underWrites(cluster, async () => {
    // minReadySeconds holds the upgrade where one new member votes.
    await cluster.edit('etcd', { version: V35, minReadySeconds: 3600 });
    await cluster.waitsFor('etcd', 'Soaking');
    expect((await cluster.get('etcd')).status.members.map(({ version }) => version)).toContain(V35);
    await refuses(V36, /skips a minor version: member minors-\w{8}-etcd-\d runs 3\.4/);
    expect(await clusterVersion(cluster)).toBe('3.4.0');
    await cluster.edit('etcd', { version: V34, minReadySeconds: 0 });
    await cluster.settled();
  });
  expect(await cluster.voters()).toEqual(before);
  expect(cluster.created.controlPlane).toHaveLength(1);

  await upgrade(cluster, V35);
  await refuses(V34, /goes back a minor version/);
  await upgrade(cluster, V36);
  await refuses(V35, /goes back a minor version/);
});

test('three members go from 3.6 to 3.7 under writes, and not back', async ({ create }) => {
  const [V36, V37] = ['3.6', '3.7'].map(newestOf);
  const cluster = await create('newest', { etcd: { replicas: 3, version: V36, extraArgs } });
  await upgrade(cluster, V37);
  await expect(cluster.edit('etcd', { version: V36 })).rejects.toThrow(/goes back a minor version/);
});
