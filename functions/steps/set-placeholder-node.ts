import { MACHINES } from '../../lib/api/cluster-api.ts';
import type { MachineFacts } from '../observe/world.ts';
import type { StepDefinition } from './step.ts';

/** Cluster API drains and deletes the Node of this name along with the Machine, so no real one may have it. */
export const placeholderNode = ({ uid }: MachineFacts): string => `${uid}.quorate.invalid`;

export const setPlaceholderNode: StepDefinition<{ machine: string; present: boolean }> = {
  describe: ({ machine, present }) =>
    present ? `Give ${machine} a placeholder Node name, for a move` : `Take the placeholder Node name from ${machine}`,
  async run({ machine, present }, { clients, world }) {
    const facts = world.machines.etcd.find(({ name }) => name === machine);
    if (!facts) return;
    const status = { nodeRef: present ? { name: placeholderNode(facts) } : null };
    const patch = { metadata: { uid: facts.uid }, status };
    await clients.kube.patch(MACHINES, { ...world.key, name: machine }, patch, 'status');
  },
};
