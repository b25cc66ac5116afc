import { ANNOTATION } from '../../../lib/api/names.ts';
import { NODES } from '../../../lib/kube/resources.ts';
import { deleteRestoreScript } from '../../effects/restore-scripts.ts';
import { annotateReporter, workloadOf, type StepDefinitions } from '../../effects/step.ts';
import { presentClusterId } from '../../model/restores.ts';
import { startTrialMachine } from './effects/trial.ts';

const ADVANCES = {
  preparing: 'Keep the old machines: the backup is gone, or no new machine is ready with it',
  building: 'Build a new etcd from the backup',
  switching: 'Switch to the new etcd: it is healthy',
  abandoned: 'Cancel the restore: its EtcdRestore was deleted',
};

/** A change of phase is one compare-and-swap of the record, so it needs no claim. */
export const restoreSteps = {
  'begin-restore': {
    describe: ({ name, stopsFirst }) => `Begin the restore ${name}${stopsFirst ? ', by stopping the API servers' : ''}`,
    run: ({ name, stopsFirst, endpoints, avoids, undo }, { record, world }) =>
      record.update(({ etcd, nextMachine: number }) => {
        const replaces = { clusterId: presentClusterId(world) ?? '', endpoints, founder: etcd.founder };
        etcd.restore = {
          name,
          number,
          phase: 'preparing',
          stopsFirst,
          avoids,
          undo,
          replaces,
          interrupted: etcd.restore,
        };
      }),
  },

  'advance-restore': {
    describe: ({ to, source, isUnseen }) => {
      if (isUnseen) return 'Switch to the new etcd: it takes an API server to reach it';
      return to === 'switching' && source
        ? `Replace every machine, and start etcd from ${source.backup}`
        : ADVANCES[to];
    },
    run: ({ to, source }, { record, scope }) =>
      record.update((stored) => {
        const { restore, access } = stored.etcd;
        if (!restore) return;
        if (to === 'building')
          stored.etcd = { timers: {}, endpoints: [], access, restore: { ...restore, phase: to, source } };
        else Object.assign(restore, { phase: to }, source && { source });
        if (scope === 'etcd') return;
        // What is known of the old stacked etcd says nothing about the new one.
        const forgotten = { clusterId: undefined, noQuorumSince: undefined, space: undefined, lastRepair: undefined };
        Object.assign(stored.controlPlane, forgotten);
      }),
  },

  'end-restore': {
    describe: ({ done }) =>
      done ? 'End the restore: the old etcd is gone' : 'Go back to the etcd from before the restore',
    run: ({ done }, { record }) =>
      record.update((stored) => {
        const { restore, access } = stored.etcd;
        const etcd = restore?.phase === 'abandoned' ? { timers: {}, ...restore.replaces } : stored.etcd;
        stored.etcd = { ...etcd, access, restore: done ? undefined : restore?.interrupted };
      }),
  },

  'start-trial-machine': startTrialMachine,

  'copy-restore': {
    quiet: true,
    describe: () => "Record the restore's phase in an annotation, so that it survives a move",
    run(_, context) {
      const { restore } = context.world.record.etcd;
      return annotateReporter(context, { [ANNOTATION.restore]: restore ? JSON.stringify(restore) : null });
    },
  },

  'delete-restore-script': deleteRestoreScript,

  'delete-node': {
    describe: ({ node }) => `Delete the Node ${node}, which came back with the backup and has no machine`,
    run: ({ node }, context) => workloadOf(context).delete(NODES, { name: node }),
  },
} satisfies StepDefinitions;
