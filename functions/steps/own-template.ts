import { withOwner } from '../../lib/kube/objects.ts';
import { resource } from '../../lib/kube/resources.ts';
import type { StepDefinition } from './step.ts';

export const ownTemplate: StepDefinition<{ template: string }> = {
  describe: ({ template }) => `Make the Cluster an owner of the template ${template}`,
  async run(_, { clients, world, scope }) {
    const template = world.blueprints[scope]?.template;
    if (!template || !world.cluster) return;
    const { apiVersion, kind, metadata } = template;
    const patch = { resourceVersion: metadata.resourceVersion, ownerReferences: withOwner(template, world.cluster) };
    await clients.kube.patch(resource(apiVersion, kind), metadata, { metadata: patch });
  },
};
