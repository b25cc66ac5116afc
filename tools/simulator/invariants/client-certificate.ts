import type { State } from '../../model/state.ts';
import { recordIn } from '../cluster/record.ts';
import type { Findings } from './checks.ts';

/** Invariant 12: Quorate never takes an API server to have a later client certificate than it has. */
export function* checkClientCertificates(state: State): Findings {
  const timers = recordIn(state)?.controlPlane.timers ?? {};
  for (const { machine, client } of state.servers) {
    if (client && (timers[machine]?.etcdClientExpiresAt ?? 0) > client.expiresAt)
      yield ['no-false-renewal', `${machine} is recorded with a later client certificate than it has`];
  }
}
