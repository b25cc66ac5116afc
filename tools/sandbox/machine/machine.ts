import { explain } from '../../../lib/process/errors.ts';
import { runCloudInit } from './cloud-init/cloud-init.ts';
import { Host } from './host.ts';
import { prepareImage } from './image/image.ts';
import { serveShims } from './image/shim-server.ts';
import { systemctl } from './image/systemctl.ts';
import { kubeadm } from './kubeadm/kubeadm.ts';
import type { MachineOptions, SandboxMachine } from './types.ts';

export type { Launch, MachineOptions, SandboxMachine } from './types.ts';

/** Boots a machine from its bootstrap data. What kind of machine it becomes is up to that data alone. */
export function startMachine(options: MachineOptions): SandboxMachine {
  const host = new Host(options);
  const booted = boot(host).catch((error: unknown) => {
    throw new Error(host.signal.aborted ? `${options.name} was stopped before it had booted` : explain(error));
  });
  // Whoever stops a machine in mid-boot may have no more interest in the boot.
  const settled = booted.catch(() => {});
  return {
    booted,
    stop: async () => {
      await host.stop();
      await settled;
    },
  };
}

async function boot(host: Host): Promise<void> {
  if (!/^127(\.\d{1,3}){3}$/.test(host.address)) throw new Error(`${host.address} is not a 127.x address`);
  const env = prepareImage(host);
  let kubeadmFailure: unknown;
  const shimEnv = await serveShims(host, {
    systemctl: systemctl(host, env),
    kubeadm: (args) =>
      kubeadm(host, args).catch((error: unknown) => {
        kubeadmFailure = error;
        throw error;
      }),
  });
  try {
    await runCloudInit(host, { ...env, ...shimEnv });
  } catch (error) {
    // The commands after kubeadm run anyway, so the last words of the script may be about something else.
    throw kubeadmFailure ?? error;
  }
}
