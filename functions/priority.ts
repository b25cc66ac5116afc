import * as adoption from './features/adoption/rules.ts';
import * as bootstrap from './features/bootstrap/rules.ts';
import * as unseenEtcd from './features/bootstrap/unseen-etcd.ts';
import * as clientCertificate from './features/certificates/client.ts';
import * as exposedKey from './features/certificates/exposed-key.ts';
import * as certificates from './features/certificates/rules.ts';
import * as signing from './features/certificates/signing.ts';
import * as defragmentation from './features/defragmentation/rules.ts';
import * as deletion from './features/deletion/rules.ts';
import * as forwarders from './features/forwarders/rules.ts';
import * as endpoints from './features/handshake/endpoints.ts';
import * as kubeadm from './features/handshake/kubeadm.ts';
import * as handshake from './features/handshake/rules.ts';
import * as machines from './features/machines/rules.ts';
import * as hold from './features/maintenance/hold.ts';
import * as maintenance from './features/maintenance/rules.ts';
import * as dedicated from './features/membership/dedicated.ts';
import * as quorum from './features/membership/quorum.ts';
import * as stackedEtcd from './features/membership/stacked.ts';
import * as move from './features/move/rules.ts';
import * as claims from './features/record/claims.ts';
import * as record from './features/record/rules.ts';
import * as kubeadmRepair from './features/repair/kubeadm.ts';
import * as repair from './features/repair/rules.ts';
import * as unseenRepair from './features/repair/unseen-etcd.ts';
import * as keys from './features/restore/keys.ts';
import * as oldNodes from './features/restore/old-nodes.ts';
import * as restore from './features/restore/rules.ts';
import * as restoreScripts from './features/restore/scripts.ts';
import * as stackedRestore from './features/restore/stacked.ts';
import * as rollout from './features/rollout/rules.ts';
import * as rotation from './features/rotation/rules.ts';
import * as workloadKeys from './features/rotation/workload.ts';
import * as secrets from './features/secrets/rules.ts';
import * as standIn from './features/stand-in/rules.ts';
import * as turns from './features/turns/rules.ts';
import * as undo from './features/undo/rules.ts';
import * as workload from './features/workload/rules.ts';
import type { ControlPlanePool, KubeadmPool } from './model/api-server-pool.ts';
import type { EtcdPool } from './model/etcd-pool.ts';
import { pauseOf } from './model/pool.ts';
import { waitForRouteBeforeDirectMode } from './model/routes.ts';
import { controlPlane, etcd, gate, members, sideBySide, stacked, type Entry } from './model/rule-list.ts';

// Priorities only break ties, when several rules have a step at once. The order of an upgrade comes from each rule's own
// conditions: no learner is promoted before it has been added, and so on.
const URGENT = 3; // Others rely on it.
const REMOVAL = 2; // It removes what is leaving anyway.
const EARLY = 1; // It should not wait for the creation of another machine.

/**
 * Everything that Quorate does for an EtcdCluster and a ControlPlane, in the order in which it happens.
 *
 * Each reconcile goes down this list once for each of the two objects, and runs at most one step. A rule applies to both,
 * unless it is marked `etcd`, `controlPlane`, `stacked`, or `members` (whichever of the two runs etcd's members).
 *
 * If a `gate` has a step or a wait, the lines below it are not asked. A line without `gate` is given the lines below it as a
 * function, and chooses between their decision and its own.
 */
