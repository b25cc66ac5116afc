import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { ETCD_CLIENT_FILES } from '../../../lib/api/kubeadm-config.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { parseKubeConfig } from '../../../lib/kube/config.ts';
import { CRDS, resource } from '../../../lib/kube/resources.ts';
import { validityOf } from '../../../lib/pki/certificates.ts';
import { layout } from '../../../tools/sandbox/sandbox.ts';

export const LIFETIME_SECONDS = 120;

export const fileOn = (cluster, machine, path) =>
  join(layout(cluster.dir).machine(machine, cluster.key.namespace), path);

const expiryOn = (cluster, machine) =>
  validityOf(readFileSync(fileOn(cluster, machine, ETCD_CLIENT_FILES.certFile), 'utf8')).notAfter;

/** The machine's API server outlives the client certificate that it has now. `reporter` is the kind whose status knows. */
export async function expectRenewedInPlace(cluster, machine, reporter) {
  const server = cluster.process('kube-apiserver', machine);
  const first = expiryOn(cluster, machine);
  await cluster.until('status has the renewed certificate', async () => {
    const { certificates } = (await cluster.get(reporter)).status;
    const { expiresAt } = certificates.find(({ name }) => name === `Machine ${machine}, as etcd's client`);
    return Date.parse(expiresAt) > first && Date.parse(expiresAt) === expiryOn(cluster, machine);
  });
  await sleep(first + 2000 - Date.now());
  await storeNewKind(cluster, server.host);
  expect(cluster.process('kube-apiserver', machine)).toEqual(server);
  expect(cluster.history).not.toContain(`deleting ${machine}`);
}

/** An API server opens a new connection to etcd for each kind, so this needs a handshake. */
async function storeNewKind(cluster, host) {
  const config = parseKubeConfig((await cluster.kubeconfig()).replace(/server: .*/, `server: https://${host}:6443`));
  const api = new KubeClient(config, { agent: 'test' });
  const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }];
  const spec = { group: 'example.com', scope: 'Namespaced', names: { kind: 'Note', plural: 'notes' }, versions };
  try {
    await api.create(CRDS, { metadata: { name: 'notes.example.com' }, spec });
    await cluster.until('an object of the new kind is stored', () =>
      api.create(resource('example.com/v1', 'Note'), { metadata: { namespace: 'default', generateName: 'note-' } }),
    );
  } finally {
    config.close();
  }
}
