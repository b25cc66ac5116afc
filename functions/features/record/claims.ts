import { isDeepStrictEqual } from 'node:util';
import type { ControlPlanePool, KubeadmPool } from '../../model/api-server-pool.ts';
import { isStep, type Decision } from '../../model/decision.ts';
import type { EtcdPool } from '../../model/etcd-pool.ts';
import { stepInFlight } from '../../model/pool.ts';
import type { Step } from '../../model/step.ts';
import { keysUsedBy, trustAnnotation } from '../../model/trust.ts';
import { awaitEtcdClientSecrets } from '../machines/rules.ts';
import { ensureControlPlaneSecrets, ensureEtcdSecrets, hasWrongEtcdCa } from '../secrets/rules.ts';

type Creation = Step<'create-etcd-machine' | 'create-control-plane-machine'>;
type AnyPool = EtcdPool | ControlPlanePool | KubeadmPool;

const MAX_CREATION_MS = 60_000;

/**
 * A claim that is still in the record means that a worker is running that step, or died in it. Nothing else happens until
 * the step has been finished, or given up after the worker's last request has had time to land.
 */
export function settleClaim(pool: AnyPool, below: () => Decision): Decision {
  const { pending } = pool.world.record[pool.scope];
  if (!pending) return below();
  const step = pending.step as Step;
  if (isCreation(step) || step.step === 'abandon-machine') {
    const { machine, template } = step;
    if (pool.machines.some(({ name }) => name === machine)) return { step: 'finish-machine', machine };
    if (!isCreation(step)) return step;
    const isRecent = pool.now - (pending.firstAt ?? pending.at) < MAX_CREATION_MS;
    if (isRecent && 'revision' in pool && canStillCreate(pool, step)) return step;
    return stepInFlight(pool) ?? { step: 'abandon-machine', machine, template };
  }
  const next = below();
  const isSameStep = isStep(next) && isDeepStrictEqual(JSON.parse(JSON.stringify(next)), step);
  return isSameStep ? next : (stepInFlight(pool) ?? { step: 'release-claim', claimed: step.step });
}

function isCreation(step: Step): step is Creation {
  return step.step === 'create-etcd-machine' || step.step === 'create-control-plane-machine';
}

function canStillCreate(pool: EtcdPool | ControlPlanePool, creation: Creation): boolean {
  const { world, scope, machines, revision } = pool;
  if (creation.revision !== revision || !world.templates[scope]?.infrastructure) return false;
  // Its bootstrap data may exist already, with the keys that the Secrets had then.
  if (creation.trust !== undefined && creation.trust !== trustAnnotation(world, keysUsedBy(world, scope))) return false;
  // A stalled worker's Machine may have appeared since the claim, and taken the room for this one.
  if (machines.some(({ name }) => !(name in world.record[scope].timers))) return false;
  // The Secrets have to be there still, because kubeadm would create a key of its own in the place of a missing one.
  if (pool.kind !== 'dedicated') return !ensureControlPlaneSecrets(pool) && !awaitEtcdClientSecrets(pool);
  const hasRoom = pool.hasRoom || pool.oldEtcdMachines.length === 0;
  return hasRoom && !ensureEtcdSecrets(pool) && !hasWrongEtcdCa(pool);
}
