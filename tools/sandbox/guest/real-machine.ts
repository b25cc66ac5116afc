import { existsSync, readFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SUCCESS_FILE } from '../../../lib/bootstrap/document.ts';
import type { Layout } from '../layout.ts';
import type { MachineSpec, SandboxMachine } from '../machine/types.ts';
import type { GuestSettings } from '../settings.ts';
import { createDisk, programMounts } from './disk.ts';
import { firstBootOf, type FirstBoot } from './first-boot.ts';
import { Guest } from './guest.ts';
import { interfaceOf, routePodsTo } from './network.ts';

const POLL_MS = 250;
// The errors of Quorate's scripts and of kubeadm, which say more than cloud-init's own account.
const BOOT_ERROR = /^(quorate: |error|\s*\[ERROR ).*/gm;

/** Boots a guest, which gives its bootstrap data to cloud-init or to Ignition. */
export function startRealMachine(paths: Layout, settings: GuestSettings, options: MachineSpec): SandboxMachine {
  const { dir, name, address, distribution } = options;
  if (distribution === 'rke2-like') throw new Error('real machines have only the kubeadm distribution');
  const mounts = programMounts(options, settings.image);
  const firstBoot = firstBootOf(options);
  createDisk(options, settings.image, mounts, firstBoot);
  const cgroup = join(settings.cgroup, interfaceOf(address).link);
  const guest = Guest.define(paths, dir, { name, address, cgroup, mounts });
  const stopping = new AbortController();
  const booted = boot(guest, options, firstBoot, stopping.signal);
  return {
    booted,
    async stop() {
      stopping.abort();
      await booted.catch(() => {});
      await guest.shutDown();
      await rm(join(dir, 'disk'), { recursive: true });
    },
  };
}

async function boot(
  guest: Guest,
  { dir, address }: MachineSpec,
  { endMarker, log }: FirstBoot,
  signal: AbortSignal,
): Promise<void> {
  await routePodsTo(address);
  const power = guest.powerOn();
  for (;;) {
    await sleep(POLL_MS, undefined, { signal });
    // A guest that is only switched off may yet be started again.
    if (power.exitCode) throw new Error(`the guest did not start: ${readFileSync(guest.logFile, 'utf8')}`);
    const init = guest.init();
    const has = (path: string): boolean => init !== undefined && existsSync(`/proc/${init}/root${path}`);
    const ended = has(endMarker);
    if (has(SUCCESS_FILE)) return;
    if (ended && has(endMarker)) throw new Error(causeIn(join(dir, 'log', log)));
  }
}

function causeIn(logFile: string): string {
  const errors = readFileSync(logFile, 'utf8').match(BOOT_ERROR) ?? ['the boot ended without the success file'];
  return `${errors.slice(-3).join(' ')} (see ${logFile})`;
}
