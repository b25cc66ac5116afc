import { MACHINES } from '../../lib/api/cluster-api.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { holdsMembers } from '../build/machine-metadata.ts';
import { patchMachine, type StepDefinition } from './step.ts';

interface Args {
  machine: string;
  uid: string;
  because: string;
  /** It counts towards the limits of `spec.remediation`. */
  repair?: { retries: number };
  /** No API server is left to drain it through. */
  skipDrain?: true;
}

export const deleteMachine: StepDefinition<Args> = {
  claimed: true,
  describe: ({ machine, because }) => `Delete ${machine}: ${because}`,
  async run({ machine, uid, repair, skipDrain }, context) {
    const { clients, world, scope, owner, record } = context;
    const unhooked = holdsMembers(owner) && !world.machines[scope].find(({ name }) => name === machine)?.hooked;
    const annotations = {
      ...(unhooked ? { [ANNOTATION.memberHook]: '' } : {}),
      ...(skipDrain ? { [ANNOTATION.skipDrain]: '', [ANNOTATION.skipVolumeDetach]: '' } : {}),
    };
    if (unhooked || skipDrain) await patchMachine(context, machine, { metadata: { annotations } });
    await clients.kube.delete(MACHINES, { ...world.key, name: machine, uid });
    if (!repair) return;
    await record.update((stored) => {
      stored[scope].lastRepair = { at: clients.now(), nextMachine: stored.nextMachine, retries: repair.retries };
    });
  },
};
