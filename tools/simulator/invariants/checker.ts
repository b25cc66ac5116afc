import { MACHINES } from '../../../lib/api/cluster-api.ts';
import type { ControlPlane } from '../../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import type { KubeObject, Secret } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS, SECRETS, type Resource } from '../../../lib/kube/resources.ts';
import type { ApiWrite, Write } from '../../model/clients.ts';
import { hasStackedKubeadm } from '../../model/kubeadm-stacked-etcd.ts';
import { all } from '../../model/objects.ts';
import type { State } from '../../model/state.ts';
import { KEY } from '../cluster/manifests.ts';
import { KINDS, memberRole, objectOf, present, roleOf } from '../cluster/queries.ts';
import { checkCertificates, checkPublishedCertificates } from './certificates.ts';
import { checkRestoredTime } from './change-log.ts';
import type { Findings } from './checks.ts';
import { checkClientCertificates } from './client-certificate.ts';
import { checkLastBackup, checkMaintenance, checkRestoreCanFinish, checkServingEtcds } from './data.ts';
import { checkEndpoints } from './endpoints.ts';
import { checkStoredList } from './forwarders.ts';
import { checkBootstrapData, checkKeysKept } from './keys.ts';
import { checkKubeadmStandsStill } from './kubeadm.ts';
import { checkMachineCount, checkNewEtcd, checkServers } from './machines.ts';
import { checkMembership } from './membership.ts';
import type { Memory, Pauses } from './memory.ts';
import { checkOwnership } from './ownership.ts';
import { checkPausesKept, checkPausesObeyed } from './pauses.ts';
import { checkEtcdStatus, checkRepair } from './status.ts';
import { checkTrust } from './trust.ts';
import { checkTurn } from './turns.ts';

/** Runs the checks on the model's own state. Invariant 9 is checked at the end of a history, in `convergence.ts`. */

/** Checks a request as it is sent, so that a request counts even if etcd would refuse it. */
export function* checkWrite(state: State, memory: Memory, write: Write, pausesSeen: Pauses): Findings {
  yield* checkOwnership(state, KEY.name, write);
  // A write to the storage or the queue follows from a step, which has been checked.
  if (write.to === 'storage' || write.to === 'queue') return;
  if (write.to === 'etcd') {
    if (write.contact) yield* checkMaintenance(state, write, write.contact);
    yield* checkPausesObeyed(state, memory, write, pausesSeen);
    if (write.contact) yield* checkMembership(state, write, write.contact.etcd);
    if (write.contact) yield* checkCertificates(state, write, write.contact.etcd);
    return;
  }
  if (write.verb === 'delete' && write.kind === MACHINES.kind) {
    yield* checkRestoreCanFinish(state, memory, write.name);
    yield* checkRepair(state, write.name);
  }
  if (write.verb === 'status' && write.kind === KINDS[memberRole(state)].kind)
    yield* checkEtcdStatus(state, memory, write.body as EtcdCluster | ControlPlane);
  yield* checkPausesObeyed(state, memory, write, pausesSeen);
  if (write.verb === 'create') yield* checkCreation(state, write);
}

function* checkCreation(state: State, { kind, name, body }: ApiWrite): Findings {
  const role = kind === MACHINES.kind ? [present(roleOf((body as KubeObject).metadata), `the role of ${name}`)] : [];
  const missing = (['cluster', ...role] as const).find((owner) => !objectOf(state, owner));
  if (missing) yield ['needs-cluster', `${kind} ${name} was created without its ${missing} object`];
  for (const each of role) yield* checkTurn(state, each);
  if (kind === SECRETS.kind && name.endsWith('-bootstrap')) yield* checkBootstrapData(body as Secret);
}

/** Checks the effect of a request, or of one of the model's own transitions. */
export function* checkChangeOfState(before: State, after: State, memory: Memory): Findings {
  const changed = (kind: Resource<KubeObject>): boolean => all(before, kind) !== all(after, kind);
  if (before.servers !== after.servers) yield* checkServers(before, after, memory);
  if (before.servers !== after.servers && after.etcds.length > 1) yield* checkServingEtcds(before, after);
  if (before.bucket !== after.bucket) yield* checkLastBackup(before, after);
  if (before.etcds.length < after.etcds.length) yield* checkNewEtcd(before, after, memory);
  if (before.etcds.length < after.etcds.length) yield* checkRestoredTime(after);
  if (changed(CONFIG_MAPS) || changed(ETCD_CLUSTERS)) yield* checkEndpoints(before, after, memory);
  if (changed(CONFIG_MAPS)) yield* checkPublishedCertificates(after);
  if (changed(CONFIG_MAPS)) yield* checkClientCertificates(after);
  if (changed(SECRETS)) yield* checkStoredList(before, after);
  if (changed(SECRETS)) yield* checkKeysKept(before, after, memory);
  if (before.servers !== after.servers || changed(SECRETS)) yield* checkTrust(after, memory);
  if (hasStackedKubeadm(after)) yield* checkKubeadmStandsStill(before, after, memory);
  yield* checkPausesKept(after, memory);
  if (all(before, MACHINES).length < all(after, MACHINES).length) yield* checkMachineCount(before, after, memory);
}
