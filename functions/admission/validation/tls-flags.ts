import type { EtcdClusterSpec } from '../../../lib/api/etcd-cluster.ts';
import type { Arg } from '../../../lib/api/fields.ts';
import { isOlder, releaseIn } from '../../../lib/api/versions.ts';
import type { ValidationError } from '../review/validation-error.ts';

/** These refuse TLS flags that etcd accepts, but with which no member could join or Quorate could not connect. */

const PEER_NAME = 'etcd-peer';
// Members have ECDSA keys. HTTP/2, and so gRPC, allows only suites of these kinds.
const USABLE_SUITE = /^TLS_ECDHE_ECDSA_WITH_(AES_\d+_GCM|CHACHA20)/;

/** If a flag is given twice, etcd uses the later value. An empty value counts as not set. */
const valueOf = (args: Arg[] = [], flag: string): string | undefined =>
  args.findLast(({ name }) => name === flag)?.value || undefined;

/** This rule applies to stacked members too. */
export function clientTlsErrors(field: string, args: Arg[] | undefined): ValidationError[] {
  const flag = 'client-cert-allowed-hostname';
  const advice =
    'would lock out Quorate and the API servers, whose client certificates are not for that name. Remove it.';
  return valueOf(args, flag) === undefined ? [] : [{ field, value: flag, advice }];
}

export function memberTlsErrors({ extraArgs, extraSANs = [], version }: EtcdClusterSpec): ValidationError[] {
  const field = 'spec.extraArgs';
  const needs = (flag: string, isUsable: (item: string) => boolean, advice: string): ValidationError[] =>
    (valueOf(extraArgs, flag)?.split(',').some(isUsable) ?? true) ? [] : [{ field, value: flag, advice }];
  const release = releaseIn(version) ?? '';
  // TLS 1.3 has suites of its own, whatever the flag says.
  const hasTls13 =
    !isOlder(release, release.startsWith('3.4.') ? '3.4.25' : '3.5.8') &&
    valueOf(extraArgs, 'tls-max-version') !== 'TLS1.2';
  return [
    ...clientTlsErrors(field, extraArgs),
    ...needs(
      'peer-cert-allowed-cn',
      (name) => name === PEER_NAME,
      `would keep every member out: their peer certificates have the common name ${PEER_NAME}. Allow that, or remove the flag.`,
    ),
    ...needs(
      'peer-cert-allowed-hostname',
      (name) => ['localhost', ...extraSANs].some((san) => [name, name.replace(/^[^.]+/, '*')].includes(san)),
      "would keep every member out: their peer certificates don't have that name. Add it to spec.extraSANs.",
    ),
    ...needs(
      'cipher-suites',
      (suite) => hasTls13 || USABLE_SUITE.test(suite),
      "has no suite for the members' ECDSA keys, and this etcd speaks only TLS 1.2. Add TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256.",
    ),
  ];
}
