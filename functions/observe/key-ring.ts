import { ROTATION_ENTRIES, RotationState } from '../../lib/api/rotation.ts';
import { memoizeByIdentity } from '../../lib/cache/memoize.ts';
import { secretText, type Secret } from '../../lib/kube/objects.ts';
import { isSignedBy, type KeyPair } from '../../lib/pki/certificates.ts';
import { publicKeyHash } from '../../lib/pki/keys.ts';
import { firstBlock, privateKeyPem, publicPem } from '../../lib/pki/pem.ts';

/**
 * The keys in the Secret of a CA or of the service-account key. A rotation keeps all its state in that one Secret, so each
 * of its moves is one write, and the state goes wherever the Secret is moved, copied or backed up.
 *
 * Cluster API and kubeadm read only `tls.crt` and `tls.key`. They sign with the first certificate, and trust them all.
 */
export interface KeyRing {
  signer: KeyPair;
  /** During a rotation, the key that is trusted and does not sign. */
  other?: KeyPair;
  state?: RotationState;
}

export const keyRingIn = memoizeByIdentity((secret: Secret): KeyRing => {
  const pairIn = (cert: string, key: string): KeyPair => ({
    cert: publicPem(secretText(secret, cert) ?? ''),
    key: privateKeyPem(secretText(secret, key) ?? ''),
  });
  const all = pairIn('tls.crt', 'tls.key');
  const state = parseState(secretText(secret, ROTATION_ENTRIES.state));
  if (!state?.next) return { signer: all, state };
  const other = pairIn(ROTATION_ENTRIES.cert, ROTATION_ENTRIES.key);
  const own = all.cert.endsWith(other.cert) ? all.cert.slice(0, all.cert.length - other.cert.length) : all.cert;
  return { signer: { cert: own, key: all.key }, other, state };
});

function parseState(text: string | undefined): RotationState | undefined {
  try {
    return text === undefined ? undefined : RotationState.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

export function keyRingData({ signer, other, state }: KeyRing): Record<string, string> {
  return {
    'tls.crt': signer.cert + (other?.cert ?? ''),
    'tls.key': signer.key,
    ...(other && { [ROTATION_ENTRIES.cert]: other.cert, [ROTATION_ENTRIES.key]: other.key }),
    ...(state && { [ROTATION_ENTRIES.state]: JSON.stringify(state) }),
  };
}

/** Ends a rotation in favour of the key that signs, which may be the old one. */
export function withoutOther({ signer, other, state }: KeyRing): KeyRing {
  if (!other || !state?.next) return { signer, state };
  const { next, ...before } = state;
  const isNew = publicKeyHash(signer.key) === next.key;
  const after = isNew
    ? { ...next, retired: [...state.retired, state.key] }
    : { ...before, retired: [...state.retired, next.key], takenBack: true };
  return { signer, state: after };
}

/** The CAs in the Secret, each with its key. The one that signs for new machines is first. */
export function casIn(secret: Secret | undefined): KeyPair[] {
  const { signer, other } = secret ? keyRingIn(secret) : {};
  return [signer, other].filter((pair) => pair !== undefined);
}

/** The CA that signed this very certificate. A renewal needs it, because it must not change a certificate's CA. */
export const issuerOf = (secret: Secret | undefined, certificate: string): KeyPair | undefined =>
  casIn(secret).find(({ cert }) => isSignedBy(firstBlock(certificate), firstBlock(cert)));

/** Says how the Secret contradicts itself, as it does when another program has put back its `tls.crt` and `tls.key`. */
export function keyRingProblem(secret: Secret): string | undefined {
  const { signer, other, state } = keyRingIn(secret);
  if (!state)
    return secret.data?.[ROTATION_ENTRIES.state] === undefined ? undefined : `its ${ROTATION_ENTRIES.state} is damaged`;
  const signing = publicKeyHash(signer.key) ?? '';
  if (!other || !state.next)
    return state.retired.includes(signing) ? 'its tls.key is one that a rotation has dropped' : undefined;
  const held = [signing, publicKeyHash(other.key)];
  const isTrusted = other.cert !== '' && publicPem(secretText(secret, 'tls.crt') ?? '').endsWith(other.cert);
  if (isTrusted && held.includes(state.key) && held.includes(state.next.key)) return undefined;
  return `it was changed during a rotation. It needs both keys, and its tls.crt has to end with its ${ROTATION_ENTRIES.cert}`;
}
