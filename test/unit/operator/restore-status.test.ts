import { expect, test } from 'vitest';
import { revisionBump } from '../../../functions/features/restore/initial-data.ts';
import { writeRestoreStatus } from '../../../functions/status/restores.ts';
import { findCondition } from '../../../lib/kube/objects.ts';

// The Machines of a KubeadmControlPlane have no numbers, so its trial machine is the first to get one.
const bumpAt = (nextMachine) => revisionBump({ record: { nextMachine }, etcd: { members: [] } }, 5000);

test.each([
  ['a trial machine whose replay took fewer revisions than the changes did', 4800 + bumpAt(1), 'True'],
  ['an etcd that has no way to raise it', 5100, 'False'],
])('status tells whether the revision was raised, for %s', async (_, revision, status) => {
  const source = { backup: 'last', revision: 5000, bump: bumpAt(2) };
  const restore = { name: 'back', phase: 'switching', replaces: { clusterId: 'old' }, source };
  const world = {
    record: { etcd: { restore } },
    etcd: { pools: [], clusterId: 'new', members: [{ healthy: true, data: { revision } }] },
    restores: [{ metadata: { name: 'back', uid: '1' }, spec: { replacesClusterID: 'old', from: { backup: 'last' } } }],
  };
  const written = [];
  await writeRestoreStatus({ replace: (_, request) => written.push(request) }, world, {}, 0);
  expect(findCondition(written[0], 'RevisionBumped').status).toBe(status);
});
