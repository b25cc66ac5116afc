import type { HostConfig } from '../../../lib/api/host-config.ts';
import type { KubeadmConfigSpec } from '../../../lib/api/kubeadm-config.ts';
import type { ValidationError } from '../review/validation-error.ts';

/** What Cluster API would refuse in a KubeadmConfig. Found only then, it would stall a rollout half way. */

const SPEC = 'spec.kubeadmConfigSpec';

export function kubeadmErrors(spec: KubeadmConfigSpec = {}): ValidationError[] {
  const { clusterConfiguration: cluster, initConfiguration: init, joinConfiguration: join } = spec;
  const lists = {
    'clusterConfiguration.apiServer.extraArgs': cluster?.apiServer?.extraArgs,
    'clusterConfiguration.controllerManager.extraArgs': cluster?.controllerManager?.extraArgs,
    'clusterConfiguration.scheduler.extraArgs': cluster?.scheduler?.extraArgs,
    'clusterConfiguration.etcd.local.extraArgs': cluster?.etcd?.local?.extraArgs,
    'initConfiguration.nodeRegistration.kubeletExtraArgs': init?.nodeRegistration?.kubeletExtraArgs,
    'joinConfiguration.nodeRegistration.kubeletExtraArgs': join?.nodeRegistration?.kubeletExtraArgs,
  };
  return [
    ...Object.entries(lists).flatMap(([field, args = []]) =>
      repeats(
        `${SPEC}.${field}`,
        args.map(({ name }) => name),
      ),
    ),
    ...repeats(`${SPEC}.files`, spec.files?.map(({ path }) => path) ?? []),
    ...sourceErrors(SPEC, spec),
  ];
}

/** The value shown is the path or the name: the content may be secret. */
export function sourceErrors(field: string, { files = [], users = [] }: HostConfig = {}): ValidationError[] {
  const both = (list: string, value: string, key: string): ValidationError => ({
    field: `${field}.${list}`,
    value,
    advice: `has both ${key} and ${key}From. Remove one.`,
  });
  return [
    ...files.filter((file) => file.content && file.contentFrom).map(({ path }) => both('files', path, 'content')),
    ...users.filter((user) => user.passwd && user.passwdFrom).map(({ name }) => both('users', name, 'passwd')),
  ];
}

function repeats(field: string, names: string[]): ValidationError[] {
  if (new Set(names).size === names.length) return [];
  const repeated = [...Map.groupBy(names, (name) => name)].filter(([, uses]) => uses.length > 1);
  return repeated.map(([value]) => ({
    field,
    value,
    advice: 'is there twice, which Cluster API refuses. Keep one.',
  }));
}
