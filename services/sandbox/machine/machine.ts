import type { MachineOptions, SandboxMachine } from './types.ts';

export type { Launch, MachineOptions, SandboxMachine } from './types.ts';

export function startMachine(options: MachineOptions): SandboxMachine {
  return { booted: Promise.reject(new Error(`${options.name} cannot boot yet`)), stop: () => Promise.resolve() };
}
