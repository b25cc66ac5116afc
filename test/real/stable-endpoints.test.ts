import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { ANNOTATION } from '../../lib/api/names.ts';
import { CLIENT_PORT, clientUrl } from '../../lib/etcd/endpoints.ts';
import { STABLE_ENDPOINTS } from '../../lib/etcd/member-list.ts';
import { follow } from '../../lib/kube/follow.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { summarize, unexpectedFailures } from '../../tools/sandbox/demo/upgrade.ts';
import { FROM, TO } from '../support/objects/versions.ts';
import { backUp, fill, filled, restore, SANDBOX_STORAGE } from '../support/sandbox/backups.ts';
import { destroy, expectRunning, losingNothing } from '../support/sandbox/e2e.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';
import { KubeadmCluster } from '../support/sandbox/kubeadm-cluster.ts';
import { createExample } from '../support/sandbox/main-job.ts';
import { PrivateCluster } from '../support/sandbox/private-cluster.ts';
import { describeForwarders, forwardedAddresses } from '../support/sandbox/real-forwarders.ts';
import { guestOf, runIn, useRealSandbox } from '../support/sandbox/real.ts';
import { endpointOf, TestCluster } from '../support/sandbox/test-cluster.ts';

const { sandbox, test } = useRealSandbox({ clusterApi: clusterApiDir() });

/** After this long, no API server may still use a member that has died or lost its peers. */
const OUT_OF_USE_MS = 15_000;

const secondsSince = (start, end = Date.now()) => `${((end - start) / 1000).toFixed(1)} s`;

/** Runs `check` on a new cluster of three members, and deletes the cluster if that passes. */
async function withCluster(name, { Cluster = TestCluster, apiServers = 2 }, check) {
  const cluster = await sandbox.empty(name, name, Cluster);
  const privateNetwork = Cluster === PrivateCluster;
  const kubeadmConfigSpec = { clusterConfiguration: { apiServer: { certSANs: ['127.0.0.1'] } } };
  const started = Date.now();
  try {
    await createExample(cluster, Cluster === KubeadmCluster ? 'kubeadm-control-plane' : 'external-etcd', {
      LocalCluster: { privateNetwork },
      EtcdCluster: { endpointMode: 'Stable', version: FROM.etcd, remediation: { unhealthyAfterSeconds: 30 } },
      ControlPlane: { replicas: apiServers, ...(privateNetwork && { kubeadmConfigSpec }) },
      KubeadmControlPlane: { replicas: apiServers },
    });
    console.log(`${name} was created in ${secondsSince(started)}.`);
    await expectStable(cluster);
    await check(cluster);
  } catch (error) {
    console.log(await describeForwarders(cluster));
    throw error;
  }
  await destroy(cluster);
}

/** The API servers have the stable endpoints, which lead to the voters, which are the published members. */
async function expectStable(cluster) {
  const machines = await cluster.machines('etcd');
  const endpoints = machines.map(endpointOf).sort();
  const { status } = await cluster.get('etcd');
  expect(endpoints).toHaveLength(3);
  expect(status.endpoints).toEqual(endpoints);
  expect(status.access).toBe(cluster instanceof PrivateCluster ? 'PortForward' : 'Direct');
  expect((await cluster.members()).map(({ clientUrls, learner }) => !learner && clientUrls[0]).sort()).toEqual(
    endpoints,
  );
  for (const server of await cluster.names('controlPlane')) {
    expect(cluster.etcdServersOf(server)).toEqual(STABLE_ENDPOINTS);
    const used = await forwardedAddresses(cluster, server);
    expect(used).toHaveLength(STABLE_ENDPOINTS.length);
    expect(endpoints).toEqual(expect.arrayContaining(used.map(clientUrl)));
  }
}

/** Returns a list that gets every version of the cluster's object of this kind, until the test ends. */
function recordVersions(cluster, kind) {
  const versions = [];
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const add = (...objects) => versions.push(...objects);
  const follower = { onList: (objects) => add(...objects), onChange: add, onDelete() {}, onError() {} };
  void follow(cluster.kube, cluster.kinds[kind], { namespace: cluster.key.namespace }, follower, stop.signal);
  return versions;
}

