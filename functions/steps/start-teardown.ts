import { resourceOf, type StepDefinition } from './step.ts';

export const startTeardown: StepDefinition<object> = {
  describe: () => 'Start the teardown: the Cluster is being deleted, and its workers are gone',
  run: (_, { clients, owner }) => clients.kube.delete(resourceOf(owner), owner.metadata),
};
