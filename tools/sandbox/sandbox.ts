import type { ChildProcess } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { delimiter, join } from 'node:path';
import { UserError } from '../../lib/process/errors.ts';
import { lockDirectory, prepareDirectory } from './directory.ts';
import { ownCgroup, removeCgroup } from './guest/cgroup.ts';
import { guestsOf } from './guest/find.ts';
import { inSandbox } from './guest/namespace.ts';
import { layout, type Layout } from './layout.ts';
import { checkRelease } from './managers/release.ts';
import { launch } from './processes/launch.ts';
import { killProcesses, runningProcesses, type SandboxProcess } from './processes/pid-files.ts';
import type { Programs } from './programs/programs.ts';
import { ownGuests, readEndpoints, readSettings, runningSupervisor, SUPERVISOR } from './settings.ts';
import type { MachineImage, Report, Settings } from './settings.ts';
import { minioPath } from './storage/minio.ts';

export { layout, type Layout, type SandboxProcess };

export interface SandboxOptions {
  dir: string;
  programs: Programs;
  /** A directory with Cluster API's own managers and manifests, which then run in place of the stand-in. */
  clusterApi?: string;
  /** A running sandbox that runs this one's machines beside its own, so that a cluster can move between the two. */
  machinesIn?: string;
  /** Makes the machines real, and gives the sandbox a network namespace of its own. `prepareMachines` gives it. */
  image?: MachineImage;
  /** With `image`: this process has made itself a network namespace, which the sandbox is to share. */
  inCallersNetwork?: boolean;
  /** The default is 2. */
  workers?: number;
  /** How often a settled cluster is reconciled. The default is 10. */
  probeSeconds?: number;
  /** Stops the sandbox when this process ends, however it ends. */
  tiedToParent?: boolean;
  /** `false` leaves out Redis and Quorate's services and webhook, so that only Cluster API and the provider act. */
  withOperator?: boolean;
  /** `false` leaves LocalClusters and LocalMachines to another process. */
  withProvider?: boolean;
  /** Without the operator: installs its permissions all the same, and registers a webhook on this port of 127.0.0.1. */
  outsideWebhookPort?: number;
  /** Has the audit log show every request, and not only the writes. */
  auditReads?: boolean;
  onProgress?: (message: string) => void;
  /** Abandons the start. */
  signal?: AbortSignal;
}

export type SandboxEnv = Record<
  'KUBECONFIG' | 'QUORATE_REDIS_URL' | 'QUORATE_DASHBOARD_URL' | 'QUORATE_STORAGE_URL' | 'PATH',
  string
>;

export const DEFAULT_WORKERS = 2;
const MAX_WORKERS = 32;

/** Resolves once the management cluster is ready. If it rejects, nothing that it started is left running. */
export async function sandboxUp(options: SandboxOptions): Promise<SandboxEnv> {
  const settings = settingsFrom(options);
  const paths = layout(options.dir);
  const supervisor = await startSupervisor(paths, settings, networkEntry(options, settings));
  let dashboardUrl: string | undefined;
  try {
    await untilReady(supervisor, paths, options);
    if (settings.guests && settings.withOperator) dashboardUrl = await forwardDashboard(supervisor);
  } catch (error) {
    await sandboxDown(paths.dir);
    throw error;
  }
  // The channel stays open, because its closing is how a tied supervisor learns that this process has gone.
  supervisor.channel?.unref();
  supervisor.unref();
  return { ...sandboxEnv(paths.dir), ...(dashboardUrl && { QUORATE_DASHBOARD_URL: dashboardUrl }) };
}

export function sandboxEnv(dir: string): SandboxEnv {
  const paths = layout(dir);
  runningSupervisor(paths);
  if (!existsSync(paths.endpoints)) throw new UserError(`The sandbox in ${paths.dir} is still starting.`);
  const { redisUrl, dashboardUrl, storageUrl } = readEndpoints(paths);
  const inherited = (process.env['PATH'] ?? '').split(delimiter).filter((entry) => entry && entry !== paths.bin);
  return {
    KUBECONFIG: paths.kubeconfig,
    QUORATE_REDIS_URL: redisUrl,
    QUORATE_DASHBOARD_URL: dashboardUrl,
    QUORATE_STORAGE_URL: storageUrl,
    PATH: [paths.bin, ...inherited].join(delimiter),
  };
}

/** The processes that are alive now, oldest first, and then the etcd and API servers inside real machines. */
export function sandboxProcesses(dir: string): SandboxProcess[] {
  const paths = layout(dir);
  const guests = ownGuests(readSettings(paths)) ? guestsOf(paths) : [];
  return [...runningProcesses(paths), ...guests.flatMap((guest) => guest.programs())];
}

