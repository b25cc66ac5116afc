import type { MachineSetup } from '../../../lib/api/machine-setup.ts';
import type { KubeadmConfigSpec } from '../../../lib/api/kubeadm-config.ts';
import { API_SERVER_OWNED_FLAGS, STACKED_ETCD_OWNED_FLAGS } from '../../../lib/api/owned-flags.ts';
import { renderFileTemplate } from '../../../lib/bootstrap/file-template.ts';
import { userErrorOf } from '../../../lib/process/errors.ts';
import type { ValidationError } from '../review/validation-error.ts';
import { flagNameErrors, withoutOwned } from './common.ts';
import { ignitionErrors } from './ignition.ts';

/** These catch what Cluster API or a machine would refuse in a KubeadmConfig, and would stall a rollout half way. */

const SPEC = 'spec.kubeadmConfigSpec';

export function kubeadmErrors(spec: KubeadmConfigSpec = {}): ValidationError[] {
  const { clusterConfiguration: cluster, initConfiguration: init, joinConfiguration: join } = spec;
  const lists = {
    'clusterConfiguration.apiServer.extraArgs': withoutOwned(API_SERVER_OWNED_FLAGS, cluster?.apiServer?.extraArgs),
    'clusterConfiguration.controllerManager.extraArgs': cluster?.controllerManager?.extraArgs,
    'clusterConfiguration.scheduler.extraArgs': cluster?.scheduler?.extraArgs,
    'clusterConfiguration.etcd.local.extraArgs': withoutOwned(
      STACKED_ETCD_OWNED_FLAGS,
      cluster?.etcd?.local?.extraArgs,
    ),
    'initConfiguration.nodeRegistration.kubeletExtraArgs': init?.nodeRegistration?.kubeletExtraArgs,
    'joinConfiguration.nodeRegistration.kubeletExtraArgs': join?.nodeRegistration?.kubeletExtraArgs,
  };
  return [
    ...Object.entries(lists).flatMap(([field, args = []]) =>
      duplicateErrors(
        `${SPEC}.${field}`,
        args.map(({ name }) => name),
      ),
    ),
    ...Object.entries(lists).flatMap(([field, args]) => flagNameErrors(`${SPEC}.${field}`, args)),
    ...duplicateErrors(`${SPEC}.files`, spec.files?.map(({ path }) => path) ?? []),
    ...machineSetupErrors(SPEC, spec, 'kubeadm'),
  ];
}

export function machineSetupErrors(
  field: string,
  setup: MachineSetup | undefined,
  kind: 'kubeadm' | 'etcd',
): ValidationError[] {
  if (!setup) return [];
  return [
    ...contentSourceErrors(field, setup),
    ...templateErrors(field, setup),
    ...layoutErrors(field, setup),
    ...ignitionErrors(field, setup, kind),
  ];
}

/** Quorate renders the data of a machine that restarts a control plane, and must not fail at that in a disaster. */
function templateErrors(field: string, { files = [] }: MachineSetup): ValidationError[] {
  return files.flatMap(({ path, content = '', contentFormat }) => {
    const problem = contentFormat === 'Template' && userErrorOf(() => renderFileTemplate(content, 'v1.0.0'));
    return problem ? { field: `${field}.files`, value: path, advice: `is a template, whose ${problem}.` } : [];
  });
}

function layoutErrors(field: string, { diskSetup }: MachineSetup): ValidationError[] {
  return (diskSetup?.partitions ?? []).flatMap(({ device, layout, diskLayout }) => {
    const error = (advice: string): ValidationError => ({
      field: `${field}.diskSetup.partitions`,
      value: device,
      advice,
    });
    if ((layout === undefined) === (diskLayout === undefined)) return error('needs either layout or diskLayout.');
    const total = diskLayout?.reduce((sum, { percentage }) => sum + percentage, 0) ?? 0;
    return total > 100 ? error(`has partitions that add up to ${total}% of the disk. Make them smaller.`) : [];
  });
}

/** An error shows the path or the name, because the content may be secret. */
function contentSourceErrors(field: string, { files = [], users = [] }: MachineSetup): ValidationError[] {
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

function duplicateErrors(field: string, names: string[]): ValidationError[] {
  if (new Set(names).size === names.length) return [];
  const repeated = [...Map.groupBy(names, (name) => name)].filter(([, uses]) => uses.length > 1);
  return repeated.map(([value]) => ({
    field,
    value,
    advice: 'appears twice, which Cluster API refuses. Keep one.',
  }));
}
