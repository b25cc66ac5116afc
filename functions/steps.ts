import { memoizeBy } from '../lib/cache/memoize.ts';
import type { StepDefinition, StepDefinitions } from './effects/step.ts';
import { adoptionSteps } from './features/adoption/steps.ts';
import { backupSteps } from './features/backup/steps.ts';
import { bootstrapSteps } from './features/bootstrap/steps.ts';
import { certificateSteps } from './features/certificates/steps.ts';
import { defragmentationSteps } from './features/defragmentation/steps.ts';
import { deletionSteps } from './features/deletion/steps.ts';
import { forwarderSteps } from './features/forwarders/steps.ts';
import { handshakeSteps } from './features/handshake/steps.ts';
import { machineSteps } from './features/machines/steps.ts';
import { maintenanceSteps } from './features/maintenance/steps.ts';
import { membershipSteps } from './features/membership/steps.ts';
import { moveSteps } from './features/move/steps.ts';
import { recordSteps } from './features/record/steps.ts';
import { restoreSteps } from './features/restore/steps.ts';
import { rotationSteps } from './features/rotation/steps.ts';
import { secretSteps } from './features/secrets/steps.ts';
import { standInSteps } from './features/stand-in/steps.ts';
import { turnSteps } from './features/turns/steps.ts';
import { undoSteps } from './features/undo/steps.ts';
import { workloadSteps } from './features/workload/steps.ts';
import type { Step } from './model/step.ts';

/** How each step in `model/step.ts` is run. The type check fails if one is missing. */
export const STEPS: Required<StepDefinitions> = {
  ...adoptionSteps,
  ...backupSteps,
  ...bootstrapSteps,
  ...certificateSteps,
  ...defragmentationSteps,
  ...deletionSteps,
  ...forwarderSteps,
  ...handshakeSteps,
  ...machineSteps,
  ...maintenanceSteps,
  ...membershipSteps,
  ...moveSteps,
  ...recordSteps,
  ...restoreSteps,
  ...rotationSteps,
  ...secretSteps,
  ...standInSteps,
  ...turnSteps,
  ...undoSteps,
  ...workloadSteps,
};

export const definitionOf = ({ step }: Step): StepDefinition<Step> => STEPS[step] as StepDefinition<unknown>;
export const describeStep = (step: Step): string => definitionOf(step).describe(step);

/** `add-learner` becomes `AddLearner` as the reason of an Event or a condition. */
export const reasonOf = memoizeBy(
  ({ step }: Step) => step,
  ({ step }) => step.replace(/(?:^|-)(\w)/g, (_, letter: string) => letter.toUpperCase()),
);
