import { gzipSync } from 'node:zlib';
import type { KubeadmConfigSpec } from '../api/kubeadm-config.ts';

/**
 * The commands that Quorate adds to the end of a control-plane machine's `preKubeadmCommands`. Each is one line that holds
 * a whole script, and ends in a comment by which it is told from the user's commands.
 */

const MARK = ' # added by Quorate: ';

/**
 * A shell word that expands to the script. It is compressed for the sake of EC2's 16 KiB of user data. Encoded, it also
 * can't be taken for a template.
 */
export function packedScript(script: string): string {
  return `"$(echo ${gzipSync(script, { level: 9 }).toString('base64')} | base64 -d | gzip -d)"`;
}

export const addedCommand = (name: string, script: string): string => `bash -c ${packedScript(script)}${MARK}${name}`;

export const isAddedCommand = (command: unknown): boolean =>
  typeof command === 'string' && new RegExp(`^bash -c .*${MARK}[\\w-]+$`).test(command);

export const addedCommandsIn = (spec: KubeadmConfigSpec | undefined): string[] =>
  spec?.preKubeadmCommands?.filter(isAddedCommand) ?? [];

/** Returns the spec with the user's commands, followed by these in the place of any that Quorate added before. */
export function withAddedCommands(spec: KubeadmConfigSpec | undefined, added: string[]): KubeadmConfigSpec {
  const { preKubeadmCommands: given = [], ...rest } = spec ?? {};
  const preKubeadmCommands = [...given.filter((command) => !isAddedCommand(command)), ...added];
  // Cluster API refuses an empty list.
  return preKubeadmCommands.length > 0 ? { ...rest, preKubeadmCommands } : rest;
}
