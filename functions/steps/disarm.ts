import type { Alarm } from '../../lib/etcd/api.ts';
import { dialVoter, type StepDefinition } from './step.ts';

export const disarm: StepDefinition<{ alarms: Alarm[]; because: string }> = {
  describe: ({ alarms, because }) => `Disarm ${alarms[0]?.type}: ${because}`,
  async run({ alarms }, context) {
    const { record, scope, clients } = context;
    for (const alarm of alarms) await dialVoter(context).disarm(alarm);
    await record.update((stored) => {
      stored[scope].space = { last: {}, ...stored[scope].space, disarmedAt: clients.now() };
    });
  },
};
