import { setTimeout as sleep } from 'node:timers/promises';
import { RecordStore } from '../../functions/effects/record-store.ts';
import { observe } from '../../functions/observe/observe.ts';
import { definitionOf } from '../../functions/steps.ts';
import { withEndpoints } from '../../lib/api/control-plane.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { EtcdRefusal } from '../../lib/etcd/api.ts';
import { peerUrl } from '../../lib/etcd/endpoints.ts';
import { liveClients } from '../../services/worker/clients.ts';
import { endpointOf, nameOf } from '../support/sandbox/test-cluster.ts';

/**
 * The example's upgrade as a bare script: the same machines, joins and removals, each as soon as the one before
 * allows. It reads the cluster once, claims nothing, reports nothing, and would not survive a fault.
 */

const POLL_MS = 25;

async function until(probe) {
  for (; ; await sleep(POLL_MS)) {
    const result = await probe();
    if (result) return result;
  }
}

const insist = (change) =>
  until(() =>
    change().then(
      () => true,
      (error) => (error instanceof EtcdRefusal ? false : Promise.reject(error)),
    ),
  );

/** Stop Quorate's workers before calling this. */
export async function upgradeByScript(cluster, versions) {
  const clients = liveClients(cluster.kube);
  try {
    await upgrade(cluster, clients, versions);
  } finally {
    clients.close();
  }
}

async function upgrade(cluster, clients, versions) {
  const observation = await observe(clients, cluster.key);
  const { world } = observation;
  const ca = await cluster.etcdCa();
  const leader = world.etcd.members.find((member) => member.leader);
  const etcd = clients.etcd(leader.endpoint, ca);
  const run = (scope, owner, step) => {
    const context = { ...observation, clients, scope, owner, record: new RecordStore(clients.kube, world) };
    const template = owner.spec.machineTemplate.spec.infrastructureRef;
    return definitionOf(step).run({ ...step, template, revision: 'script', start: 'join' }, context);
  };
  const machine = async (scope, name) => (await cluster.machines(scope)).find((each) => nameOf(each) === name);
  const destroy = async (scope, name) => {
    await cluster.editMachine(name, { annotations: { [ANNOTATION.memberHook]: null } });
    await cluster.deleteMachine(name);
    await until(async () => !(await machine(scope, name)));
  };
  let number = world.record.nextMachine;

  const etcdCluster = { ...world.etcdCluster, spec: { ...world.etcdCluster.spec, version: versions.etcd } };
  const names = world.machines.etcd.map(() => `${cluster.key.name}-etcd-${number++}`);
  await Promise.all(names.map((name) => run('etcd', etcdCluster, { step: 'create-etcd-machine', machine: name })));
  const joined = [];
  for (const name of names) {
    const booted = await until(() => machine('etcd', name).then((its) => its.status?.addresses?.length && its));
    await insist(() => etcd.addLearner(peerUrl(booted.status.addresses[0].address)));
    const { id } = await until(async () => (await etcd.listMembers()).find((member) => member.learner && member.name));
    await insist(() => etcd.promote(id));
    joined.push({ id, endpoint: endpointOf(booted) });
  }

  const endpoints = joined.map(({ endpoint }) => endpoint).sort();
  const spec = withEndpoints({ ...world.controlPlane.spec, version: versions.kubernetes }, endpoints);
  const controlPlane = (world.controlPlane = { ...world.controlPlane, spec });
  await run('controlPlane', controlPlane, { step: 'sync-kubeadm-config' });
  for (const old of world.machines.controlPlane) {
    const name = `${cluster.key.name}-cp-${number++}`;
    await run('controlPlane', controlPlane, { step: 'create-control-plane-machine', machine: name });
    await until(async () => (await machine('controlPlane', name)).status?.nodeRef);
    await destroy('controlPlane', old.name);
  }

  await etcd.moveLeader(joined[0].id);
  for (const { id } of world.etcd.members) await insist(() => clients.etcd(joined[0].endpoint, ca).remove(id));
  await Promise.all(world.machines.etcd.map(({ name }) => destroy('etcd', name)));
}