/** Under a writer, `change` replaces and restarts no API server. It may return the time at which it broke a member. */
async function sparingApiServers(cluster, what, change) {
  const state = async () => ({
    created: [...cluster.created.controlPlane],
    processes: cluster.processes('kube-apiserver'),
    generation: (await cluster.get('controlPlane')).metadata.generation,
  });
  const before = await state();
  const versions = recordVersions(cluster, 'controlPlane');
  const started = Date.now();
  let faultAt;
  const report = await losingNothing(cluster, async () => void (faultAt = await change()));
  const events = [
    ...(faultAt ? [{ at: faultAt, error: 'the fault' }] : []),
    ...report.leaderChanges.map((at) => ({ at, error: 'a new leader' })),
    ...report.failures,
  ].sort((a, b) => a.at - b.at);
  console.log(
    [what, summarize(report), ...events.map(({ at, error }) => `  ${secondsSince(started, at)}: ${error}`)].join('\n'),
  );

  const isNearFault = ({ at }) => at > faultAt - 1000 && at < faultAt + OUT_OF_USE_MS;
  expect(unexpectedFailures(report).filter((failure) => !isNearFault(failure))).toEqual([]);
  expect(before.processes).toHaveLength(2);
  expect(await state()).toEqual(before);
  expect(versions).not.toEqual([]);
  expect(versions.flatMap(({ metadata }) => metadata.annotations?.[ANNOTATION.paused] ?? [])).toEqual([]);
  await expectStable(cluster);
  return report;
}

/** A member that an API server uses, and the leader if that is one. */
async function memberInUse(cluster) {
  const [server] = await cluster.names('controlPlane');
  const [used, leader] = [await forwardedAddresses(cluster, server), await cluster.leader()];
  const members = cluster.processes('etcd').filter(({ host }) => used.includes(host));
  return members.find(({ machine }) => machine === leader) ?? members[0];
}

async function repairAndUpgrade(cluster) {
  const members = cluster.created.etcd.length;
  const { machine } = await memberInUse(cluster);
  await sparingApiServers(cluster, 'A member loses power, and is replaced', async () => {
    await sleep(2000);
    const killedAt = Date.now();
    await guestOf(cluster, machine).cutPower();
    await cluster.replaced(machine);
    return killedAt;
  });
  expect(cluster.created.etcd).toHaveLength(members + 1);

  const old = await cluster.names('etcd');
  const report = await sparingApiServers(cluster, `etcd goes from ${FROM.etcd} to ${TO.etcd}`, async () => {
    await cluster.upgrade({ etcd: TO.etcd, kubernetes: FROM.kubernetes });
    await cluster.replaced(...old);
  });
  expectRunning(report, { etcd: TO.etcd, kubernetes: FROM.kubernetes });
  expect(cluster.created.etcd).toHaveLength(members + 4);
}

/** Quorate is paused meanwhile, so it is the machines themselves that stop using the member. */
async function cutOffMember(cluster) {
  const { machine: name, host } = await memberInUse(cluster);
  const servers = await cluster.names('controlPlane');
  await cluster.pause('etcd');
  await cluster.waitsFor('etcd', 'Paused');
  await sparingApiServers(cluster, 'A member is cut off from its peers', async () => {
    await guestOf(cluster, name).partition('peers');
    const cutAt = Date.now();
    await cluster.until('no machine uses the member', async () => {
      const used = await Promise.all(servers.map((server) => forwardedAddresses(cluster, server)));
      return used.every((addresses) => addresses.length > 0 && !addresses.includes(host));
    });
    console.log(`The member was out of use after ${secondsSince(cutAt)}.`);
    expect(Date.now() - cutAt).toBeLessThan(OUT_OF_USE_MS);
    // None of these may fail, although the member still answers.
    await fill(cluster, 'while-cut-off', 40);
    await cluster.atMember(clientUrl(host), (member) => member.status());
    await guestOf(cluster, name).partition(undefined);
    await cluster.until('the member has caught up', () =>
      cluster.atMember(clientUrl(host), (member) => member.proveQuorum().then(() => true)),
    );
    return cutAt;
  });
  await cluster.pause('etcd', false);
  await cluster.settled();
}

