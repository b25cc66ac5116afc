import { readFileSync } from 'node:fs';
import { explain, UserError } from '../../lib/process/errors.ts';
import type { Layout } from './layout.ts';
import { runningProcesses } from './processes/pid-files.ts';
import type { Programs } from './programs/programs.ts';

/** What `up` and the supervisor tell each other. */

export interface Settings {
  programs: Programs;
  /** The path of MinIO, which need not be installed until the storage is used. */
  minio: string;
  /** The directory of Cluster API's own programs. Without it, the stand-in runs. */
  clusterApi?: string;
  /** The directory of the sandbox that runs this one's machines and load balancers. */
  machinesIn?: string;
  /** Set only with real machines. With `machinesIn`, these are the settings of that other sandbox. */
  guests?: GuestSettings;
  workers: number;
  probeSeconds: number;
  withOperator: boolean;
  withProvider: boolean;
  outsideWebhookPort?: number;
  tiedToParent: boolean;
  auditReads?: boolean;
}

/** What real machines boot from. Plain JSON, so that it can be handed to another process. */
export interface MachineImage {
  /** Debian's root file system, which every guest shares and none changes. */
  root: string;
  /** As in `Programs`, with Debian's etcd added. */
  etcd: Record<string, string>;
  /** An OCI layout for each container image. */
  containers: string[];
}

export interface GuestSettings {
  image: MachineImage;
  /** The directory of the cgroup that holds all of the sandbox's processes. */
  cgroup: string;
}

export interface Endpoints {
  redisUrl: string;
  dashboardUrl: string;
  storageUrl: string;
}

export type Report = { kind: 'progress'; message: string } | { kind: 'ready' } | { kind: 'failed'; message: string };

export const SUPERVISOR = 'supervisor';

export function readSettings(paths: Layout): Settings {
  const { dir } = paths;
  try {
    return JSON.parse(readFileSync(paths.settings, 'utf8')) as Settings;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EACCES') {
      throw new UserError(`The sandbox in ${dir} belongs to another user: ${explain(error)}`);
    }
    throw new UserError(`There is no sandbox in ${dir}. Start one with: quorate sandbox up --dir ${dir}`);
  }
}

export function readEndpoints(paths: Layout): Endpoints {
  return JSON.parse(readFileSync(paths.endpoints, 'utf8')) as Endpoints;
}

/** The guests that this sandbox runs itself. */
export function ownGuests({ guests, machinesIn }: Settings): GuestSettings | undefined {
  return machinesIn === undefined ? guests : undefined;
}

/** Returns the supervisor's pid, and throws if the sandbox is not running. */
export function runningSupervisor(paths: Layout): number {
  readSettings(paths);
  const supervisor = runningProcesses(paths).find(({ role }) => role === SUPERVISOR);
  if (!supervisor) throw new UserError(`The sandbox in ${paths.dir} is not running.`);
  return supervisor.pid;
}
