import { explain } from '../../../lib/process/errors.ts';
import { runCloudInit } from './cloud-init/cloud-init.ts';
import { MachineRuntime } from './runtime.ts';
import { prepareImage } from './image/image.ts';
import { serveShims } from './image/shim-server.ts';
import { systemctl } from './image/systemctl.ts';
import { kubeadm } from './kubeadm/kubeadm.ts';
import { networkPrograms } from './image/network.ts';
import type { MachineOptions, SandboxMachine } from './types.ts';

export type { Launch, MachineOptions, SandboxMachine } from './types.ts';

/** Boots a machine from its bootstrap data. What kind of machine it becomes is up to that data alone. */
export function startMachine(options: MachineOptions): SandboxMachine {
  const machine = new MachineRuntime(options);
  const booted = boot(machine).catch((error: unknown) => {
    throw new Error(machine.signal.aborted ? `${options.name} was stopped before it had booted` : explain(error));
  });
  // Whoever stops a machine in mid-boot may have no more interest in the boot.
  const settled = booted.catch(() => {});
  return {
    booted,
    stop: async () => {
      await machine.stop();
      await settled;
    },
  };
}

async function boot(machine: MachineRuntime): Promise<void> {
  if (!/^127(\.\d{1,3}){3}$/.test(machine.address)) throw new Error(`${machine.address} is not a 127.x address`);
  const env = prepareImage(machine);
  let kubeadmFailure: unknown;
  const shimEnv = await serveShims(machine, {
    ...networkPrograms(machine),
    systemctl: systemctl(machine, env),
    kubeadm: (args) =>
      kubeadm(machine, args).catch((error: unknown) => {
        kubeadmFailure = error;
        throw error;
      }),
  });
  // Services call the stand-ins too.
  Object.assign(env, shimEnv);
  try {
    await runCloudInit(machine, env);
  } catch (error) {
    // The commands after kubeadm run anyway, so the script's last output may be about something else.
    throw kubeadmFailure ?? error;
  }
}
