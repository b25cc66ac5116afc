import { secretName, type SecretPurpose } from '../../../lib/api/names.ts';
import { timestamp } from '../../../lib/kube/objects.ts';
import { wait, type Verdict } from '../decision.ts';
import type { Case } from './roster.ts';

const REPLACE = 'Correct it, or delete it and Quorate makes one.';

/** A CA or a signing key. Once something may depend on it, a new one would lock everybody out. */
export function rootSecret(subject: Case, purpose: SecretPurpose, mayBeInUse: boolean): Verdict {
  if (!subject.world.secrets[purpose] && !mayBeInUse) return { step: 'issue-secret', purpose };
  const remedy = mayBeInUse ? 'Restore it from a backup: the running cluster would not trust a new one.' : REPLACE;
  return givenSecret(subject, purpose, remedy) ?? expiredCa(subject, purpose);
}

/** No new machine could connect. Only aggregated APIs depend on the front proxy's CA, so that holds nothing up. */
function expiredCa({ world, now }: Case, purpose: SecretPurpose): Verdict {
  const { expiresAt = Infinity } = world.secrets[purpose] ?? {};
  if (now < expiresAt || purpose === 'proxy') return undefined;
  const name = secretName(world.key.name, purpose);
  return wait(
    'SecretInvalid',
    `The CA in the Secret ${name} expired at ${timestamp(expiresAt)}. Sign it again, with the same key and subject.`,
  );
}

/** One that is made from a root, and so can be made again. */
export function derivedSecret(subject: Case, purpose: SecretPurpose): Verdict {
  const secret = subject.world.secrets[purpose];
  const stale = secret?.fault !== undefined || secret?.hasOldCa || (secret?.renewAt ?? Infinity) <= subject.now;
  if (!secret || (secret.ours && (stale || secret.orphaned))) return { step: 'issue-secret', purpose };
  return givenSecret(subject, purpose, REPLACE);
}

/** One that only a person can supply. */
export function givenSecret({ world }: Case, purpose: SecretPurpose, remedy: string): Verdict {
  const secret = world.secrets[purpose];
  const name = secretName(world.key.name, purpose);
  if (!secret)
    return wait('SecretNotFound', `The Secret ${name} does not exist, or is an empty one to replace. ${remedy}`);
  if (secret.fault === undefined) return undefined;
  return wait('SecretInvalid', `The Secret ${name} can't be used: ${secret.fault}. ${remedy}`);
}
