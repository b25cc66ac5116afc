import { ANNOTATION, HOLD } from '../../lib/api/names.ts';
import { patchOwner, type StepDefinition } from './step.ts';

/** The steps of the handshake, each of which sets or removes one annotation. */
function annotate(name: string, value: string | null, description: string): StepDefinition<object> {
  return {
    describe: () => description,
    async run(_, context) {
      await patchOwner(context, { metadata: { annotations: { [name]: value } } });
    },
  };
}

export const announceUpgrading = annotate(ANNOTATION.upgrading, 'true', 'Announce that new endpoints are on their way');
export const clearUpgrading = annotate(ANNOTATION.upgrading, null, 'Let the control plane take the endpoints');
export const announceUpgradeComplete = annotate(
  ANNOTATION.upgradeComplete,
  'true',
  'Announce that no API server uses the retiring members',
);
export const clearUpgradeComplete = annotate(ANNOTATION.upgradeComplete, null, 'End the handover');
export const holdControlPlane = annotate(ANNOTATION.paused, HOLD, 'Hold the rollout until etcd has new endpoints');
export const liftHold = annotate(ANNOTATION.paused, null, 'Lift the hold');
