import { secretName, type SecretPurpose } from '../../../lib/api/names.ts';
import { wait, type Verdict } from '../decision.ts';
import type { Case } from './roster.ts';

/** A CA or a signing key. Once something may depend on it, a new one would lock everybody out. */
export function rootSecret(subject: Case, purpose: SecretPurpose, mayBeInUse: boolean): Verdict {
  if (!subject.world.secrets[purpose] && !mayBeInUse) return { step: 'issue-secret', purpose };
  return givenSecret(subject, purpose, 'Restore it from a backup: the running cluster would not trust a new one.');
}

/** One that is made from a root, and so can be made again. */
export function derivedSecret(subject: Case, purpose: SecretPurpose): Verdict {
  const secret = subject.world.secrets[purpose];
  const stale = secret?.fault !== undefined || (secret?.renewAt ?? Infinity) <= subject.now;
  if (!secret || (secret.ours && (stale || secret.orphaned))) return { step: 'issue-secret', purpose };
  return givenSecret(subject, purpose, 'Correct it, or delete it and Quorate makes one.');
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
