import { LABEL } from '../../lib/api/names.ts';
import { patchMachine, type StepDefinition } from './step.ts';

export const markRetiring: StepDefinition<{ machines: string[]; retiring: boolean }> = {
  describe: ({ machines, retiring }) => `Mark ${machines.join(', ')} as ${retiring ? 'retiring' : 'staying after all'}`,
  async run({ machines, retiring }, context) {
    const labels = { [LABEL.retiring]: retiring ? 'true' : null };
    await Promise.all(machines.map((name) => patchMachine(context, name, { metadata: { labels } })));
  },
};
