import { ANNOTATION } from '../../lib/api/names.ts';
import { workingSpecText } from '../build/working-spec.ts';
import { patchOwner, type StepDefinition } from './step.ts';

export const noteWorkingSpec: StepDefinition<object> = {
  quiet: true,
  describe: () => 'Keep a copy of the machine settings, since a machine has come up with them',
  async run(_, context) {
    const annotations = { [ANNOTATION.workingSpec]: workingSpecText(context.owner) ?? null };
    await patchOwner(context, { metadata: { annotations } });
  },
};
