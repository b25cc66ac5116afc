import { generateRoot, tlsData } from '../../functions/features/secrets/effects/content.ts';
import { requestsOf } from '../../functions/model/rotation.ts';
import { notedTrust, purposeOf, shortName } from '../../functions/model/trust.ts';
import { managedControlPlane, type World } from '../../functions/model/world.ts';
import { CLUSTER_INFO } from '../../functions/observe/cluster-info.ts';
import { keyRingData, keyRingIn, type KeyRing } from '../../functions/observe/key-ring.ts';
import { keyPairIn } from '../../functions/observe/secrets.ts';
import { MACHINES } from '../../lib/api/cluster-api.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { secretName, type SecretPurpose } from '../../lib/api/names.ts';
import { ROTATED_KEYS, TRUST_ANNOTATION, type RotatedKey, type RotationStatus } from '../../lib/api/rotation.ts';
import { parseTime, type Secret } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS, SECRETS } from '../../lib/kube/resources.ts';
import { createCa, type KeyPair } from '../../lib/pki/certificates.ts';
import { generateKey, publicKeyHash, publicKeyPem } from '../../lib/pki/keys.ts';
import { create } from '../model/api-server.ts';
import { controlPlaneIn } from '../model/machine-controller.ts';
import { all, amend, find, store } from '../model/objects.ts';
import type { State } from '../model/state.ts';
import type { Live } from './live.ts';

/** The model has other keys than the live cluster. This puts them in the phases that status reports. */

export const rotationStatusesOf = ({ etcdCluster, controlPlane }: Live): RotationStatus[] =>
  [etcdCluster, managedControlPlane({ controlPlane })].flatMap((owner) => owner?.status?.rotations ?? []);

const fingerprint = ({ key }: KeyPair): string => publicKeyHash(key) ?? '';

/** Gives a Secret that the model has just issued its rotation, and tells the Machines which of its keys they have. */
export async function loadRotation(state: State, live: Live, world: World, purpose: SecretPurpose): Promise<void> {
  const key = ROTATED_KEYS.find((each) => purposeOf(world, each) === purpose);
  const status = rotationStatusesOf(live).find((each) => each.key === key);
  const secret = find(state, SECRETS, secretName(live.key.name, purpose));
  if (!key || !status || !secret) return;
  const [signer, other] = [keyPairIn(secret), await generateRoot(key, world, 0)];
  const asked = requestsOf(live, world.etcd.mode === 'stacked')[key]?.generation ?? 0;
  store<Secret>(state, { ...secret, stringData: keyRingData(ringIn(status, asked, signer, other)) });

  const names = [signer, other].map((pair) => shortName(fingerprint(pair)));
  for (const { metadata } of live.machines) {
    const count = notedTrust({ annotations: metadata.annotations ?? {} }, key)?.length;
    const machine = find(state, MACHINES, metadata.name);
    if (count === undefined || !machine) continue;
    const isSignedByOther = count > 1 && status.phase.startsWith('Sign') && status.waitingFor?.includes(metadata.name);
    const entry = `${key}=${(isSignedByOther ? names.toReversed() : names.slice(0, count)).join('+')}`;
    const earlier = machine.metadata.annotations?.[TRUST_ANNOTATION];
    amend(state, machine, {
      metadata: { annotations: { [TRUST_ANNOTATION]: earlier ? `${earlier},${entry}` : entry } },
    });
  }
}

function ringIn(
  { phase, generation, workloadCutoff }: RotationStatus,
  asked: number,
  signer: KeyPair,
  other: KeyPair,
): KeyRing {
  const [signing, second] = [fingerprint(signer), fingerprint(other)];
  if (!['TrustBoth', 'SignWithNew', 'SignWithOld'].includes(phase))
    return { signer, state: { generation, key: signing, retired: [second], takenBack: phase === 'DropNew' } };
  const [key, next] = phase === 'SignWithNew' ? [second, signing] : [signing, second];
  const hasSwitched = phase !== 'TrustBoth';
  const move = hasSwitched ? 'drop' : 'switch';
  const published =
    workloadCutoff === undefined ? undefined : ({ for: move, since: parseTime(workloadCutoff) } as const);
  const rotation = { next: { generation: Math.max(asked, generation + 1), key: next }, hasSwitched, published };
  return { signer, other, state: { generation, key, retired: [], ...rotation } };
}

export function loadClusterInfo(state: State, { key }: Live): void {
  const secret = find(state, SECRETS, secretName(key.name, 'ca'));
  if (!secret) return;
  const { signer, state: rotation } = keyRingIn(secret);
  const { cert } = rotation?.published?.for === 'drop' ? signer : keyPairIn(secret);
  const data = { kubeconfig: `certificate-authority-data: ${btoa(cert)}` };
  create(state, CONFIG_MAPS, { metadata: CLUSTER_INFO, data }, 'workload');
}

/** Makes up the Secrets with the keys that a person supplies for rotations yet to start, and returns their names. */
export async function supplyNewKeys(state: State, live: Live): Promise<string[]> {
  const spec = managedControlPlane({ controlPlane: controlPlaneIn(state) })?.spec;
  const etcd = spec?.etcdClusterTemplate?.spec ?? all(state, ETCD_CLUSTERS)[0]?.spec;
  const requests = { ...etcd?.rotation, ...spec?.rotation };
  const names = [];
  for (const key of ROTATED_KEYS) {
    const { secretRef, generation = 0 } = requests[key] ?? {};
    const { phase, generation: present = 0 } = rotationStatusesOf(live).find((each) => each.key === key) ?? {};
    if (!secretRef || generation <= present || /^(Trust|Sign)/.test(phase ?? '')) continue;
    const { apiVersion, kind } = SECRETS;
    store<Secret>(state, { apiVersion, kind, metadata: secretRef, stringData: tlsData(await madeUpKey(key)) });
    names.push(secretRef.name);
  }
  return names;
}

async function madeUpKey(key: RotatedKey): Promise<KeyPair> {
  if (key !== 'sa') return createCa(`supplied-${key}`);
  const signingKey = await generateKey('ECDSA-P256');
  return { cert: publicKeyPem(signingKey), key: signingKey };
}
