import { isDeepStrictEqual } from 'node:util';
import { isStep, wait, type Step, type Verdict, type Wait } from '../decision.ts';
import type { Case, Roster } from './roster.ts';

type Creation = Extract<Step, { step: 'create-etcd-machine' | 'create-control-plane-machine' }>;

// Longer than the deadline of any one request, so that by then a dead worker's last request has landed or never will.
const IN_FLIGHT_MS = 8000;
const CREATION_MS = 60_000;

/**
 * A step that was claimed and not released comes before any other: it is finished, outwaited or undone. A machine is
 * finished only if `mayFinish`. That has to cover its Secrets, since kubeadm would make its own key in the place of a
 * missing one. A stacked etcd's CA is not among those: Quorate can work without it.
 */
export function afterPending(roster: Roster, next: () => Verdict, mayFinish?: () => boolean): Verdict {
  const { pending } = roster.world.record[roster.scope];
  if (!pending) return next();
  const step = pending.step as Step;
  if (isCreation(step) || step.step === 'abandon-machine') {
    const { machine } = step;
    if (roster.hosts.some(({ name }) => name === machine)) return { step: 'finish-machine', machine };
    if (!isCreation(step)) return step;
    const age = roster.now - (pending.firstAt ?? pending.at);
    return settleCreation(roster, step, age < CREATION_MS && (mayFinish?.() ?? true));
  }
  const verdict = next();
  const again = isStep(verdict) && isDeepStrictEqual(JSON.parse(JSON.stringify(verdict)), step);
  return again ? verdict : (inFlight(roster) ?? { step: 'release-claim', claimed: step.step });
}

export function inFlight({ world, scope, now }: Case): Wait | undefined {
  const { pending } = world.record[scope];
  if (!pending || now >= pending.at + IN_FLIGHT_MS) return undefined;
  return wait('StepInFlight', `The step ${pending.step.step} may still be running.`, pending.at + IN_FLIGHT_MS - now);
}

function isCreation(step: Step): step is Creation {
  return step.step === 'create-etcd-machine' || step.step === 'create-control-plane-machine';
}

function settleCreation(roster: Roster, creation: Creation, mayRetry: boolean): Verdict {
  const { world, scope, hosts, revision } = roster;
  const possible = creation.revision === revision && world.blueprints[scope]?.template !== undefined;
  // A frozen worker's Machine may have taken its room.
  const overtaken = hosts.some(({ name }) => !(name in world.record[scope].timers));
  if (possible && mayRetry && !overtaken) return creation;
  const { machine, template } = creation;
  return inFlight(roster) ?? { step: 'abandon-machine', machine, template };
}
