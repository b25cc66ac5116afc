import { etcdMode, specEndpoints, withEndpoints } from '../../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import {
  etcdClusterNameOf,
  etcdEndpointsOf,
  PLACEHOLDER_ENDPOINT,
  type KubeadmControlPlane,
} from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, forwarderSecretName, HOLD, LABEL } from '../../../lib/api/names.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { hasAnnotation, isDeleting } from '../../../lib/kube/objects.ts';
import { addedCommandsIn, isAddedCommand, withAddedCommands } from '../../../lib/kubeadm/added-commands.ts';
import { isForwarderFile } from '../../../lib/kubeadm/etcd-forwarder.ts';
import { withForwarderIfNeeded, withoutForwarder } from '../../kubeadm/forwarder.ts';
import { hasStableSpec } from '../../model/forwarders.ts';
import { clusterNameOf } from '../../model/world.ts';
import { ensureAnnotation } from './annotations.ts';
import { admittedEndpoints, needsHold } from './handshake.ts';

/** The label's value. Unlike `etcdClusterNameOf`, it does not need the spec to have external etcd yet. */
export const etcdNamedBy = (object?: KubeadmControlPlane): string | undefined =>
  object?.metadata.labels?.[LABEL.usesEtcd];

export const isBeingRestored = (etcd: EtcdCluster | undefined): boolean => hasAnnotation(etcd, ANNOTATION.restore);

/**
 * The webhook sees only a KubeadmControlPlane that has the `uses-etcd` label, or is losing it. `etcd` is the EtcdCluster
 * that the label names, if it exists and could be read.
 */
export function mutateKubeadmControlPlane(
  written: KubeadmControlPlane,
  stored: KubeadmControlPlane | undefined,
  etcd: EtcdCluster | undefined,
): KubeadmControlPlane {
  // Stacked etcd can have got the label only while the webhook was away. External endpoints would abandon its data.
  if (stored && etcdMode(stored.spec) === 'stacked') return written;
  if (etcdNamedBy(written) === undefined) return etcdNamedBy(stored) === undefined ? written : withoutHold(written);
  const using = (endpoints: string[]): KubeadmControlPlane => ({
    ...written,
    spec: withEndpoints(written.spec, endpoints),
  });
  // Validation allows a new label only if the stored endpoints are that EtcdCluster's, so treat them as such.
  const labelled = stored && { ...stored, metadata: written.metadata };
  const before = etcdClusterNameOf(labelled) === undefined ? undefined : labelled;
  // A new one waits for Quorate to write even the published endpoints, because Quorate's commands come with them.
  // A manifest can name the stable endpoints in advance, so they are not taken from the next write of a person's either.
  const isPremature =
    hasStableSpec({ controlPlane: written }) &&
    etcdEndpointsOf(stored).length === 0 &&
    !hasAnnotation(written, ANNOTATION.addedCommands);
  const endpoints = admittedEndpoints(
    using(specEndpoints(written.spec)),
    before,
    isPremature ? undefined : stored && etcd,
  );
  const empty = endpoints.length === 0;
  const mutated = keepForwarder(
    keepAddedCommands(using(empty ? [PLACEHOLDER_ENDPOINT] : endpoints), stored),
    stored,
    etcd,
  );
  // No machine may boot with the placeholder or in a restore, so these holds apply even under manual orchestration.
  const held = empty || isBeingRestored(etcd) ? !isDeleting(stored ?? written) : needsHold(written, stored, etcd);
  return held ? ensureAnnotation(mutated, ANNOTATION.paused, HOLD) : mutated;
}

/**
 * Keeps the commands of Quorate's annotation at the end of `preKubeadmCommands`. Any change to that list replaces every
 * machine, so they change only along with the endpoints, and come back in each write that leaves them out. Quorate does not
 * write the list itself, because server-side apply would then make it the owner of the user's commands too.
 */
function keepAddedCommands(written: KubeadmControlPlane, stored: KubeadmControlPlane | undefined): KubeadmControlPlane {
  if (!stored) return written;
  const { [ANNOTATION.addedCommands]: asked, ...others } = written.metadata.annotations ?? {};
  // The machines have what the spec has. The annotation may differ, as when the label was off for a while.
  const present = hasAnnotation(stored, ANNOTATION.addedCommands)
    ? addedCommandsIn(withoutForwarder(stored.spec.kubeadmConfigSpec)).join('\n')
    : undefined;
  const text = sameEndpoints(specEndpoints(written.spec), specEndpoints(stored.spec)) ? present : (asked ?? present);
  if (text === undefined)
    return asked === undefined ? written : { ...written, metadata: { ...written.metadata, annotations: others } };
  const kubeadmConfigSpec = withAddedCommands(written.spec.kubeadmConfigSpec, text.split('\n').filter(isAddedCommand));
  return {
    ...written,
    metadata: { ...written.metadata, annotations: { ...others, [ANNOTATION.addedCommands]: text } },
    spec: { ...written.spec, kubeadmConfigSpec },
  };
}

/** The forwarder's files and command go with the stable endpoints, whatever a write says of them. */
function keepForwarder(
  written: KubeadmControlPlane,
  stored: KubeadmControlPlane | undefined,
  etcd: EtcdCluster | undefined,
): KubeadmControlPlane {
  const earlier = (stored ?? written).spec.kubeadmConfigSpec;
  const present = earlier?.files?.find(isForwarderFile)?.contentFrom?.secret.name;
  const secret = etcd
    ? forwarderSecretName(etcd.spec.clusterName)
    : (present ?? forwarderSecretName(clusterNameOf(written)));
  const kubeadmConfigSpec = withForwarderIfNeeded(written.spec.kubeadmConfigSpec, secret, earlier);
  return { ...written, spec: { ...written.spec, kubeadmConfigSpec } };
}

/** Once the label is gone, Quorate no longer sees the object, and could never lift its hold. */
function withoutHold(written: KubeadmControlPlane): KubeadmControlPlane {
  const { [ANNOTATION.paused]: pause, ...annotations } = written.metadata.annotations ?? {};
  return pause === HOLD ? { ...written, metadata: { ...written.metadata, annotations } } : written;
}
