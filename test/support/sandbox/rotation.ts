import { expect } from 'vitest';
import { EtcdClient } from '../../../lib/etcd/client.ts';
import { credentialsFrom } from '../../../lib/etcd/credentials.ts';
import { clientUrl } from '../../../lib/etcd/endpoints.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';

/** `kind` is the object that runs etcd's members. */
export const askForRotation = (cluster, kind, generation, secretRef) =>
  cluster.edit(kind, { rotation: { etcd: { generation, secretRef } } });

export function reachesPhase(cluster, kind, phase) {
  return cluster.until(`the rotation is in the phase ${phase}`, async () => {
    const { metadata, status } = await cluster.get(kind);
    return status.observedGeneration === metadata.generation && status.rotations?.[0].phase === phase;
  });
}

/** For each member, whether it serves a client that has a certificate from `ca`. That client trusts every member. */
export async function membersAdmit(cluster, ca) {
  const credentials = { ...(await credentialsFrom(ca)()), caCert: (await cluster.etcdCa()).cert };
  const admits = ({ host }) => {
    const member = new EtcdClient(clientUrl(host), async () => credentials);
    return member
      .status()
      .then(Boolean, () => false)
      .finally(() => member.close());
  };
  return Promise.all(cluster.processes('etcd').map(admits));
}

/** Every member refuses the CA that was dropped and admits the other, and no Secret holds the dropped key. */
export async function expectDropped(cluster, ca, members) {
  expect(await membersAdmit(cluster, await cluster.etcdCa())).toEqual(Array(members).fill(true));
  expect(await membersAdmit(cluster, ca)).toEqual(Array(members).fill(false));
  const line = ca.key.split('\n')[2];
  await cluster.until('no Secret holds the dropped key', async () => {
    const secrets = await cluster.kube.list(SECRETS, { namespace: cluster.key.namespace });
    return !secrets.some(({ data = {} }) => Object.values(data).some((value) => atob(value).includes(line)));
  });
}
