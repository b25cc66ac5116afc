import { hasMissedRenewal } from '../../functions/model/member-certificates.ts';
import { MACHINES } from '../../lib/api/cluster-api.ts';
import { DEFAULT_LIFETIME_SECONDS } from '../../lib/api/etcd-cluster.ts';
import { LOOPBACK_HOSTS } from '../../lib/api/member-network.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { readRecord } from '../../lib/api/record.ts';
import { RENEWED_AFTER } from '../../lib/etcd/api.ts';
import { readMemberCertificate } from '../../lib/etcd/member-pki.ts';
import { bootKeyOf, modelCertificate, ownKeyOf, readModelCertificate } from '../model/member-pki.ts';
import { amend, find } from '../model/objects.ts';
import { changeServer, type State } from '../model/state.ts';
import type { Live } from './live.ts';
import { loadClientCertificate } from './load-client-certificate.ts';

const LONG_MS = 7 * 86_400_000;

/** Gives each API server, and each etcd machine that makes its own key, the model's certificates, with the dates of its real ones. */
export function loadCertificates(state: State, live: Live): void {
  for (const machine of live.machines) loadClientCertificate(state, live, machine);
  const { timers } = readRecord(live.record).record.etcd;
  for (const server of state.servers) {
    const { machine: name, address } = server;
    const machine = find(state, MACHINES, name);
    const { [ANNOTATION.bootCertificate]: given, [ANNOTATION.memberKey]: key } = machine?.metadata.annotations ?? {};
    const hosts = [address, ...LOOPBACK_HOSTS];
    if (given === undefined && server.role === 'etcd' && live.etcdCluster?.spec.adopt) {
      const notAfter = server.expiresAt ?? state.now + 1000 * DEFAULT_LIFETIME_SECONDS;
      const certificate = modelCertificate({ publicKey: ownKeyOf(name), hosts, notBefore: state.now, notAfter });
      changeServer(state, server, { certificate });
    }
    if (!machine || given === undefined) continue;
    const { notBefore = 0, notAfter = 0 } = readMemberCertificate(given) ?? readModelCertificate(given) ?? {};
    const bootCertificate = modelCertificate({
      publicKey: bootKeyOf(name),
      hosts: LOOPBACK_HOSTS,
      notBefore,
      notAfter,
      bootOf: name,
    });
    const publicKey = ownKeyOf(name);
    const annotations = {
      [ANNOTATION.bootCertificate]: bootCertificate,
      [ANNOTATION.memberKey]: key ? publicKey : null,
    };
    amend(state, machine, { metadata: { annotations } });
    const timer = timers[name];
    const timerStopped = timer !== undefined && hasMissedRenewal(timer, timer.expiresAt, state.now);
    // The model's clock would outrun a short lifetime, so a certificate that is renewed as it should be lasts for years.
    const { expiresAt = Infinity, renewAt = Infinity } = timer ?? {};
    const isDue = renewAt <= state.now && (timerStopped || expiresAt <= state.now || expiresAt > state.now + LONG_MS);
    const [end, lifetime] = isDue
      ? [expiresAt, (expiresAt - renewAt) / (1 - RENEWED_AFTER)]
      : [state.now + 1000 * DEFAULT_LIFETIME_SECONDS, 1000 * DEFAULT_LIFETIME_SECONDS];
    const certificate = modelCertificate({ publicKey, hosts, notBefore: end - lifetime, notAfter: end });
    const isInstalled = key !== undefined && server.member !== undefined;
    changeServer(state, server, { bootCertificate, ...(isInstalled && { certificate, expiresAt: end, timerStopped }) });
  }
}
