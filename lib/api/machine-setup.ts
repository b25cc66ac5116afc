import { z } from 'zod';
import { int32, objectName, text } from './fields.ts';

/** How a machine's operating system is set up. etcd machines use the same fields as Cluster API's KubeadmConfig. */

const FromSecret = z.object({
  secret: z
    .object({ name: objectName().describe('Name of the Secret, in this namespace.'), key: text().describe('Its key.') })
    .describe('The Secret to read when a machine is made.'),
});

export const MachineFile = z.object({
  path: text(512).describe('Absolute path on the machine.'),
  owner: text().optional().describe('Such as `root:root`.'),
  permissions: text(16).optional().describe('In octal, such as `0640`.'),
  encoding: z.enum(['base64', 'gzip', 'gzip+base64']).optional().describe('How the content is encoded.'),
  append: z.boolean().optional().describe('Add to the file if it exists.'),
  content: text(10_240).optional().describe('The content. It may use `{{ ds.meta_data.… }}`.'),
  contentFrom: FromSecret.optional().describe('Takes the content from a Secret instead.'),
  contentFormat: z
    .enum(['Raw', 'Template'])
    .optional()
    .describe('With `Template`, the content is a Go template of `{{ .controlPlane.version }}`. The default is `Raw`.'),
});
export type MachineFile = z.infer<typeof MachineFile>;

export const MachineUser = z.object({
  name: text().describe('Login name.'),
  gecos: text().optional().describe('Full name or comment.'),
  groups: text().optional().describe('Further groups, separated by commas.'),
  homeDir: text().optional().describe('Home directory.'),
  inactive: z.boolean().optional().describe('Marks the user as inactive.'),
  shell: text().optional().describe('Login shell.'),
  passwd: text().optional().describe('Password hash.'),
  passwdFrom: FromSecret.optional().describe('Takes the password hash from a Secret instead.'),
  primaryGroup: text().optional().describe('Primary group.'),
  lockPassword: z.boolean().optional().describe('Turns off login by password.'),
  sudo: text().optional().describe('A sudoers rule.'),
  sshAuthorizedKeys: z.array(text(2048)).max(100).optional().describe('Public keys that may log in.'),
});
export type MachineUser = z.infer<typeof MachineUser>;

const PartitionSize = z.object({
  percentage: int32(1).max(100).describe('Its share of the disk.'),
  partitionType: text(36)
    .regex(
      /^(Linux|LinuxSwap|LinuxRAID|LVM|Fat32|NTFS|LinuxExtended|[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12})$/,
    )
    .optional()
    .describe('`Linux`, `LinuxSwap`, `LinuxRAID`, `LVM`, `Fat32`, `NTFS`, `LinuxExtended` or the GUID of a GPT type.'),
});

const Partition = z.object({
  device: text().describe('The disk.'),
  layout: z.boolean().optional().describe('Whether to make one partition that fills the disk.'),
  diskLayout: z
    .array(PartitionSize)
    .min(1)
    .max(100)
    .optional()
    .describe('The partitions to make, instead of `layout`.'),
  overwrite: z.boolean().optional().describe('Partitions the disk even if it holds data.'),
  tableType: z.enum(['mbr', 'gpt']).optional().describe('Kind of partition table.'),
});
export type Partition = z.infer<typeof Partition>;

const Filesystem = z.object({
  device: text().describe('The disk or partition.'),
  filesystem: text(128).describe('Such as `ext4`.'),
  label: text(512).optional().describe('Label of the file system.'),
  partition: text(128).optional().describe('A number, `auto`, `any` or `none`.'),
  overwrite: z.boolean().optional().describe('Formats even if a file system is there.'),
  replaceFS: text(128).optional().describe('A file system type that may be replaced.'),
  extraOpts: z.array(text()).max(100).optional().describe('Further options for mkfs.'),
});

export const commands = (when: string): z.ZodOptional<z.ZodArray<z.ZodString>> =>
  z
    .array(text(10_240))
    .max(1000)
    .optional()
    .describe(`Shell commands to run ${when}. They may use \`{{ ds.meta_data.… }}\`.`);

export const IgnitionSettings = z.object({
  containerLinuxConfig: z
    .object({
      additionalConfig: text(32_768).optional().describe('A Container Linux Config to add to the bootstrap data.'),
      strict: z.boolean().optional().describe('Refuses an unknown key or a missing mode in `additionalConfig`.'),
    })
    .optional()
    .describe('Further units, files and other settings, in the YAML that Flatcar calls a Container Linux Config.'),
});

export const MachineSetup = z.object({
  format: z
    .enum(['cloud-config', 'ignition'])
    .optional()
    .describe('Format of the bootstrap data. The default is `cloud-config`.'),
  ignition: IgnitionSettings.optional().describe('Settings for `format: ignition`.'),
  files: z.array(MachineFile).max(200).optional().describe('Files to write.'),
  users: z.array(MachineUser).max(100).optional().describe('Users to create.'),
  bootCommands: commands('early in every boot'),
  ntp: z
    .object({
      enabled: z.boolean().optional().describe('Turns time synchronisation on.'),
      servers: z.array(text(512)).max(100).optional().describe('NTP servers.'),
    })
    .optional()
    .describe('Time synchronisation.'),
  diskSetup: z
    .object({
      partitions: z.array(Partition).max(100).optional().describe('Partition tables to make.'),
      filesystems: z.array(Filesystem).max(100).optional().describe('File systems to make.'),
    })
    .optional()
    .describe('Disks to prepare.'),
  mounts: z
    .array(z.array(text(512)).max(6))
    .max(100)
    .optional()
    .describe('Mounts, each as the fields of an fstab line.'),
});
export type MachineSetup = z.infer<typeof MachineSetup>;
