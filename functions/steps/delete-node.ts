import { NODES } from '../../lib/kube/resources.ts';
import { workloadOf, type StepDefinition } from './step.ts';

export const deleteNode: StepDefinition<{ node: string }> = {
  describe: ({ node }) => `Delete the Node ${node}, which came back with the backup and has no machine`,
  run: ({ node }, context) => workloadOf(context).delete(NODES, { name: node }),
};
