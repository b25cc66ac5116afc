import { keyNameOf } from '../../../functions/model/keys.ts';
import { ANNOTATION, type SecretPurpose } from '../../../lib/api/names.ts';
import { hasAnnotation, secretText, type Secret } from '../../../lib/kube/objects.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { find } from '../../model/objects.ts';
import type { Server, State } from '../../model/state.ts';
import { objectOf, present, secretFor } from '../cluster/queries.ts';
import type { Findings } from './checks.ts';
import type { Memory } from './memory.ts';

/** The part of invariant 8 that is about CAs and signing keys. */

/**
 * An etcd machine needs its CA's certificate. A control-plane machine needs four certificates and four keys, and kubeadm would make
 * new ones in the place of some that are missing.
 */
export function* checkBootstrapData({ metadata: { name }, stringData }: Secret): Findings {
  const data = present(stringData?.['value'], `the data of ${name}`);
  for (const part of name.includes('-etcd-') ? ['CERTIFICATE'] : ['PRIVATE KEY', 'CERTIFICATE']) {
    const count = data.match(new RegExp(`BEGIN [A-Z ]*${part}`, 'g'))?.length ?? 0;
    // A machine with stacked etcd has the key of etcd's CA, in the place of a client's certificate and key.
    const least = data.includes('/etcd/ca.key') && part === 'CERTIFICATE' ? 3 : 4;
    if (count < (name.includes('-etcd-') ? 1 : least)) yield ['one-ca', `${name} has only ${count} of ${part}`];
  }
}

/** The model's etcd has no TLS, so only this check notices a machine that boots with the wrong CA. */
export function* checkServerCa(state: State, { machine, role }: Server, { rotated }: Memory): Findings {
  const data = secretText(find(state, SECRETS, `${machine}-bootstrap`), 'value');
  const purpose = role === 'etcd' ? 'managed-etcd' : 'ca';
  // `checkTrust` takes over, because the Secret may then have moved on since the data was rendered.
  if (rotated?.includes(keyNameOf(purpose))) return;
  // A certificate's last lines are its signature.
  const line = secretText(secretFor(state, purpose), 'tls.crt')?.trim().split('\n').at(-3);
  if (data && line && !data.includes(line))
    yield ['one-ca', `${machine} boots with another CA than the one in the ${purpose} Secret`];
}

export function* checkKeysKept(before: State, after: State, memory: Memory): Findings {
  const trusted: SecretPurpose[] = [];
  if (memory.used !== undefined || after.servers.some((server) => server.member))
    trusted.push(objectOf(after, 'etcd') ? 'managed-etcd' : 'etcd');
  if (after.servers.some((server) => server.runsApi)) trusted.push('ca', 'sa', 'proxy');
  for (const purpose of trusted.filter((each) => !memory.rotated?.includes(keyNameOf(each)))) {
    const [old, secret] = [secretFor(before, purpose), secretFor(after, purpose)];
    if (!secret || secret.data === old?.data) continue;
    // A lost Secret may come back from a backup, and is empty for a moment before it does.
    const stored = after.bucket?.flatMap(({ resources }) => resources?.items ?? []) ?? [];
    const copies = old?.data ? [] : stored.filter(({ metadata }) => metadata.name === secret.metadata.name);
    if (!copies.some((copy) => !secret.data || hasSameKey(secret, copy)))
      yield ['one-ca', `${secret.metadata.name} got another key`];
  }
}

/** Restored data is served with the keys that it had, unless a person has said otherwise. */
export function* checkKeysOfBackup(
  state: State,
  { machine, role }: Server,
  { oldKeys = [], rotated = [] }: Memory,
): Findings {
  if (role === 'etcd' || hasAnnotation(objectOf(state, 'cluster'), ANNOTATION.ignoreBackupKeys)) return;
  for (const old of oldKeys) {
    if (rotated.some((key) => old.metadata.name.endsWith(`-${key}`))) continue;
    const secret = find(state, SECRETS, old.metadata.name);
    if (secret && !hasSameKey(secret, old))
      yield ['keys-of-backup', `${machine} boots on restored data with a new ${old.metadata.name}`];
  }
}

const hasSameKey = (a: Secret, b: Secret | undefined): boolean =>
  secretText(a, 'tls.key')?.trim() === secretText(b, 'tls.key')?.trim();
