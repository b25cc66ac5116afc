import { ANNOTATION } from '../../lib/api/names.ts';
import { patchOwner, type StepDefinition } from './step.ts';

export const copyRestore: StepDefinition<object> = {
  quiet: true,
  describe: () => 'Note how far the restore has come',
  async run(_, context) {
    const { restore } = context.world.record.etcd;
    const annotations = { [ANNOTATION.restore]: restore ? JSON.stringify(restore) : null };
    await patchOwner(context, { metadata: { annotations } });
  },
};
