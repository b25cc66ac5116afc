import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { ETCD_CLIENT_FILES } from '../../lib/api/kubeadm-config.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { layout } from '../../tools/sandbox/layout.ts';
import { run } from '../support/objects/conversion.ts';
import { oldClass } from '../support/objects/kubeadm-class.ts';
import { oldCluster, oldControlPlane, oldEtcd } from '../support/objects/kubeadm-manifests.ts';
import { asList } from '../support/objects/manifests.ts';
import { useSandbox } from '../support/sandbox/e2e.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';

const { sandbox, test } = useSandbox({ clusterApi: clusterApiDir() });

function plan(namespace, objects) {
  const main = join(import.meta.dirname, '../../services/cli/main.ts');
  const args = [main, 'plan', '-f', '-', '-n', namespace, '--kubeconfig', layout(sandbox.dir).kubeconfig];
  const running = promisify(execFile)(process.execPath, args, { timeout: 60_000 });
  running.child.stdin.end(asList(...objects));
  return running.catch((error) => error);
}

async function specMadeFrom(namespace, objects, kind) {
  const cluster = await sandbox.empty('shop', namespace);
  await cluster.kubectl(['apply', '-f', '-'], asList(...objects));
  const made = async () => JSON.parse(await cluster.kubectl(['get', kind, '-o', 'json'])).items[0];
  return (await cluster.until(`Cluster API has made the ${kind}`, made)).spec;
}

test('Cluster API makes the same control plane from a v1beta1 ClusterClass and from its conversion', async () => {
  const original = oldClass();
  // Paused, neither control plane makes a machine.
  original.Cluster.spec.topology.controlPlane.metadata = { annotations: { [ANNOTATION.paused]: '' } };
  const { objects, outcome } = run(Object.values(original));
  expect(outcome).toBe('complete');
  const [theirs, ours] = await Promise.all([
    specMadeFrom('before', Object.values(original), 'kubeadmcontrolplanes'),
    specMadeFrom('after', objects, 'controlplanes'),
  ]);
  expect(ours.kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs).toHaveLength(4);
  for (const part of ['clusterConfiguration', 'initConfiguration', 'joinConfiguration'])
    expect(ours.kubeadmConfigSpec[part]).toMatchObject(theirs.kubeadmConfigSpec[part]);
  expect([ours.rollout.after, ours.remediation]).toMatchObject([theirs.rollout.after, theirs.remediation]);

  // The Cluster is stored as v1beta2, and the same manifest in v1beta1 is no change to its topology.
  const unchanged = await plan('after', [original.Cluster]);
  expect(unchanged.stdout).toMatch(/Paused/);
  original.Cluster.spec.topology.controlPlane.replicas = 3;
  expect((await plan('after', [original.Cluster])).stdout).toMatch(/works out what spec.topology means/);
});

test.each([false, true])('plan takes a conversion from v1beta1, with --keep-kubeadm %s', async (keepKubeadm) => {
  const kubeadm = oldControlPlane();
  // Cluster API refuses a rollout without a spare machine for two replicas, and wants these paths.
  delete kubeadm.spec.rolloutStrategy;
  Object.assign(kubeadm.spec.kubeadmConfigSpec.clusterConfiguration.etcd.external, ETCD_CLIENT_FILES);
  const template = oldClass().LocalMachineTemplate;
  const templates = ['large', 'small'].map((name) => ({ ...template, metadata: { name } }));
  const text = JSON.stringify([oldCluster(), kubeadm, oldEtcd(), ...templates])
    .replaceAll('"prod"', '"default"')
    .replaceAll('infra.example/v1beta1', template.apiVersion)
    .replaceAll('BoxTemplate', template.kind);
  const { stdout, stderr } = await plan('default', run(text, { keepKubeadm }).objects);
  expect(stdout, stderr).toMatch(/Machines added: +5 [^]*ends settled/);
});
