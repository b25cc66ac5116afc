import type { ChildProcess } from 'node:child_process';
import type { Programs } from '../programs/programs.ts';

/** Starts a process in a group of its own, with exactly `env`, and with its output appended to `logFile`. */
export type Launch = (spec: {
  role: string;
  command: string;
  args: string[];
  env: Record<string, string>;
  cwd: string;
  logFile: string;
}) => ChildProcess;

export interface MachineOptions {
  name: string;
  dir: string;
  /** A 127.x address, and the only one that the machine binds. */
  address: string;
  providerID: string;
  bootstrapData: string;
  /** The default is `kubeadm`. An `rke2-like` cluster's first server makes its own etcd CA. */
  distribution?: 'kubeadm' | 'rke2-like';
  programs: Programs;
  launch: Launch;
  /** Called once the API server is ready. The boot goes on when it resolves. */
  onServing?: () => Promise<void>;
}

export interface SandboxMachine {
  /** Resolves when the success file exists. Rejects with one line that names the cause. */
  booted: Promise<void>;
  /** Stops every process gracefully, also in mid-boot. */
  stop(): Promise<void>;
}
