import { expect, test } from 'vitest';
import { MACHINES } from '../../../lib/api/cluster-api.ts';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { ETCD_RESTORES } from '../../../lib/api/etcd-restore.ts';
import { all, find } from '../../../tools/model/objects.ts';
import { changeSpec } from '../../../tools/simulator/commands/edits.ts';
import { converge } from '../../../tools/simulator/engine/clock.ts';
import { api, change, failure, quorate, serve } from '../../support/programs/cli-fixture.ts';

test('restore says which versions go back, and names the newer worker nodes, before it asks', async () => {
  const simulation = await serve('etcd=1 cp=1 backups');
  changeSpec(api.state, 'cp', { version: 'v1.34.3', machineTemplate: { spec: { infrastructureRef: { name: 'b' } } } });
  await converge(simulation);
  change(find(api.state, MACHINES, 'worker'), { spec: { version: 'v1.34.3' } });
  const command = `restore demo --from-backup ${all(api.state, ETCD_BACKUPS)[0].metadata.name}`;

  const { code, stderr } = await quorate(command);
  expect(stderr).toContain('Kubernetes goes back from v1.34.3 to v1.33.4, on the machine template a.');
  expect(stderr).toMatch(/newer than the API server.*: worker \(v1\.34\.3\)/);
  expect([code, all(api.state, ETCD_RESTORES)]).toEqual([4, []]);
  expect((await quorate(`${command} --versions current`)).stderr).toContain('the cluster stays at v1.34.3');
  expect(await quorate(`${command} --template absent`)).toEqual(failure(/template absent does not exist/));

  await quorate(`${command} --template b --yes --no-wait`);
  expect(all(api.state, ETCD_RESTORES)[0].spec).toMatchObject({ versions: 'Backup', templates: { controlPlane: 'b' } });
});
