import type { Restore } from '../../lib/api/record.ts';
import type { StepDefinition } from './step.ts';

/** Each is one write of the record, which is both the claim and the step. */

export const beginRestore: StepDefinition<{
  name: string;
  stopsFirst: boolean;
  endpoints: string[];
  avoids?: Restore['avoids'];
}> = {
  describe: ({ name, stopsFirst }) => `Begin the restore ${name}${stopsFirst ? ', by stopping the API servers' : ''}`,
  run: ({ name, stopsFirst, endpoints, avoids }, { record }) =>
    record.update(({ etcd, nextMachine }) => {
      const replaces = { clusterId: etcd.clusterId ?? '', endpoints, founder: etcd.founder };
      etcd.restore = {
        name,
        number: nextMachine,
        phase: 'preparing',
        stopsFirst,
        avoids,
        replaces,
        interrupted: etcd.restore,
      };
    }),
};

const ADVANCES = {
  building: 'Build a new etcd from the backup',
  switching: 'Switch to the new etcd: it is healthy',
  abandoned: 'Call the restore off: its EtcdRestore is gone',
};

export const advanceRestore: StepDefinition<{ to: keyof typeof ADVANCES; source?: Restore['source'] }> = {
  describe: ({ to }) => ADVANCES[to],
  run: ({ to, source }, { record }) =>
    record.update((stored) => {
      const { restore } = stored.etcd;
      if (!restore) return;
      if (to === 'building') stored.etcd = { timers: {}, endpoints: [], restore: { ...restore, phase: to, source } };
      else restore.phase = to;
    }),
};

export const endRestore: StepDefinition<{ done: boolean }> = {
  describe: ({ done }) =>
    done ? 'End the restore: the old etcd is gone' : 'Go back to the etcd from before the restore',
  run: ({ done }, { record }) =>
    record.update((stored) => {
      const { restore } = stored.etcd;
      const etcd = restore?.phase === 'abandoned' ? { timers: {}, ...restore.replaces } : stored.etcd;
      stored.etcd = { ...etcd, restore: done ? undefined : restore?.interrupted };
    }),
};
