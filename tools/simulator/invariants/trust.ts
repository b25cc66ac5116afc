import { keyRingIn } from '../../../functions/observe/key-ring.ts';
import { keyPairIn } from '../../../functions/observe/secrets.ts';
import { secretName, type SecretPurpose } from '../../../lib/api/names.ts';
import { ROTATED_KEYS, type RotatedKey, type RotationRequests } from '../../../lib/api/rotation.ts';
import { memoizeBy } from '../../../lib/cache/memoize.ts';
import { parseKubeConfig } from '../../../lib/kube/config.ts';
import { secretText, type Secret } from '../../../lib/kube/objects.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { isSignedBy } from '../../../lib/pki/certificates.ts';
import { publicKeyHash } from '../../../lib/pki/keys.ts';
import { publicBlocksIn } from '../../../lib/pki/pem.ts';
import { readModelCertificate } from '../../model/member-pki.ts';
import { all } from '../../model/objects.ts';
import { endpointAt, etcdUrlsOf, type Server, type State } from '../../model/state.ts';
import { KEY } from '../cluster/manifests.ts';
import { objectOf, secretFor } from '../cluster/queries.ts';
import type { Findings } from './checks.ts';
import type { KeyUser, Memory } from './memory.ts';

/**
 * Every member and API server trusts, and is trusted by, those that it needs. The model has no TLS, so only this check
 * notices. It goes by the certificates that a server booted with, and never by its Machine's annotation.
 */

/** Keys are named by their fingerprints. */
interface Holder {
  name: string;
  signer?: string;
  trusts: string[];
}

const fingerprintOf = memoizeBy(String, (pem: string) => publicKeyHash(pem) ?? '');
const blocksOf = memoizeBy(String, publicBlocksIn);
const issuerAmong = memoizeBy(
  (cert: string, cas: string[]) => cert + cas.join(),
  (cert, cas) => cas.find((ca) => isSignedBy(cert, ca)),
);

export const rootOf = (state: State, key: RotatedKey): SecretPurpose =>
  key === 'etcd' && objectOf(state, 'etcd') ? 'managed-etcd' : key;

/** The text of the file in bootstrap data whose path ends like this. */
const fileIn = (data: string, path: string): string =>
  new RegExp(`path: .*${path}"?\\n(?:  .*\\n)*? +content: "(.*)"`).exec(data)?.[1]?.replaceAll('\\n', '\n') ?? '';

const FILES = { etcd: 'etcd/ca.crt', ca: 'pki/ca.crt', proxy: 'front-proxy-ca.crt', sa: 'sa.pub' };

/** Quorate renders some bootstrap data itself. For the rest, the bootstrap provider reads the Secrets at the boot. */
export function holderOf(server: Server, key: RotatedKey, memory: Partial<Memory>): Holder {
  const secrets = memory.secretsAtBoot?.[server.machine] ?? [];
  const find = (name: string): Secret | undefined => secrets.find(({ metadata }) => metadata.name === name);
  const data = secretText(find(`${server.machine}-bootstrap`), 'value');
  const read = (purpose: SecretPurpose, path: string): string[] => {
    if (data === undefined) return blocksOf(keyPairIn(find(secretName(KEY.name, purpose))).cert);
    return blocksOf(fileIn(data, path));
  };
  const trusted = read(key, server.role === 'etcd' ? 'ca.crt' : FILES[key]);
  const [client] =
    key === 'etcd' && server.role === 'cp' && server.endpoints?.length
      ? read('apiserver-etcd-client', 'apiserver-etcd-client.crt')
      : [];
  // kubeadm signs with the first certificate in the file.
  const signer = client === undefined ? trusted[0] : issuerAmong(client, trusted);
  const served = readModelCertificate(server.certificate ?? server.bootCertificate ?? '')?.signer;
  return {
    name: server.machine,
    signer: served ?? (signer && fingerprintOf(signer)),
    trusts: trusted.map(fingerprintOf),
  };
}

function quorate(state: State, key: RotatedKey): Holder | undefined {
  const pair = keyPairIn(secretFor(state, rootOf(state, key)));
  return pair.key === ''
    ? undefined
    : { name: 'Quorate', signer: fingerprintOf(pair.key), trusts: blocksOf(pair.cert).map(fingerprintOf) };
}

