import { expect } from 'vitest';
import { requestMessage } from '../../../lib/etcd/messages.ts';
import { generateKey } from '../../../lib/pki/keys.ts';
import { expectConsistent, now, useSandbox } from '../../support/sandbox/e2e.ts';
import { endpointOf } from '../../support/sandbox/test-cluster.ts';

const { test } = useSandbox();

test('false requests are refused with an Event, and hold up no new member', async ({ create }) => {
  const cluster = await create('requests', { etcd: {} });
  expect(await cluster.condition('etcd', 'CAKeyProtected')).toMatchObject({ status: 'True' });
  const [old] = cluster.created.etcd;
  const endpoint = async () => endpointOf((await cluster.machines('etcd'))[0]);
  const key = await generateKey('ECDSA-P256');

  await cluster.pause('etcd');
  await cluster.atMember(await endpoint(), async (etcd) => {
    await etcd.leaveMessage(requestMessage(old, key, key));
    await etcd.leaveMessage(requestMessage('made-up-name', key, key));
    await etcd.leaveMessage({ kind: 'certificate', name: old, body: 'AAAA' });
  });
  await cluster.edit('etcd', { rollout: { after: now() } });
  await cluster.pause('etcd', false);
  await cluster.replaced(old);

  await expectConsistent(cluster);
  const refusals = (await cluster.steps()).filter((step) => step.startsWith('RefuseMessages'));
  expect(refusals).toEqual([expect.stringContaining(`in the name of ${old} that is malformed or not signed`)]);
  expect(refusals[0]).toContain('a Machine that is gone');
  expect(refusals[0]).not.toContain('made-up-name');
  expect(await cluster.count('SignCertificate')).toBe(2);
  expect(await cluster.atMember(await endpoint(), (etcd) => etcd.listMessages())).toEqual([]);
});
