import { ANNOTATION, FINALIZER, HOLD, LABEL, SECRET_PURPOSES, secretName } from '../../../lib/api/names.ts';
import { isOwnedBy } from '../../../lib/kube/objects.ts';
import { wait, type Verdict, type Wait } from '../decision.ts';
import { adoptMachines, adoptSecrets } from './adoption.ts';
import { awaitArrival } from './arrival.ts';
import type { Case } from './roster.ts';

/** A person's pause. Quorate's own hold is not one. */
export function paused({ world, scope, owner }: Case): Wait | undefined {
  const { annotations = {} } = owner.metadata;
  const value = annotations[ANNOTATION.paused];
  if (world.cluster?.spec?.paused) return wait('Paused', `Cluster ${world.key.name} has spec.paused set.`);
  if (ANNOTATION.deleteForMove in annotations) return wait('Paused', 'It is being moved by clusterctl.');
  if (value === undefined || (scope === 'controlPlane' && value === HOLD)) return undefined;
  return wait('Paused', `It has the annotation ${ANNOTATION.paused}. Remove that to go on.`);
}

export function requireCluster({ world: { cluster, key, recordProblem } }: Case): Wait | undefined {
  if (!cluster) return wait('ClusterNotFound', `Cluster "${key.name}" does not exist in namespace ${key.namespace}.`);
  return recordProblem === undefined ? undefined : wait('RecordUnreadable', recordProblem);
}

/** All that must hold before anything is built. */
export function prepare(subject: Case): Verdict {
  const { world, scope, owner } = subject;
  const { cluster, key } = world;
  const missing = requireCluster(subject) ?? awaitArrival(subject);
  if (missing || !cluster) return missing;

  const { finalizers, labels } = owner.metadata;
  // Cluster API makes itself the owner of a ControlPlane, but knows nothing of an EtcdCluster.
  const owned = scope === 'controlPlane' || isOwnedBy(owner, cluster);
  if (!owned || !finalizers?.includes(FINALIZER) || labels?.[LABEL.clusterName] !== key.name) return { step: 'adopt' };

  const adoption = nameClash(subject) ?? adoptMachines(subject) ?? adoptSecrets(subject);
  if (adoption) return adoption;
  if (!cluster.status?.initialization?.infrastructureProvisioned) {
    return wait('WaitingForInfrastructure', `The infrastructure of Cluster ${key.name} is not provisioned yet.`);
  }
  return undefined;
}

function nameClash({ world: { key, takenSecrets }, scope }: Case): Wait | undefined {
  const purpose = SECRET_PURPOSES.find((each) => takenSecrets[each] && (scope === 'etcd' || each !== 'managed-etcd'));
  if (!purpose) return undefined;
  const clash = `This Cluster needs a Secret named ${secretName(key.name, purpose)}, and that is a Secret of the Cluster ${takenSecrets[purpose]}.`;
  return wait('SecretNameTaken', `${clash} Create this Cluster under another name, or in another namespace.`);
}

/** A template that the Cluster owns travels with it in a move. */
export function ownTemplate({ world, scope }: Case): Verdict {
  const { template, problem } = world.blueprints[scope] ?? {};
  if (problem) return wait(problem.reason, problem.message, 2000);
  // Under a ClusterClass it is the Cluster's already, or shared with the clusters yet to come.
  if (!template || !world.cluster || world.cluster.spec?.topology || isOwnedBy(template, world.cluster))
    return undefined;
  return { step: 'own-template', template: template.metadata.name };
}