/** Each list has servers that all need each other. */
function groupsOf(state: State, key: RotatedKey, memory: Memory): (Server | 'Quorate')[][] {
  const apiServers = state.servers.filter(({ runsApi }) => runsApi);
  if (key !== 'etcd') return [apiServers];
  const members = state.servers.filter(({ member }) =>
    state.etcds.some(({ id, members }) => id === member?.cluster && members.some((each) => each.id === member.id)),
  );
  const clusters = [...Map.groupBy(members, ({ member }) => member?.cluster)];
  return [
    ...clusters.map(([id, servers]) => (id === memory.used ? [...servers, 'Quorate' as const] : servers)),
    ...apiServers.flatMap((server) =>
      members.filter(({ address }) => etcdUrlsOf(server).includes(endpointAt(address))).map((each) => [server, each]),
    ),
  ];
}

export function* checkTrust(state: State, memory: Memory): Findings {
  for (const key of memory.rotated ?? []) {
    for (const group of groupsOf(state, key, memory)) {
      const holders = group.flatMap((each) =>
        each === 'Quorate' ? (quorate(state, key) ?? []) : holderOf(each, key, memory),
      );
      for (const { name, trusts } of holders) {
        const stranger = holders.find(({ signer = '' }) => !trusts.includes(signer));
        if (stranger)
          yield ['trusts-others', `${name} does not trust the "${key}" key that signed for ${stranger.name}`];
      }
    }
    if (key === 'ca' || key === 'sa') yield* checkClients(state, key, memory);
  }
}

const kubeconfigAsUser = memoizeBy(String, (text: string): KeyUser => {
  const config = parseKubeConfig(text);
  const trusted = blocksOf(atob(config.getCurrentCluster()?.caData ?? ''));
  const issuer = issuerAmong(atob(config.getCurrentUser()?.certData ?? ''), trusted);
  return { trusts: trusted.map(fingerprintOf), signers: { ca: [fingerprintOf(issuer ?? '')] } };
});

/** No API server locks out the kubeconfig, a worker node, a Pod or a token. */
function* checkClients(state: State, key: 'ca' | 'sa', memory: Memory): Findings {
  const kubeconfig = secretText(secretFor(state, 'kubeconfig'), 'value');
  const users = { ...memory.keyUsers, ...(kubeconfig && { kubeconfig: kubeconfigAsUser(kubeconfig) }) };
  for (const server of state.servers.filter(({ runsApi }) => runsApi)) {
    const { name, signer = '', trusts } = holderOf(server, key, memory);
    for (const [client, user] of Object.entries<KeyUser>(users)) {
      if (key === 'ca' && user.trusts?.includes(signer) === false)
        yield ['trusts-clients', `the ${client} does not trust the CA that signed for ${name}`];
      if (user.signers[key]?.some((each) => !trusts.includes(each)))
        yield ['trusts-clients', `${name} does not trust the "${key}" key that signed for the ${client}`];
    }
  }
}

/** A rotation is over when every server has only the key that the spec asks for, and no Secret has a dropped one. */
export function unfinishedRotation(state: State, memory: Partial<Memory>): string | undefined {
  for (const key of ROTATED_KEYS.filter((each) => memory.rotated?.includes(each))) {
    const secret = secretFor(state, rootOf(state, key));
    const { signer, state: stored } = secret ? keyRingIn(secret) : {};
    const { generation = 0, retired = [], next } = stored ?? {};
    const spec = objectOf(state, rootOf(state, key) === 'managed-etcd' ? 'etcd' : 'cp')?.spec;
    const requests: RotationRequests = spec?.rotation ?? {};
    if (next || generation < (requests[key]?.generation ?? 0)) return `the rotation of "${key}" has not ended`;
    const stale = state.servers
      .filter(({ role }) => role === 'cp' || key === 'etcd')
      .find((server) => holderOf(server, key, memory).trusts.join() !== fingerprintOf(signer?.key ?? ''));
    if (stale) return `${stale.machine} trusts another "${key}" key`;
    const leftOver = all(state, SECRETS)
      .filter(({ metadata }) => !metadata.name.startsWith('supplied-'))
      .find((each) => privateKeysIn(each).some((pem) => retired.includes(fingerprintOf(pem))));
    if (leftOver) return `${leftOver.metadata.name} holds a key that was dropped`;
  }
  return undefined;
}

function privateKeysIn(secret: Secret): string[] {
  const text = Object.keys(secret.data ?? {}).map((entry) => secretText(secret, entry));
  return (
    text
      .join('\n')
      .replaceAll('\\n', '\n')
      .match(/-----BEGIN [A-Z ]*PRIVATE KEY[^]*?PRIVATE KEY-----/g) ?? []
  );
}
