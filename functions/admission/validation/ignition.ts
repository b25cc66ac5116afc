import type { EtcdBootstrap } from '../../../lib/api/etcd-cluster.ts';
import { FILESYSTEM_TYPES } from '../../../lib/bootstrap/ignition/config.ts';
import { renderAdditions } from '../../../lib/bootstrap/ignition/render.ts';
import { lookupsIn } from '../../../lib/bootstrap/instance-data.ts';
import { userErrorOf } from '../../../lib/process/errors.ts';
import type { ValidationError } from '../review/validation-error.ts';

/** Refuses what Ignition can't do, and what Cluster API's bootstrap provider would refuse or silently leave out. */

/** Whether it is a problem, the field, the value to show, and the advice. */
type Check = [boolean, string, unknown, string];

const ADDITIONAL = 'ignition.containerLinuxConfig.additionalConfig';
const lacks = (what: string, remedy: string): string =>
  `has ${what}, which format: ignition does not support. ${remedy}.`;

export function ignitionErrors(field: string, setup: EtcdBootstrap, kind: 'kubeadm' | 'etcd'): ValidationError[] {
  const checks: Check[] =
    setup.format === 'ignition'
      ? [...hostChecks(setup, kind), ...fileChecks(setup), ...diskChecks(setup, kind)]
      : [
          [
            setup.ignition !== undefined,
            'ignition',
            undefined,
            'is only for format: ignition. Set that, or remove this.',
          ],
        ];
  return checks.flatMap(([fails, name, value, advice]) => (fails ? { field: `${field}.${name}`, value, advice } : []));
}

function hostChecks(setup: EtcdBootstrap, kind: 'kubeadm' | 'etcd'): Check[] {
  const { ignition, bootCommands = [], users = [], install: _, ...rest } = setup;
  const problem = userErrorOf(() => renderAdditions(ignition));
  // In a KubeadmConfig such text is left as it is, for a command to replace.
  const lookups = kind === 'etcd' ? lookupsIn([users, rest]) : [];
  return [
    [problem !== undefined, ADDITIONAL, undefined, `can't be used: ${problem}.`],
    [bootCommands.length > 0, 'bootCommands', undefined, `needs cloud-init. Use a unit in ${ADDITIONAL}.`],
    ...users.map(({ name, inactive = false }): Check => [inactive, 'users', name, lacks('inactive', 'Remove it')]),
    ...lookups.map((lookup): Check => [
      true,
      'format',
      setup.format,
      `can't fill in {{ ${lookup} }}, which needs cloud-init. Look the value up in preEtcdCommands.`,
    ]),
  ];
}

function fileChecks({ files = [] }: EtcdBootstrap): Check[] {
  return files.flatMap(({ path, encoding = '', append = false, permissions = '0644' }): Check[] => [
    [!path.startsWith('/'), 'files', path, lacks('a relative path', 'Start it with /')],
    [encoding.startsWith('gzip'), 'files', path, lacks(`encoding: ${encoding}`, 'Use base64')],
    [append, 'files', path, lacks('append', `Append to the file in ${ADDITIONAL}`)],
    [!/^0o?[0-7]{1,4}$/.test(permissions), 'files', path, 'needs permissions in octal with a leading 0, such as 0640.'],
  ]);
}

function diskChecks({ diskSetup = {}, mounts = [] }: EtcdBootstrap, kind: 'kubeadm' | 'etcd'): Check[] {
  const { partitions = [], filesystems = [] } = diskSetup;
  const [tables, systems] = ['diskSetup.partitions', 'diskSetup.filesystems'];
  const byPath = lacks('no absolute path', 'Name the device as in /dev/sdb');
  return [
    ...partitions.flatMap(({ device, tableType, diskLayout }): Check[] => [
      [!device.startsWith('/'), tables, device, byPath],
      [tableType === 'mbr', tables, device, lacks('tableType: mbr', 'Use gpt')],
      [diskLayout !== undefined, tables, device, lacks('diskLayout', `Give the sizes in ${ADDITIONAL}`)],
    ]),
    ...filesystems.flatMap(({ device, filesystem, partition, replaceFS, overwrite }): Check[] => [
      [!device.startsWith('/'), systems, device, byPath],
      [
        !FILESYSTEM_TYPES.includes(filesystem),
        systems,
        device,
        lacks(filesystem, `Use one of ${FILESYSTEM_TYPES.join(', ')}`),
      ],
      [partition !== undefined, systems, device, lacks('partition', "Name the partition's own device")],
      [replaceFS !== undefined, systems, device, lacks('replaceFS', 'Use overwrite')],
      [
        kind === 'kubeadm' && overwrite === undefined,
        systems,
        device,
        "needs overwrite, or Cluster API can't render it as Ignition. Set it to false.",
      ],
    ]),
    ...mounts.map(([, mountPoint = '']): Check => [
      kind === 'kubeadm' && /[^\w:./]/.test(mountPoint),
      'mounts',
      mountPoint,
      'would not be mounted, as Cluster API misnames its unit for Ignition. Use only letters, digits and _ . : / in it.',
    ]),
    ...mounts.map((fields): Check => {
      const [label, mountPoint] = fields;
      const isKnown = filesystems.some((filesystem) => filesystem.label === label);
      const advice = `must be the label of one of ${systems}, a mount point and any options, with format: ignition.`;
      return [!isKnown || !mountPoint?.startsWith('/') || /\p{Cc}/u.test(fields.join('')), 'mounts', fields, advice];
    }),
  ];
}
