import { expect } from 'vitest';
import { addedCommandsIn } from '../../lib/kubeadm/added-commands.ts';
import { FROM } from '../../tools/sandbox/demo/versions.ts';
import { asList, exampleObjects } from '../support/objects/manifests.ts';
import { expectRenewedInPlace, LIFETIME_SECONDS } from '../support/sandbox/client-renewal.ts';
import { useSandbox } from '../support/sandbox/e2e.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';
import { KubeadmCluster } from '../support/sandbox/kubeadm-cluster.ts';

const { sandbox, test } = useSandbox({ clusterApi: clusterApiDir() });

test("a KubeadmControlPlane's machine renews its client certificate, and a manifest that owns the commands changes nothing", async () => {
  const cluster = await sandbox.empty('renewed', 'renewed', KubeadmCluster);
  const objects = exampleObjects('kubeadm-control-plane', 'renewed');
  const specOf = (kind) => objects.find((object) => object.kind === kind).spec;
  const certificates = { lifetimeSeconds: LIFETIME_SECONDS };
  Object.assign(specOf('EtcdCluster'), { version: FROM.etcd, replicas: 1, certificates });
  const kubeadmConfigSpec = { ...specOf('KubeadmControlPlane').kubeadmConfigSpec, preKubeadmCommands: ['true'] };
  Object.assign(specOf('KubeadmControlPlane'), { version: FROM.kubernetes, replicas: 1, kubeadmConfigSpec });
  const apply = (...flags) => cluster.kubectl(['apply', ...flags, '-f', '-'], asList(...objects));
  await apply('--server-side');
  await cluster.settled();
  const { metadata, spec } = await cluster.get('controlPlane');
  expect(spec.kubeadmConfigSpec.preKubeadmCommands).toEqual(['true', expect.stringMatching(/renew-etcd-client$/)]);

  // Flux and a ClusterClass decide by such a dry run whether there is anything to write.
  const { items } = JSON.parse(await apply('--server-side', '--dry-run=server', '-o', 'json'));
  const tried = items.find(({ kind }) => kind === 'KubeadmControlPlane').spec;
  expect(addedCommandsIn(tried.kubeadmConfigSpec)).toEqual(addedCommandsIn(spec.kubeadmConfigSpec));
  // Without --force-conflicts, this fails if Quorate has become an owner of the list.
  await apply('--server-side');
  await apply();
  expect((await cluster.get('controlPlane')).metadata.generation).toBe(metadata.generation);

  const [machine] = await cluster.names('controlPlane');
  await expectRenewedInPlace(cluster, machine, 'etcd');
  expect(cluster.created.controlPlane).toEqual([machine]);
});
