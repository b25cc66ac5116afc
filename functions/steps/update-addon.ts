import { ADDONS, readAddon } from '../observe/addons.ts';
import type { Addon } from '../observe/world.ts';
import { workloadOf, type StepDefinition } from './step.ts';

export const updateAddon: StepDefinition<{ addon: Addon; image: string }> = {
  describe: ({ addon, image }) => `Give ${addon} the image ${image}`,
  async run({ addon, image }, context) {
    const workload = workloadOf(context);
    const object = structuredClone(await readAddon(workload, addon));
    const container = object?.spec.template.spec.containers.find(({ name }) => name === addon);
    if (!object || !container) return;
    container.image = image;
    await workload.replace(ADDONS[addon], object);
  },
};
