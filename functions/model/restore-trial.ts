import { ANNOTATION } from '../../lib/api/names.ts';
import { predatesRestore } from './etcd.ts';
import type { MachineFacts, World } from './world.ts';

/**
 * A restore of stacked etcd tries its first machine while the old ones still serve. That trial machine restores the
 * backup, reports the result through the storage, and starts no etcd and no API server until Quorate tells it to.
 *
 * Its annotation names the backup while it waits, is empty while it is being told to start, and is then removed.
 */

export const trialBackupOf = ({ annotations }: MachineFacts): string | undefined =>
  annotations[ANNOTATION.restoreTrial];

/** It has never served, so destroying it loses nothing. */
export const isWaitingToStart = (machine: MachineFacts): boolean => Boolean(trialBackupOf(machine));

export const trialMachineAmong = <T extends MachineFacts>(
  world: Pick<World, 'record'>,
  machines: readonly T[],
): T | undefined => machines.find((each) => trialBackupOf(each) !== undefined && !predatesRestore(world, each));
