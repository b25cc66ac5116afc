import { find } from '../../model/objects.ts';
import type { State } from '../../model/state.ts';
import { secretText } from '../../../lib/kube/objects.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import type { Finding, Memory } from './checks.ts';
import * as truth from '../cluster/queries.ts';

/** The half of invariant 8 that is about CAs and signing keys. */

/**
 * etcd needs its CA. kubeadm needs two CAs, etcd's CA certificate, an etcd client and the service accounts' key, and
 * makes its own in the place of some.
 */
export function* judgeBootstrapData({ name, body }): Generator<Finding> {
  for (const part of ['PRIVATE KEY', 'CERTIFICATE']) {
    const count = body.stringData.value.match(new RegExp(`BEGIN [A-Z ]*${part}`, 'g'))?.length ?? 0;
    if (count < (name.includes('-etcd-') ? 1 : 4)) yield ['one-authority', `${name} has only ${count} of ${part}`];
  }
}

/** The model's etcd has no TLS, so this is all that tells a member with another CA from a sound one. */
export function* judgeNewServer(state: State, { machine, role }): Generator<Finding> {
  const data = secretText(find(state, SECRETS, `${machine}-bootstrap`), 'value');
  const name = role === 'etcd' ? 'demo-managed-etcd' : 'demo-ca';
  // Its last lines are the signature.
  const line = secretText(find(state, SECRETS, name), 'tls.crt')
    ?.trim()
    .split('\n')
    .at(-3);
  if (data && line && !data.includes(line)) yield ['one-authority', `${machine} boots with another CA than ${name}`];
}

export function* judgeAuthority(before: State, after: State, memory: Memory): Generator<Finding> {
  const mayExist = memory.used !== undefined || after.servers.some((server) => server.member);
  const trusted = [
    ...(mayExist ? [truth.objectOf(after, 'etcd') ? 'managed-etcd' : 'etcd'] : []),
    ...(after.servers.some((server) => server.runsApi) ? ['ca', 'sa', 'proxy'] : []),
  ];
  for (const name of trusted.map((purpose) => `demo-${purpose}`)) {
    const [old, secret] = [before, after].map((state) => find(state, SECRETS, name));
    if (secret && secret.data !== old?.data) yield ['one-authority', `${name} got another key`];
  }
}