export const RULES: Entry<EtcdPool | ControlPlanePool>[] = [
  // 1. May Quorate act?
  gate(pauseOf),
  gate(restoreScripts.deleteRestoreScripts),
  gate(deletion.deleteInOrder),
  gate(etcd(bootstrap.rejectUnusedEtcdCluster)),
  gate(etcd(adoption.awaitConfirmation)),
  gate(controlPlane(bootstrap.requireReferenceFromCluster)),
  gate(bootstrap.requireCluster),
  gate(move.awaitAllObjects),
  gate(bootstrap.attachToCluster),
  gate(secrets.requireFreeNames),
  gate(adoption.adoptMachines),
  gate(adoption.adoptSecrets),
  gate(bootstrap.awaitInfrastructure),
  gate(etcd(adoption.copyAdoptedCa)),
  gate(controlPlane(bootstrap.awaitControlPlaneEndpoint)),
  gate(controlPlane(bootstrap.createEtcdCluster)),
  gate(controlPlane(handshake.requireEtcdCluster)),

  // 2. Finish what a worker left unfinished, and bring the record, the Secrets and the EtcdCluster up to date.
  claims.settleClaim,
  gate(etcd(record.recordEtcd)),
  gate(controlPlane(record.recordControlPlane)),
  bootstrap.updateEtcdClusterIfNoOtherStep,
  gate(keys.useKeysOfBackup),
  gate(etcd(secrets.ensureEtcdSecrets)),
  gate(controlPlane(secrets.ensureControlPlaneSecrets)),
  gate(etcd(exposedKey.noteExposedCa)),
  gate(rotation.prepareNewCluster),
  gate(etcd(forwarders.updateMemberList)),

  // 3. Start etcd, empty or from a backup, and then the first API server.
  undo.requireEarlierTemplates,
  undo.revertSpecsBeforeRestoreEnds,
  gate(etcd(restore.advanceRestore)),
  gate(stacked(stackedRestore.advanceStackedRestore)),
  gate(controlPlane(restore.replaceApiServers)),
  gate(etcd(forwarders.sendListToOldEtcd)),
  gate(etcd(unseenEtcd.turnToApi)), // On a private network, the first API server comes before Quorate has reached etcd.
  gate(etcd(unseenEtcd.superviseUnreachedMember)),
  gate(etcd(bootstrap.bootstrapEtcd)),
  gate(controlPlane(unseenEtcd.destroyApiServersOfLostMember)),
  gate(controlPlane(bootstrap.bootstrapControlPlane)),
  gate(controlPlane(unseenRepair.repairWhileEtcdIsUnseen)),

  // 4. Change nothing unless etcd is fit for it.
  gate(members(defragmentation.awaitDefragmentation)),
  gate(etcd(signing.renewIfExpired)),
  gate(members(certificates.stopIfExpired)),
  gate(etcd(quorum.requireQuorum)),
  gate(stacked(quorum.requireStackedQuorum)),
  gate(controlPlane(handshake.requireEtcdEndpoints)),

  // These rules don't block each other. The one with a step and the highest priority wins, and among equals the first.
  sideBySide([
    // 5. Deal with emergencies, and delete what is dead. The gap is filled as in any rollout.
    [members(defragmentation.clearAlarms), URGENT],
    [etcd(restore.finishRestore), URGENT],
    [etcd(clientCertificate.offerClientCertificate), URGENT],
    [controlPlane(handshake.reportIsolatedMember), URGENT],
    [controlPlane(oldNodes.deleteNodesOfInitialBackup), REMOVAL],
    [etcd(signing.signFirstCertificates), EARLY], // It comes before a machine that has waited for it counts as dead.
    [etcd(repair.repairMembers), EARLY],
    [etcd(endpoints.unpublishDeadMembers), REMOVAL],
    [etcd(endpoints.revertUnusedEndpoints), EARLY],
    [etcd(move.setPlaceholderNodes), REMOVAL],
    [controlPlane(repair.deleteFailedJoiners), EARLY],
    [stacked(repair.deleteMovedMembers), EARLY],
    [controlPlane(repair.skipImpossibleDrain), EARLY],
    [controlPlane(repair.repairApiServers), EARLY],

    // 6. Roll out. An upgrade, a change of size, each phase of a rotation and the second half of a repair take this path.
    //    For a change of spec, the webhook has usually done the first two already.
    //    With stable endpoints there is no hold, the spec keeps its endpoints, and both pools roll at the same time.
    [etcd(handshake.announceUpgrading), URGENT], //        Say that new endpoints are coming.
    [controlPlane(handshake.holdControlPlane), URGENT], // Keep the control plane from rolling until they are there.
    [rotation.advanceRotations], //                        Start the next phase of a rotation, which outdates the machines.
    [etcd(dedicated.markRetiring), EARLY], //              Label the etcd machines that will go.
    [etcd(dedicated.createMachine)], //                    Create all the new etcd machines, which boot side by side.
    [etcd(dedicated.addLearner), EARLY], //                Add one of them to etcd as a learner.
    [etcd(dedicated.promoteLearner), EARLY], //            Give it a vote once it has caught up. Then add the next.
    [etcd(endpoints.publishNewMembers)], //                Publish the new endpoints once all the new members vote.
    [etcd(forwarders.sendMemberList), URGENT], //          Send them to the machines that have stable endpoints.
    [etcd(handshake.clearUpgrading), URGENT], //           Say that the new endpoints are there.
    [controlPlane(handshake.copyEndpoints)], //            Copy them to the spec, which makes every API server outdated.
    [controlPlane(workload.syncWorkload)], //              Update kubeadm-config, which a joining machine reads.
    [controlPlane(handshake.liftHold)], //                 Let the control plane roll.
    [controlPlane(rollout.addMachine)], //                 Create one new API server.
    [controlPlane(rollout.deleteMachine)], //              Delete an old one once the others are healthy. Then create the next.
    [controlPlane(stackedEtcd.removeMembers), REMOVAL], // Once it is drained, remove its stacked member, and let it go.
    [etcd(handshake.announceComplete), URGENT], //         Say that no API server uses the old members any more.
    [etcd(dedicated.deleteRetiredMachines)], //            Delete an old etcd machine, after moving leadership off it.
    [etcd(dedicated.removeMembers), REMOVAL], //           Remove its member, and let it go. Then delete the next.
    [controlPlane(workload.updateAddons)], //              Update kube-proxy and CoreDNS, once all API servers are new.

    // 7. Say what is being waited for.
    [controlPlane(workload.reportMissingProviderIds)],
    [controlPlane(workload.reportUnknownApiServers)],
    [rollout.reportBlocker],
    [machines.reportMachines],
    [members(defragmentation.reportAlarms)],
    [turns.reportTurn],

    // 8. Tidy up, whenever no rule above has a step. That includes the waits of a rollout.
    [etcd(signing.renewCertificates)],
    [machines.ownTemplate],
    [record.recordWorkingSpec],
    [machines.updateMetadata],
    [etcd(signing.removeMessages)],
    [etcd(forwarders.removeOldLists)],
    [controlPlane(workloadKeys.removeDroppedCas)],
    [controlPlane(rotation.prepareWorkloads)],
  ]),

  // 9. Only when there is nothing else to do, and nothing to wait for.
  gate(members(defragmentation.defragment)),
  gate(etcd(forwarders.reportForwarders)),
  gate(etcd(waitForRouteBeforeDirectMode)),
  gate(controlPlane(machines.reportUnreadyMachines)),
  gate(controlPlane(workload.reportHeldCoreDns)),
  gate(undo.reportUndoneUpgrade),
  gate(rotation.reportRotations),
  gate(members(defragmentation.reportDefragmentation)),
];

