import { ANNOTATION, secretName, type SecretPurpose } from '../../../lib/api/names.ts';
import { RENEWED_AFTER } from '../../../lib/etcd/api.ts';
import { timestamp } from '../../../lib/kube/objects.ts';
import { oldCaExpiry, renewalTime } from '../../model/certificates.ts';
import { clientLifeStart, MAX_PICK_UP_MS } from '../../model/client-certificate.ts';
import type { ConditionState } from '../../model/conditions.ts';
import { namesOf } from '../../model/decision.ts';
import { pauseOf, type ManagedPool, type Pool } from '../../model/pool.ts';
import { waitForTurnOf } from '../../model/rollout-blocker.ts';
import { ETCD_SECRETS } from '../../model/world.ts';
import { dueForRenewal } from '../rollout/effective-spec.ts';
import { clientsReportedBy, describeOverdueClient } from './client.ts';

const MAX_NOTICE_MS = 30 * 86_400_000;

export interface Certificate {
  name: string;
  expiresAt: number;
  /** By then it should have been renewed long ago. */
  warnAt: number;
}

/** The one that expires first is first. */
export function certificatesOf(pool: Pool): Certificate[] {
  const { world, scope, machines } = pool;
  const entry = (name: string, expiresAt: number | undefined, lifetime: number): Certificate[] =>
    expiresAt === undefined
      ? []
      : [{ name, expiresAt, warnAt: expiresAt - Math.min(MAX_NOTICE_MS, Math.max(0, lifetime / 10)) }];
  const purposes: readonly SecretPurpose[] =
    scope === 'etcd' ? ETCD_SECRETS : ['ca', 'proxy', 'kubeconfig', ...(world.etcdCluster ? [] : ETCD_SECRETS)];
  const ofSecrets = purposes.flatMap((purpose) => {
    const { expiresAt = NaN, renewAt = -Infinity } = world.secrets[purpose] ?? {};
    return entry(`Secret ${secretName(world.key.name, purpose)}`, expiresAt || undefined, 2 * (expiresAt - renewAt));
  });
  // `spec.rollout.before` may put a renewal late. Then it gets half of the remaining time before it counts as stuck.
  const ofMachine = (name: string, machine: { createdAt: number }, expiresAt: number | undefined): Certificate[] =>
    entry(name, expiresAt, (expiresAt ?? 0) - machine.createdAt).map((each) => ({
      ...each,
      warnAt: Math.max(each.warnAt, (renewalTime(pool, machine, each.expiresAt) + each.expiresAt) / 2),
    }));
  const ofMachines = machines.flatMap((machine) => [
    ...(machine.renewAt === undefined
      ? ofMachine(`Machine ${machine.name}`, machine, machine.expiresAt)
      : entry(
          `Machine ${machine.name}`,
          machine.expiresAt,
          ((machine.expiresAt ?? 0) - machine.renewAt) / (1 - RENEWED_AFTER),
        )),
    ...entry(`The CA's certificate on Machine ${machine.name}`, oldCaExpiry(world, scope, machine.name), Infinity),
  ]);
  const ofClients = clientsReportedBy(pool).flatMap((machine) =>
    ofMachine(
      `Machine ${machine.name}, as etcd's client`,
      { createdAt: clientLifeStart(world, machine) },
      machine.etcdClientExpiresAt,
    ),
  );
  return [...ofMachines, ...ofClients, ...ofSecrets].sort((a, b) => a.expiresAt - b.expiresAt);
}

export function certificatesValid(pool: ManagedPool, certificates: Certificate[]): ConditionState {
  const type = 'CertificatesValid';
  const late = certificates.find(({ warnAt }) => warnAt <= pool.now);
  const held = late ? undefined : describeHeldRenewal(pool);
  if (held !== undefined) return { type, holds: false, reason: 'RenewalPaused', message: held };
  const overdue = late ? undefined : (describeOverdueRenewal(pool) ?? describeOverdueClient(pool));
  if (overdue !== undefined) return { type, holds: false, reason: 'RenewalOverdue', message: overdue };
  if (!late) return { type, holds: true, reason: 'Valid' };
  const [reason, verb] = late.expiresAt <= pool.now ? ['Expired', 'expired'] : ['ExpiringSoon', 'expires'];
  return { type, holds: false, reason, message: `${late.name} ${verb} at ${timestamp(late.expiresAt)}.` };
}

/** A machine looks for its renewal every few minutes, and more often if its certificate is short-lived. */
function describeOverdueRenewal({ machines, now }: Pool): string | undefined {
  for (const { name, member, deleting, renewingSince: since = Infinity, expiresAt = Infinity } of machines) {
    if (deleting || since > now || now < since + Math.min(MAX_PICK_UP_MS, (expiresAt - since) / 4)) continue;
    const cause = member?.healthy
      ? `${name} has not picked up a renewal of its certificate. For its log, run \`journalctl -u etcd-certificate\` on the machine.`
      : `The certificate of ${name} is due for renewal, but its member does not answer.`;
    return `${cause} Unless that changes, the machine is replaced from ${timestamp((since + expiresAt) / 2)}.`;
  }
  return undefined;
}

/** A renewal that is due but held up is reported at once, which is months before the certificate expires. */
function describeHeldRenewal(pool: ManagedPool): string | undefined {
  const { world, scope, now } = pool;
  const pause = pauseOf(pool);
  const inPlace = pool.machines.filter(({ renewAt = Infinity, paused }) => renewAt <= now && (pause || paused));
  if (inPlace.length > 0)
    return `The certificates of ${namesOf(inPlace)} are due for renewal, and a pause stops that. ${pause?.message ?? `Remove the annotation ${ANNOTATION.paused} from the Machine.`}`;
  const machines = dueForRenewal(pool).filter(({ deleting }) => !deleting);
  const purpose = scope === 'etcd' ? 'apiserver-etcd-client' : 'kubeconfig';
  const { ours, renewAt = Infinity } = world.secrets[purpose] ?? {};
  if (machines.length === 0) {
    const name = secretName(world.key.name, purpose);
    return pause && ours && renewAt <= now
      ? `The Secret ${name} is due for renewal, which a pause stops. ${pause.message}`
      : undefined;
  }
  const cause = pause ? `a pause stops that. ${pause.message}` : describeOtherHold(pool);
  return cause && `The certificates of ${namesOf(machines)} are due for renewal, and ${cause}`;
}

function describeOtherHold(pool: ManagedPool): string | undefined {
  const { world, scope, rolloutBlocker } = pool;
  const { controlPlane } = world;
  if (dueForRenewal(pool).some(({ paused }) => paused)) return 'a paused Machine is not replaced.';
  if (scope === 'etcd' && controlPlane && pauseOf({ ...pool, scope: 'controlPlane', owner: controlPlane }))
    return `that needs new API servers, but the ${controlPlane.kind} is paused.`;
  const mixed =
    "the rollout is stopped while the machines have different specs. It goes on by itself in the last tenth of the certificates' life.";
  // A renewal that waits for the cluster's turn goes on by itself, in good time.
  return rolloutBlocker && !waitForTurnOf(pool, pool.machines) ? mixed : undefined;
}
