import { ANNOTATION } from '../../../../lib/api/names.ts';
import { START_FILE, START_WORD } from '../../../../lib/kubeadm/restore-trial.ts';
import { REQUEST_TIMEOUT_MS } from '../../../effects/restore-scripts.ts';
import { machineNamed, patchMachine, type StepDefinition } from '../../../effects/step.ts';
import { openStorage } from '../../../effects/storage.ts';
import { restoreScriptOf } from '../../../model/restore-scripts.ts';
import { isWaitingToStart } from '../../../model/restore-trial.ts';
import type { StepArguments } from '../../../model/step.ts';

export const startTrialMachine: StepDefinition<StepArguments['start-trial-machine']> = {
  claimed: true,
  describe: ({ machine }) => `Let ${machine} start etcd and its API server: the old machines are gone`,
  async run({ machine }, context) {
    const { clients, world, record } = context;
    const annotate = (value: string | null): Promise<unknown> =>
      patchMachine(context, machine, { metadata: { annotations: { [ANNOTATION.restoreTrial]: value } } });
    const [facts, folder] = [machineNamed(context, machine), restoreScriptOf(world, machine)];
    if (folder) {
      const { notes } = await openStorage(clients, world.key.namespace, folder.storage);
      const [key, signal] = [`${folder.path}/${START_FILE}`, AbortSignal.timeout(REQUEST_TIMEOUT_MS)];
      // While the storage is down the machine stays one that waits, which Quorate may replace by itself.
      await notes.read(key, signal);
      // This comes before the word, so that a machine that may serve is never taken for one that waits.
      if (facts && isWaitingToStart(facts)) await annotate('');
      await notes.write(key, START_WORD, signal);
    }
    // The time that it has waited must not count against its boot.
    await record.update(({ controlPlane: { timers } }) => {
      const timer = timers[machine];
      if (timer?.state === 'joining') timer.since = clients.now();
    });
    await annotate(null);
  },
};
