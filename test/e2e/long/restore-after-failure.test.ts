import { expect } from 'vitest';
import { backUp, fill, filled, restore, SANDBOX_STORAGE } from '../../support/sandbox/backups.ts';
import { useSandbox } from '../../support/sandbox/e2e.ts';
import { FROM } from '../../support/objects/versions.ts';

const { test } = useSandbox();
const ABSENT = FROM.kubernetes.replace(/\d+$/, '99');

test("a restore needs nobody after etcd has shrunk and the new API server can't boot", async ({ create }) => {
  const cluster = await create('shrunk', { etcd: { replicas: 3 } });
  await cluster.edit('etcd', { backup: { storage: SANDBOX_STORAGE } });
  const kept = await fill(cluster, 'kept', 1);
  await backUp(cluster, 'before');
  await cluster.edit('etcd', { replicas: 1 });
  await cluster.edit('controlPlane', { version: ABSENT });
  await cluster.waitsFor('etcd', 'WaitingForControlPlane');
  await cluster.waitsFor('controlPlane', 'MachineBootFailed');

  expect((await restore(cluster, 'back', { backup: 'before' })).status.phase).toBe('Completed');
  expect(await filled(cluster)).toEqual(kept);
  expect(await cluster.names('etcd')).toHaveLength(1);
  expect((await cluster.machines('controlPlane'))[0].spec.version).toBe(FROM.kubernetes);
  expect((await cluster.get('controlPlane')).spec.version).toBe(ABSENT);
});
