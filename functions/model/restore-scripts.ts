import type { RestoreScript } from '../../lib/api/record.ts';
import type { World } from './world.ts';

/** The folder in the storage that holds the script of a machine that restores a backup, for as long as it does. */
export const restoreScriptOf = ({ record }: World, machine: string): RestoreScript | undefined =>
  record.restoreScripts?.find((script) => script.machine === machine);
