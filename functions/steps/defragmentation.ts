import type { MemberId } from '../../lib/etcd/api.ts';
import type { StepDefinition } from './step.ts';

interface Args {
  member: MemberId;
  machine?: string;
  revision: number;
  /** Under NOSPACE, the API servers can't compact. */
  compactTo?: number;
}

/** The write of the record is the claim. It lasts until the task ends it. */
export const startDefragmentation: StepDefinition<Args> = {
  describe: ({ member, machine, compactTo }) =>
    `${compactTo === undefined ? 'Defragment' : 'Compact and defragment'} ${machine ?? `member ${member}`}`,
  async run({ member, revision, compactTo }, { clients, world, scope, record }) {
    const now = clients.now();
    await record.update((stored) => {
      const { space } = stored[scope];
      const known = Object.entries(space?.last ?? {}).filter(([id]) =>
        world.membership.members.some((m) => m.id === id),
      );
      const last = { ...Object.fromEntries(known), [member]: { at: now, revision } };
      stored[scope].space = { ...space, last, busy: { member, since: now, compactTo } };
    });
    await clients.startTask(world.key, { task: 'defragment' });
  },
};

export const endDefragmentation: StepDefinition<object> = {
  describe: () => 'Stop waiting for the defragmentation, whose task has not reported back',
  run: (_, { record, scope }) =>
    record.update((stored) => {
      const { space } = stored[scope];
      // Under NOSPACE there is no time to rest before the next try.
      if (space?.busy?.compactTo !== undefined) delete space.last[space.busy.member];
      delete space?.busy;
    }),
};
