import { dialVoter, type StepDefinitions } from '../../effects/step.ts';

export const defragmentationSteps = {
  // `space.busy` in the record serves as the claim. It lasts until the task removes it.
  'start-defragmentation': {
    describe: ({ member, machine, compactTo }) =>
      `${compactTo === undefined ? 'Defragment' : 'Compact and defragment'} ${machine ?? `member ${member}`}`,
    async run({ member, revision, compactTo }, { clients, world, scope, record }) {
      const now = clients.now();
      await record.update((stored) => {
        const { space } = stored[scope];
        const known = Object.entries(space?.last ?? {}).filter(([id]) => world.etcd.members.some((m) => m.id === id));
        const last = { ...Object.fromEntries(known), [member]: { at: now, revision } };
        stored[scope].space = { ...space, last, busy: { member, since: now, compactTo } };
      });
      await clients.startTask(world.key, { task: 'defragment' });
    },
  },

  'end-defragmentation': {
    describe: () => 'Stop waiting for the defragmentation, whose worker has not reported back',
    run: (_, { record, scope }) =>
      record.update((stored) => {
        const { space } = stored[scope];
        // It compacts only under NOSPACE, and then the next attempt can't wait.
        if (space?.busy?.compactTo !== undefined) delete space.last[space.busy.member];
        delete space?.busy;
      }),
  },

  disarm: {
    describe: ({ alarms, because }) => `Disarm ${alarms[0]?.type}: ${because}`,
    async run({ alarms }, context) {
      const { record, scope, clients } = context;
      for (const alarm of alarms) await dialVoter(context).disarm(alarm);
      await record.update((stored) => {
        stored[scope].space = { last: {}, ...stored[scope].space, disarmedAt: clients.now() };
      });
    },
  },
} satisfies StepDefinitions;
