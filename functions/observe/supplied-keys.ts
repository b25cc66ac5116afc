import { ROTATED_KEYS, type RotatedKey } from '../../lib/api/rotation.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { timestamp, type Secret } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { isSignedBy, validityOf } from '../../lib/pki/certificates.ts';
import { publicKeyHash } from '../../lib/pki/keys.ts';
import { certificatesIn, publicBlocksIn } from '../../lib/pki/pem.ts';
import type { EtcdLayout } from '../model/etcd.ts';
import { requestsOf } from '../model/rotation.ts';
import type { World } from '../model/world.ts';
import { casIn, keyRingIn } from './key-ring.ts';
import { fingerprintOf, keyPairIn, rootProblem, type ClusterSecrets, type RootPurpose } from './secrets.ts';

/** The Secrets that `spec.rotation` names, for the rotations that have yet to start. */
export type SuppliedKeys = Partial<Record<RotatedKey, Secret>>;

export async function observeSuppliedKeys(
  kube: KubeApi,
  known: Pick<World, 'key' | 'controlPlane' | 'etcdCluster'> & { etcd: EtcdLayout },
  secrets: ClusterSecrets,
  now: number,
): Promise<{ supplied: SuppliedKeys; problems: World['suppliedKeyProblems'] }> {
  const requests = requestsOf(known, known.etcd.mode === 'stacked');
  const purposeOf = (key: RotatedKey): RootPurpose => (key === 'etcd' ? known.etcd.caSecret : key);
  const supplied: SuppliedKeys = {};
  const problems: World['suppliedKeyProblems'] = {};
  for (const key of ROTATED_KEYS) {
    const { secretRef, generation = 0 } = requests[key] ?? {};
    const present = secrets[purposeOf(key)];
    if (!secretRef || !present) continue;
    const { state } = keyRingIn(present);
    if (state?.next || generation <= (state?.generation ?? 0)) continue;
    const secret = await kube.get(SECRETS, { namespace: known.key.namespace, name: secretRef.name });
    const inUse = ROTATED_KEYS.flatMap((each) => casIn(secrets[purposeOf(each)]));
    const isInUse = inUse.some((pair) => publicKeyHash(pair.key) === fingerprintOf(secret));
    supplied[key] = secret;
    problems[key] = !secret
      ? 'it does not exist'
      : (rootProblem(purposeOf(key), keyPairIn(secret)) ??
        (isInUse ? 'the cluster uses its key already' : undefined) ??
        problemAsSuccessor(secret, present) ??
        validityProblem(secret, now));
  }
  return { supplied, problems };
}

function problemAsSuccessor(secret: Secret, present: Secret): string | undefined {
  const { cert } = keyPairIn(secret);
  const earlier = [fingerprintOf(present), ...(keyRingIn(present).state?.retired ?? [])];
  if (earlier.includes(fingerprintOf(secret))) return 'its key is one that an earlier rotation has dropped';
  if (publicBlocksIn(cert).some((block) => earlier.includes(publicKeyHash(block))))
    return 'its tls.crt includes an old key, which would then stay trusted';
  if (isSignedBy(keyPairIn(present).cert, cert))
    return 'its tls.crt includes a CA that signed the old one, which would then stay trusted. Leave that certificate out';
  // Without key identifiers, which not every certificate has, OpenSSL tries only the first CA that has the issuer's name.
  const [[next], [old]] = [certificatesIn(cert), certificatesIn(keyPairIn(present).cert)];
  return next && next.subject === old?.subject
    ? 'it has the same subject as the old CA, and some programs could not tell the two apart'
    : undefined;
}

function validityProblem(secret: Secret, now: number): string | undefined {
  const { notBefore = now, notAfter = Infinity } = validityOf(keyPairIn(secret).cert) ?? {};
  if (now < notBefore) return `it is not valid before ${timestamp(notBefore)}`;
  return now >= notAfter ? `it expired at ${timestamp(notAfter)}` : undefined;
}
