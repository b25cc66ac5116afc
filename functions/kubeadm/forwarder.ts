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

/** The spec has the forwarder's files and command if it has the stable endpoints, and otherwise neither. */
export function withForwarderIfNeeded(given: KubeadmConfigSpec | undefined, secretName: string): KubeadmConfigSpec {
  const spec = withoutForwarder(given);
  if (!hasForwarder({ etcdEndpoints: spec.clusterConfiguration?.etcd?.external?.endpoints })) return spec;
  return {
    ...withAddedCommands(spec, [...addedCommandsIn(spec), forwarderCommand(spec)]),
    files: [...(spec.files ?? []), ...forwarderFiles(secretName)],
  };
}
