import type { ChildProcess } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { UserError } from '../../lib/errors.ts';
import { lockDirectory, prepareDirectory, requireSandbox } from './directory.ts';
import { layout, type Layout } from './layout.ts';
import { checkRelease } from './managers/release.ts';
import { launch } from './processes/launch.ts';
import { killProcesses, runningProcesses, type SandboxProcess } from './processes/ledger.ts';
import type { Programs } from './programs/programs.ts';
import type { Endpoints, Report, Settings } from './settings.ts';

export { layout, type Layout, type SandboxProcess };

export interface SandboxOptions {
  dir: string;
  programs: Programs;
  /** A directory with Cluster API's own managers and manifests, which then run in place of the stand-in. */
  clusterApi?: string;
  /** A running sandbox that runs this one's machines beside its own, so that a cluster can move between the two. */
  machinesIn?: string;
  /** The default is 2. */
  workers?: number;
  /** How often a settled cluster is looked at. The default is 10. */
  probeSeconds?: number;
  /** Stops the sandbox when this process ends, however it ends. */
  tiedToParent?: boolean;
  /** `false` leaves out Redis and Quorate's services and webhook, so that only Cluster API and the provider act. */
  withOperator?: boolean;
  /** `false` leaves LocalClusters and LocalMachines to another process. */
  withProvider?: boolean;
  /** Without the operator: installs its permissions all the same, and registers a webhook on this port of 127.0.0.1. */
  outsideWebhookPort?: number;
  onProgress?: (message: string) => void;
  /** Abandons the start. */
  signal?: AbortSignal;
}

export type SandboxEnv = Record<'KUBECONFIG' | 'QUORATE_REDIS_URL' | 'QUORATE_DASHBOARD_URL' | 'PATH', string>;

export const DEFAULT_WORKERS = 2;
const MAX_WORKERS = 32;
const SUPERVISOR = 'supervisor';

/** Resolves once the management cluster is ready. If it rejects, nothing that it started is left running. */
export async function sandboxUp(options: SandboxOptions): Promise<SandboxEnv> {
  const settings = settingsFrom(options);
  const paths = layout(options.dir);
  const supervisor = await startSupervisor(paths, settings);
  try {
    await untilReady(supervisor, paths, options);
  } catch (error) {
    await sandboxDown(paths.dir);
    throw error;
  }
  // The channel stays open, because its closing is how a tied supervisor learns that this process has gone.
  supervisor.channel?.unref();
  supervisor.unref();
  return sandboxEnv(paths.dir);
}

export function sandboxEnv(dir: string): SandboxEnv {
  const paths = layout(dir);
  if (!sandboxProcesses(dir).some(({ role }) => role === SUPERVISOR)) {
    throw new UserError(`The sandbox in ${paths.dir} is not running.`);
  }
  if (!existsSync(paths.endpoints)) throw new UserError(`The sandbox in ${paths.dir} is still starting.`);
  const { redisUrl, dashboardUrl } = JSON.parse(readFileSync(paths.endpoints, 'utf8')) as Endpoints;
  const inherited = (process.env['PATH'] ?? '').split(delimiter).filter((entry) => entry && entry !== paths.bin);
  return {
    KUBECONFIG: paths.kubeconfig,
    QUORATE_REDIS_URL: redisUrl,
    QUORATE_DASHBOARD_URL: dashboardUrl,
    PATH: [paths.bin, ...inherited].join(delimiter),
  };
}

/** The processes that are alive now, oldest first. */
export function sandboxProcesses(dir: string): SandboxProcess[] {
  const paths = layout(dir);
  requireSandbox(paths);
  return runningProcesses(paths);
}

/** Resolves when every process has gone. The files stay. */
export async function sandboxDown(dir: string): Promise<void> {
  const paths = layout(dir);
  requireSandbox(paths);
  // The supervisor goes first, or it would restart the others.
  await killProcesses(paths, ({ role }) => role === SUPERVISOR);
  await killProcesses(paths, () => true);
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
  const machinesIn = options.machinesIn === undefined ? undefined : checkHost(options.machinesIn);
  return {
    programs,
    clusterApi,
    machinesIn,
    workers,
    probeSeconds,
    withOperator,
    withProvider,
    outsideWebhookPort,
    tiedToParent,
  };
}

function checkHost(dir: string): string {
  const paths = layout(dir);
  sandboxEnv(dir);
  const { machinesIn } = JSON.parse(readFileSync(paths.settings, 'utf8')) as Settings;
  return machinesIn === undefined ? paths.dir : checkHost(machinesIn);
}

async function startSupervisor(paths: Layout, settings: Settings): Promise<ChildProcess> {
  const unlock = await lockDirectory(paths);
  try {
    prepareDirectory(paths, settings);
    return launch(paths, {
      role: SUPERVISOR,
      machine: null,
      address: null,
      command: process.execPath,
      args: [join(import.meta.dirname, 'supervisor', 'main.ts'), paths.dir],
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