/** Resolves when every process has ended. The sandbox's files are kept. */
export async function sandboxDown(dir: string): Promise<void> {
  const paths = layout(dir);
  const guests = ownGuests(readSettings(paths));
  // The supervisor goes first, or it would restart the others.
  await killProcesses(paths, ({ role }) => role === SUPERVISOR);
  await killProcesses(paths, () => true);
  if (guests) await removeCgroup(guests.cgroup);
}

function settingsFrom(options: SandboxOptions): Settings {
  const { dir, programs, workers = DEFAULT_WORKERS, probeSeconds = 10 } = options;
  if (process.platform !== 'linux') throw new UserError('The sandbox runs on Linux only.');
  if (dir === '') throw new UserError("The sandbox's directory must not be an empty string.");
  if (!Number.isInteger(workers) || workers < 1 || workers > MAX_WORKERS) {
    throw new UserError(`The number of workers must be a whole number from 1 to ${MAX_WORKERS}, not ${workers}.`);
  }
  if (!(probeSeconds > 0)) throw new UserError(`The probe interval must be above 0 seconds, not ${probeSeconds}.`);
  const { withOperator = true, withProvider = true, tiedToParent = false, outsideWebhookPort } = options;
  const clusterApi = options.clusterApi === undefined ? undefined : checkRelease(options.clusterApi);
  const machinesIn = options.machinesIn === undefined ? undefined : providingSandbox(options.machinesIn);
  const cgroup = (): string => join(ownCgroup() ?? '', `quorate-${randomBytes(6).toString('hex')}`);
  const { image } = options;
  const guests =
    machinesIn === undefined ? image && { image, cgroup: cgroup() } : readSettings(layout(machinesIn)).guests;
  return {
    programs,
    minio: minioPath(),
    clusterApi,
    machinesIn,
    guests,
    workers,
    probeSeconds,
    withOperator,
    withProvider,
    outsideWebhookPort,
    tiedToParent,
    auditReads: options.auditReads,
  };
}

function providingSandbox(dir: string): string {
  const paths = layout(dir);
  sandboxEnv(dir);
  const { machinesIn } = readSettings(paths);
  return machinesIn === undefined ? paths.dir : providingSandbox(machinesIn);
}

/** The prefix that runs a command in the sandbox's network namespace, if the sandbox has one. */
function networkEntry({ inCallersNetwork }: SandboxOptions, { guests, machinesIn }: Settings): string[] {
  if (machinesIn !== undefined) return inSandbox(layout(machinesIn), []);
  return guests && !inCallersNetwork ? ['unshare', '--net'] : [];
}

/** A socket stays in the network namespace where it was made, so the supervisor can serve this one to a browser. */
async function forwardDashboard(supervisor: ChildProcess): Promise<string> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => supervisor.send('dashboard', server, resolve));
  server.close();
  return `http://127.0.0.1:${port}`;
}

async function startSupervisor(paths: Layout, settings: Settings, entry: string[]): Promise<ChildProcess> {
  const [command, ...args] = [
    ...entry,
    process.execPath,
    join(import.meta.dirname, 'supervisor', 'main.ts'),
    paths.dir,
  ];
  const unlock = await lockDirectory(paths);
  try {
    prepareDirectory(paths, settings);
    return launch(paths, {
      role: SUPERVISOR,
      machine: null,
      address: null,
      command,
      args,
      env: { PATH: process.env['PATH'] ?? '' },
      cwd: paths.dir,
      logFile: paths.log(SUPERVISOR),
      ipc: true,
    });
  } finally {
    unlock();
  }
}

function untilReady(supervisor: ChildProcess, paths: Layout, { onProgress, signal }: SandboxOptions): Promise<void> {
  return new Promise((resolve, reject) => {
    const fail = (message: string): void => reject(new UserError(`The sandbox did not start: ${message}`));
    supervisor.on('message', (report: Report) => {
      if (report.kind === 'progress') onProgress?.(report.message);
      else if (report.kind === 'ready') resolve();
      else fail(report.message);
    });
    supervisor.once('error', (error) => fail(error.message));
    supervisor.once('disconnect', () => fail(`its supervisor ended. See ${paths.log(SUPERVISOR)}`));
    signal?.addEventListener('abort', () => fail('interrupted.'), { once: true });
    if (signal?.aborted) fail('interrupted.');
  });
}