/** The members that the machine first booted with have all gone by now. */
async function rebootApiServer(cluster) {
  const [server] = await cluster.names('controlPlane');
  const history = [...cluster.history];
  await guestOf(cluster, server).cutPower();
  const started = Date.now();
  guestOf(cluster, server).powerOn();
  const ready = 'curl --silent --insecure --max-time 5 https://127.0.0.1:6443/readyz';
  await cluster.until('its API server is ready', async () => (await runIn(cluster, server, ready)) === 'ok');
  console.log(`The API server was ready ${secondsSince(started)} after its machine was switched on.`);
  await cluster.settled();
  await expectStable(cluster);
  expect(cluster.history).toEqual(history);
}

/** The test shares Quorate's network namespace, so a plain connection is just like one of Quorate's. */
async function expectNoRoute(cluster) {
  const targets = [
    ...cluster.processes('etcd').map(({ host }) => ({ host, port: CLIENT_PORT })),
    ...cluster.processes('kube-apiserver').flatMap(({ host }) => [6443, 10_250].map((port) => ({ host, port }))),
  ];
  expect(targets.length).toBeGreaterThanOrEqual(5);
  const dial = async (target) => {
    const socket = connect(target);
    const connected = once(socket, 'connect', { signal: AbortSignal.timeout(3000) });
    await expect(connected.finally(() => socket.destroy())).rejects.toMatchObject({ name: 'AbortError' });
  };
  await Promise.all(targets.map(dial));
}

test("a ControlPlane's API servers outlast a repair and an upgrade of etcd", () =>
  withCluster('own', {}, repairAndUpgrade));

test("a stock KubeadmControlPlane's API servers outlast a repair, an upgrade and a partition of etcd, and one reboots", () =>
  withCluster('stock', { Cluster: KubeadmCluster }, async (cluster) => {
    await repairAndUpgrade(cluster);
    await cutOffMember(cluster);
    await rebootApiServer(cluster);
  }));

test('on a private network, API servers outlast a repair and an upgrade of etcd', () =>
  withCluster('private', { Cluster: PrivateCluster }, async (cluster) => {
    expect(cluster.created.etcd).toHaveLength(3);
    await expectNoRoute(cluster);
    await repairAndUpgrade(cluster);
    await expectNoRoute(cluster);
  }));

test('on a private network, a backup is restored while the API serves, and again after a lost quorum', () =>
  withCluster('rewind', { Cluster: PrivateCluster, apiServers: 1 }, async (cluster) => {
    await cluster.edit('etcd', { backup: { storage: SANDBOX_STORAGE } });
    const kept = await fill(cluster, 'kept', 2);
    expect((await backUp(cluster, 'before')).status.phase).toBe('Verified');
    const expectRestored = async (name) => {
      const started = Date.now();
      expect((await restore(cluster, name, { backup: 'before' })).status.phase).toBe('Completed');
      await cluster.settled();
      console.log(`The restore ${name} took ${secondsSince(started)}.`);
      expect(await filled(cluster)).toEqual(kept);
      await expectStable(cluster);
      await expectNoRoute(cluster);
    };
    await fill(cluster, 'undone', 2);
    await expectRestored('while-serving');

    await fill(cluster, 'undone', 2);
    const history = [...cluster.history];
    const versions = recordVersions(cluster, 'etcd');
    const [, ...majority] = await cluster.names('etcd');
    await Promise.all(majority.map((name) => guestOf(cluster, name).cutPower()));
    await cluster.until(
      'etcd is unknown',
      async () => (await cluster.condition('etcd', 'Available')).status === 'Unknown',
    );
    // This outlasts the time after which a silent member is replaced.
    await sleep(30_000);
    await sandbox.severalReconciles();
    console.log((await cluster.waits()).join('\n'));
    expect(await cluster.condition('etcd', 'Available')).toMatchObject({ status: 'Unknown', reason: 'Unreachable' });
    expect(versions.map((etcd) => findCondition(etcd, 'Available').status)).not.toContain('False');
    expect(versions.map((etcd) => findCondition(etcd, 'Settled').reason)).not.toContain('NoQuorum');
    expect(cluster.history.filter((line) => line.includes('-etcd-'))).toEqual(
      history.filter((line) => line.includes('-etcd-')),
    );
    await expectRestored('after-lost-quorum');
  }));
