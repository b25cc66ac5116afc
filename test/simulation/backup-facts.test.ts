import { expect, test } from 'vitest';
import { ETCD_BACKUPS } from '../../lib/api/etcd-backup.ts';
import { all } from '../../tools/model/objects.ts';
import { given } from '../../tools/simulator/commands/history.ts';
import { perform } from '../../tools/simulator/commands/perform.ts';
import { converge } from '../../tools/simulator/engine/clock.ts';

test('the one backup before an upgrade of both versions names those that ran, and bounds its snapshot', async () => {
  const simulation = await given('etcd=1 cp=1 embedded backups');
  for (const line of ['set etcd version 3.6.5', 'set cp version v1.34.3']) await perform(simulation, line);
  await converge(simulation);
  const [{ facts, snapshot }] = simulation.state.bucket;
  const expected = { etcdVersion: '3.6.4', kubernetesVersion: 'v1.33.4', maxRevision: snapshot.revision };
  expect(facts).toMatchObject({ ...expected, etcdMode: 'external' });
  expect(all(simulation.state, ETCD_BACKUPS)).toMatchObject([{ status: { ...expected, storedBytes: 1 } }]);
  expect(Date.parse(facts.maxTime)).toBeGreaterThan(Date.parse(facts.takenAt));
});
