import { MACHINES } from '../../lib/api/cluster-api.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { patchMachine, type StepDefinition } from './step.ts';

/** Not claimed: the deletion or the restore that asks for it can't be undone, and the record may have gone with its namespace. */
export const destroyMachines: StepDefinition<{ machines: string[] }> = {
  describe: ({ machines }) => `Destroy ${machines.join(', ')}`,
  async run({ machines }, context) {
    const { clients, world, scope } = context;
    const annotations = {
      [ANNOTATION.memberHook]: null,
      // The API servers all go at once, so none would be there to finish a drain.
      [ANNOTATION.skipDrain]: '',
      [ANNOTATION.skipVolumeDetach]: '',
    };
    const doomed = world.machines[scope].filter(({ name }) => machines.includes(name));
    await Promise.all(
      doomed.map(async ({ name, uid }) => {
        await patchMachine(context, name, { metadata: { annotations } });
        await clients.kube.delete(MACHINES, { ...world.key, name, uid });
      }),
    );
  },
};