/** What Quorate does in the place of a KubeadmControlPlane's controller, to start it on existing data. */
const STAND_IN_RULES: Entry<ControlPlanePool>[] = [
  claims.settleClaim,
  gate(record.recordControlPlane),
  gate(standIn.createNothingInDeletedCluster),
  gate(kubeadm.awaitPausedController),
  gate(secrets.requireFreeNames),
  gate(bootstrap.awaitInfrastructure),
  gate(bootstrap.awaitControlPlaneEndpoint),
  gate(keys.useKeysOfBackup),
  gate(secrets.ensureControlPlaneSecrets),
  undo.requireEarlierTemplates,
  undo.revertSpecsBeforeRestoreEnds,
  gate(stacked(stackedRestore.advanceStackedRestore)),
  gate(restore.replaceApiServers),
  gate(standIn.releaseDeletedMachines),
  gate(standIn.useInitialBackupOnce),
  gate(unseenEtcd.destroyApiServersOfLostMember),
  gate(bootstrap.bootstrapControlPlane),
  gate(standIn.awaitFirstMachine),
  gate(oldNodes.deleteOldNodes), // The controller would take them for machines that it has lost.
  gate(workload.syncWorkload),
  gate(standIn.reportInitialized),
  gate(standIn.awaitEndOfRestore),
];

/** Otherwise a KubeadmControlPlane's own controller manages its machines, and Quorate does the handshake and repairs. */
export const KUBEADM_RULES: Entry<KubeadmPool>[] = [
  kubeadm.runNoStepWhilePaused,
  kubeadm.onlyLiftHoldWhileDeleting,
  gate(handshake.holdControlPlane),
  gate(kubeadm.liftHoldIfManual),
  gate(bootstrap.requireCluster),
  gate(handshake.requireEtcdCluster),
  gate(kubeadm.awaitMovedEtcdCluster),
  gate(standIn.holdForFirstMachine),
  standIn.whileStandingIn(STAND_IN_RULES),
  claims.settleClaim,
  gate(record.recordControlPlane),
  gate(kubeadmRepair.deleteOnlyApiServer),
  gate(unseenRepair.reportLostApi),
  gate(handshake.requireEtcdEndpoints),
  kubeadmRepair.repairKubeadmMachines,
  gate(kubeadm.awaitNewEndpoints),
  gate(kubeadm.updateEndpoints),
  gate(kubeadm.liftHold),
  gate(turns.awaitTurnOfKubeadm),
  gate(rotation.restartKubeadmMachines),
];

/** For a KubeadmControlPlane with stacked etcd and an EtcdMaintenance, Quorate looks after etcd and nothing else. */
export const MAINTENANCE_RULES: Entry<KubeadmPool>[] = [
  gate(maintenance.stopIfPaused),
  gate(restoreScripts.deleteRestoreScripts),
  gate(hold.liftHoldInDeletedNamespace),
  gate(bootstrap.requireCluster),
  gate(maintenance.attachToCluster),
  gate(standIn.holdForFirstMachine),
  standIn.whileStandingIn(STAND_IN_RULES),
  claims.settleClaim,
  gate(record.recordControlPlane),
  gate(standIn.liftHold),
  hold.holdWhileDefragmenting,
  gate(defragmentation.awaitDefragmentation),
  gate(pauseOf),
  gate(maintenance.endIfDeleted),
  gate(restore.beginRestore),
  gate(maintenance.awaitRunningControlPlane),
  gate(maintenance.requireEtcdCa),
  gate(quorum.whyStackedEtcdIsUnfit),
  gate(defragmentation.clearAlarms),
  gate(defragmentation.reportAlarms),
  gate(maintenance.awaitSettledControlPlane),
  gate(defragmentation.defragment),
  gate(defragmentation.reportDefragmentation),
];
