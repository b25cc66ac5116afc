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

/** What every machine is made from. */
export interface MachineSpec {
  name: string;
  dir: string;
  /** Unless the machine is real, it is in 127.0.0.0/8. */
  address: string;
  providerID: string;
  bootstrapData: string;
  /** The Machine's Kubernetes version, if it has one. */
  version?: string;
  /** The default is `kubeadm`. An `rke2-like` cluster's first server makes its own etcd CA. */
  distribution?: 'kubeadm' | 'rke2-like';
  programs: Programs;
}

/** For a machine that is made of processes of the host. */
export interface MachineOptions extends MachineSpec {
  launch: Launch;
  /** A second address, on the interface with the default route. */
  publicAddress?: string;
  /** Each entry of `runcmd` runs in a shell of its own, and the first that fails ends the boot. */
  separateShells?: boolean;
  /** The Node is registered without a provider ID, which is left to a cloud controller manager. */
  externalCloudProvider?: boolean;
  /** Called once the API server is ready. The boot goes on when it resolves. */
  onServing?: () => Promise<void>;
  /** Called after each iptables command, with a test of whether the machine now drops the packets for a port. */
  onDropping?: (drops: (port: number) => boolean) => void;
}

export interface SandboxMachine {
  /** Resolves when the success file exists. Rejects with one line that names the cause. */
  booted: Promise<void>;
  /** Stops every process gracefully, also in mid-boot. */
  stop(): Promise<void>;
}
