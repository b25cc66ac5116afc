import { memoizeBy } from '../../lib/cache/memoize.ts';
import { abandonMachine } from './abandon-machine.ts';
import { addLearner } from './add-learner.ts';
import { adoptMachine } from './adopt-machine.ts';
import { adoptSecret } from './adopt-secret.ts';
import { adopt } from './adopt.ts';
import * as signals from './announce.ts';
import { applyEtcdCluster } from './apply-etcd-cluster.ts';
import { expireBackup, startBackup } from './backup-work.ts';
import { copyEndpoints } from './copy-endpoints.ts';
import { copyEtcdAuthority } from './copy-etcd-authority.ts';
import { copyRestore } from './copy-restore.ts';
import { createControlPlaneMachine } from './create-control-plane-machine.ts';
import { createEtcdMachine } from './create-etcd-machine.ts';
import { endDefragmentation, startDefragmentation } from './defragmentation.ts';
import { deleteMachine } from './delete-machine.ts';
import { deleteNode } from './delete-node.ts';
import { destroyMachines } from './destroy-machines.ts';
import { disarm } from './disarm.ts';
import { fetchEtcdAuthority } from './fetch-etcd-authority.ts';
import { finishMachine } from './finish-machine.ts';
import { finishArrival } from './finish-arrival.ts';
import { finishTeardown } from './finish-teardown.ts';
import { grantRole } from './grant-role.ts';
import { issueSecret } from './issue-secret.ts';
import { markRetiring } from './mark-retiring.ts';
import { markUpToDate } from './mark-up-to-date.ts';
import { moveLeader } from './move-leader.ts';
import { noteWorkingSpec } from './note-working-spec.ts';
import { orderBackup } from './order-backup.ts';
import { orphanMachine, orphanSecret } from './orphan.ts';
import { ownTemplate } from './own-template.ts';
import { promoteLearner } from './promote-learner.ts';
import { publishEndpoints } from './publish-endpoints.ts';
import { recordFacts } from './record-facts.ts';
import { releaseClaim } from './release-claim.ts';
import { releaseMachine } from './release-machine.ts';
import { removeMember } from './remove-member.ts';
import { advanceRestore, beginRestore, endRestore } from './restore-phases.ts';
import { setPlaceholderNode } from './set-placeholder-node.ts';
import { stampClusterId } from './stamp-cluster-id.ts';
import { startTeardown } from './start-teardown.ts';
import type { StepDefinition } from './step.ts';
import { syncKubeadmConfig } from './sync-kubeadm-config.ts';
import { syncMachine } from './sync-machine.ts';
import { updateAddon } from './update-addon.ts';
import { updateClusterInfo } from './update-cluster-info.ts';

/** The names reach Events, logs and the record, so they don't change. */
export const STEPS = {
  'abandon-machine': abandonMachine,
  'add-learner': addLearner,
  adopt,
  'adopt-machine': adoptMachine,
  'adopt-secret': adoptSecret,
  'advance-restore': advanceRestore,
  'announce-upgrade-complete': signals.announceUpgradeComplete,
  'announce-upgrading': signals.announceUpgrading,
  'apply-etcd-cluster': applyEtcdCluster,
  'begin-restore': beginRestore,
  'clear-upgrade-complete': signals.clearUpgradeComplete,
  'clear-upgrading': signals.clearUpgrading,
  'copy-endpoints': copyEndpoints,
  'copy-etcd-authority': copyEtcdAuthority,
  'copy-restore': copyRestore,
  'create-control-plane-machine': createControlPlaneMachine,
  'create-etcd-machine': createEtcdMachine,
  'delete-machine': deleteMachine,
  'delete-node': deleteNode,
  'destroy-machines': destroyMachines,
  disarm,
  'end-defragmentation': endDefragmentation,
  'end-restore': endRestore,
  'expire-backup': expireBackup,
  'fetch-etcd-authority': fetchEtcdAuthority,
  'finish-arrival': finishArrival,
  'finish-machine': finishMachine,
  'finish-teardown': finishTeardown,
  'grant-role': grantRole,
  'update-cluster-info': updateClusterInfo,
  'hold-control-plane': signals.holdControlPlane,
  'issue-secret': issueSecret,
  'lift-hold': signals.liftHold,
  'mark-retiring': markRetiring,
  'mark-up-to-date': markUpToDate,
  'move-leader': moveLeader,
  'note-working-spec': noteWorkingSpec,
  'order-backup': orderBackup,
  'orphan-machine': orphanMachine,
  'orphan-secret': orphanSecret,
  'own-template': ownTemplate,
  'promote-learner': promoteLearner,
  'publish-endpoints': publishEndpoints,
  'record-facts': recordFacts,
  'release-claim': releaseClaim,
  'release-machine': releaseMachine,
  'remove-member': removeMember,
  'set-placeholder-node': setPlaceholderNode,
  'stamp-cluster-id': stampClusterId,
  'start-backup': startBackup,
  'start-defragmentation': startDefragmentation,
  'start-teardown': startTeardown,
  'sync-kubeadm-config': syncKubeadmConfig,
  'sync-machine': syncMachine,
  'update-addon': updateAddon,
};

type Steps = typeof STEPS;

export type Step = {
  [Name in keyof Steps]: { step: Name } & (Steps[Name] extends StepDefinition<infer Args> ? Args : never);
}[keyof Steps];

export function definitionOf({ step }: Step): StepDefinition<Step> {
  return STEPS[step] as StepDefinition<unknown>;
}

/** `add-learner` is `AddLearner` as the reason of an Event or a condition. */
export const reasonOf = memoizeBy(
  ({ step }: Step) => step,
  ({ step }) => step.replace(/(?:^|-)(\w)/g, (_, letter: string) => letter.toUpperCase()),
);
