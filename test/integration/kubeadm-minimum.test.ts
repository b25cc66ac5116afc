import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { defaultStackedEtcd, minimumExternalEtcd } from '../../lib/kubeadm/etcd-versions.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { ADDRESSES, canMakeNamespaces, createNamespace } from '../support/programs/kubeadm-namespace.ts';
import { SOON } from '../support/programs/machine-group.ts';

// The tables of what kubeadm asks of etcd, held against the pinned kubeadm programs.

const programs = await ensurePrograms();

test.for(Object.entries(programs.kubernetes))('kubeadm %s agrees with the tables', async ([version, bin], { skip }) => {
  const kubeadm = join(bin, 'kubeadm');
  skip(!existsSync(kubeadm) || !canMakeNamespaces(), 'it needs kubeadm, and a network namespace with a veth');
  const directory = mkdtempSync(join(tmpdir(), 'quorate-kubeadm-'));
  const namespace = await createNamespace(directory);
  onTestFinished(async () => {
    await namespace.close();
    rmSync(directory, { recursive: true, force: true });
  });
  const apiVersion = 'kubeadm.k8s.io/v1beta4';
  const endpoint = 'http://127.0.0.1:2379';
  const documents = [
    { apiVersion, kind: 'InitConfiguration', localAPIEndpoint: { advertiseAddress: ADDRESSES[0] } },
    {
      apiVersion,
      kind: 'ClusterConfiguration',
      kubernetesVersion: version,
      etcd: { external: { endpoints: [endpoint] } },
    },
  ];
  const content = documents.map((document) => JSON.stringify(document)).join('\n---\n');
  const machine = namespace.machine('cp', [{ path: '/run/kubeadm.yaml', content }]);

  expect(await machine.run(kubeadm, 'config', 'images', 'list', `--kubernetes-version=${version}`)).toContain(
    `/etcd:${defaultStackedEtcd(version)}.`,
  );

  machine.start(
    'env',
    `ETCD_UNSUPPORTED_ARCH=${process.arch}`,
    programs.tools.etcd,
    '--data-dir=/var/lib/member',
    `--listen-client-urls=${endpoint}`,
    `--advertise-client-urls=${endpoint}`,
    '--listen-peer-urls=http://127.0.0.1:2380',
  );
  await vi.waitFor(
    () => machine.run(`${programs.tools.etcd}ctl`, `--endpoints=${endpoint}`, 'endpoint', 'health'),
    SOON,
  );
  // The pinned etcd is too old for every pinned kubeadm, which then names its minimum.
  const refusal = await machine.run(kubeadm, 'init', 'phase', 'preflight', '--config=/run/kubeadm.yaml').catch(String);
  expect(refusal).toContain(
    `[ERROR ExternalEtcdVersion]: this version of kubeadm only supports external etcd version >= ${minimumExternalEtcd(version)}-0.`,
  );
});
