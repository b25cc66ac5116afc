import type { KubeadmConfigSpec } from '../../lib/api/kubeadm-config.ts';
import { addedCommandsIn, withAddedCommands } from '../../lib/kubeadm/added-commands.ts';
import {
  forwarderCommand,
  forwarderFiles,
  isForwarderCommand,
  isForwarderFile,
} from '../../lib/kubeadm/etcd-forwarder.ts';
import { hasForwarder } from '../model/forwarders.ts';

export function withoutForwarder(spec: KubeadmConfigSpec = {}): KubeadmConfigSpec {
  const added = addedCommandsIn(spec);
  if (!spec.files?.some(isForwarderFile) && !added.some(isForwarderCommand)) return spec;
  const others = added.filter((command) => !isForwarderCommand(command));
  const { files: given = [], ...rest } = withAddedCommands(spec, others);
  const files = given.filter((file) => !isForwarderFile(file));
  // Cluster API refuses an empty list.
  return files.length > 0 ? { ...rest, files } : rest;
}

/**
 * The spec has the forwarder's files and command if it has the stable endpoints, and otherwise neither. The command in
 * `earlier` is kept while it names the same client files. Another release, or another zlib, may write it differently, and a
 * KubeadmControlPlane would replace every machine for that.
 */
export function withForwarderIfNeeded(
  given: KubeadmConfigSpec | undefined,
  secretName: string,
  earlier?: KubeadmConfigSpec,
): KubeadmConfigSpec {
  const spec = withoutForwarder(given);
  if (!hasForwarder({ etcdEndpoints: spec.clusterConfiguration?.etcd?.external?.endpoints })) return spec;
  const command = forwarderCommand(spec);
  const kept = command === forwarderCommand(earlier) ? addedCommandsIn(earlier).find(isForwarderCommand) : undefined;
  return {
    ...withAddedCommands(spec, [...addedCommandsIn(spec), kept ?? command]),
    files: [...(spec.files ?? []), ...forwarderFiles(secretName)],
  };
}
