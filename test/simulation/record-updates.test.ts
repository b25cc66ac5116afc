import { beforeAll, describe, expect, test } from 'vitest';
import { reconcile } from '../../functions/reconcile/reconcile.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { modelClients } from '../../tools/model/clients.ts';
import { KEY } from '../../tools/simulator/cluster/manifests.ts';
import { converge, sleep } from '../../tools/simulator/engine/clock.ts';
import { perform } from '../../tools/simulator/commands/perform.ts';
import { given } from '../../tools/simulator/commands/history.ts';
import { transcriptOf } from '../../tools/simulator/engine/simulation.ts';
import { recordIn } from '../../tools/simulator/cluster/record.ts';
import { machinesOf, objectOf, shortName } from '../../tools/simulator/cluster/queries.ts';

test("a rollout keeps its machines' states in the record without an extra reconcile", async () => {
  const simulation = await given('cp=3');
  await perform(simulation, 'set cp version v1.34.3');
  await converge(simulation);
  const { timers } = recordIn(simulation.state).controlPlane;
  expect(Object.entries(timers).map(([name, { state }]) => `${shortName(name)} ${state}`)).toEqual([
    'cp-4 healthy',
    'cp-5 healthy',
    'cp-6 healthy',
  ]);
  expect(transcriptOf(simulation)).toContain('Create demo-cp-6');
  expect(transcriptOf(simulation)).not.toContain('Save the observed state');
});

/** Runs an upgrade with every reconcile that a step asks for, and gives each one's outcome and writes. */
async function reconcilesOfUpgrade() {
  const simulation = await given('cp=3');
  await perform(simulation, 'set cp version v1.34.3');
  const { state } = simulation;
  const reconciles = [];
  for (let isSettled = false; !isSettled;) {
    const writes = [];
    const gate = (send, write) =>
      Promise.try(send).finally(() => write && writes.push(`${write.verb} ${write.kind ?? write.to}`));
    const outcome = await reconcile(modelClients(state, gate), KEY, { debug() {}, info() {}, warn() {} });
    const { status } = objectOf(state, 'cp');
    reconciles.push({ ...outcome, writes, status, machines: machinesOf(state, 'cp').length });
    if (outcome.kind === 'waiting') sleep(simulation, 500);
    isSettled = findCondition({ status }, 'Settled').status === 'True';
    expect(reconciles.length).toBeLessThan(200);
  }
  return reconciles;
}

describe('in an upgrade', () => {
  let reconciles;
  beforeAll(async () => void (reconciles = await reconcilesOfUpgrade()));
  const count = (writes, kind) => writes.filter((write) => write === kind).length;
  const running = (step) => reconciles.filter((each) => each.step === step);

  test('a claimed step writes the record only to claim and to release', () => {
    const claimed = ['create-control-plane-machine', 'delete-machine', 'release-machine'].flatMap(running);
    expect(claimed.map(({ writes }) => count(writes, 'replace ConfigMap'))).toEqual(Array(9).fill(2));
  });

  test('a new machine needs no other write to the record until its state changes', () => {
    const following = reconciles.filter((_, index) => reconciles[index - 1]?.step === 'create-control-plane-machine');
    expect(following.map(({ writes }) => count(writes, 'replace ConfigMap'))).toEqual([0, 0, 0]);
  });

  test("status is not written between a member's removal and its machine's release", () => {
    expect(running('release-machine').map(({ writes }) => count(writes, 'status ControlPlane'))).toEqual([0, 0, 0]);
  });

  test('status counts the machines correctly at every wait', () => {
    const waits = reconciles.filter(({ kind }) => kind === 'waiting');
    expect(waits.map(({ status }) => status.replicas)).toEqual(waits.map(({ machines }) => machines));
  });

  test('no removal is sent to a leader that has only just joined, and would refuse it', () => {
    expect(reconciles.filter(({ writes }) => writes.includes('remove etcd'))).toHaveLength(3);
  });
});
