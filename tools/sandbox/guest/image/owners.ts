import { chmodSync, lchownSync, lstatSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

/** The host's ID for a guest's root. It lies above the ranges that useradd and systemd give to users and containers. */
export const FIRST_GUEST_ID = 0x7000_0000;
/** As power-on.sh maps them. */
export const IDS_IN_GUEST = 65_536;

/** Shifts the owners of a tree into the guests' range of IDs, so that root's files belong to a guest's root. */
export function giveToGuests(path: string): void {
  const stats = lstatSync(path);
  // A file with several hard links is met more than once.
  if (stats.uid >= FIRST_GUEST_ID) return;
  lchownSync(path, stats.uid + FIRST_GUEST_ID, stats.gid + FIRST_GUEST_ID);
  // A change of owner clears the setuid bit.
  if (stats.isFile()) chmodSync(path, stats.mode);
  if (stats.isDirectory()) for (const name of readdirSync(path)) giveToGuests(join(path, name));
}
