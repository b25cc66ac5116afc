import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { explain, UserError } from '../../../lib/process/errors.ts';
import { launch } from '../processes/launch.ts';
import type { SandboxContext } from './context.ts';

export interface ServiceSpec {
  role: string;
  /** The name of the log file, for services that share a role. */
  name?: string;
  command: string;
  args: string[];
  env?: Record<string, string>;
  /** Called at every start and restart with the new process, which then has an IPC channel. */
  onStart?: (child: ChildProcess) => void;
}

const FIRST_RESTART_MS = 200;
const LAST_RESTART_MS = 5000;
const STEADY_MS = 2000;
const READY_DEADLINE_MS = 120_000;
const GRACE_MS = 30_000;

/** A process of the management cluster. It is started again whenever it ends, as a Pod's container is. */
export class Service {
  readonly #context: SandboxContext;
  readonly #spec: ServiceSpec;
  readonly #name: string;
  readonly #logFile: string;
  #restartMs = FIRST_RESTART_MS;
  #ending: string | undefined;
  #child: ChildProcess | undefined;
  #stopped = false;

  constructor(context: SandboxContext, spec: ServiceSpec) {
    this.#context = context;
    this.#spec = spec;
    this.#name = spec.name ?? spec.role;
    this.#logFile = context.paths.log(this.#name);
    this.#run();
  }

  untilLogged(text: string): Promise<void> {
    return this.until(() => readFileSync(this.#logFile, 'utf8').includes(text));
  }

  /** Waits for the first start to finish. It rejects if the process ends before it is ready. */
  async until(isReady: () => boolean | Promise<boolean>): Promise<void> {
    const deadline = Date.now() + READY_DEADLINE_MS;
    while (!(await isReady())) {
      if (this.#ending !== undefined) throw this.#failure(this.#ending);
      if (Date.now() > deadline) throw this.#failure(`was not ready after ${READY_DEADLINE_MS / 1000} s`);
      await sleep(50, undefined, { signal: this.#context.signal });
    }
  }

  /** Ends the process for good, as the deletion of a Pod does. */
  async stop(): Promise<void> {
    this.#stopped = true;
    const child = this.#child;
    if (!child?.kill('SIGTERM')) return;
    const deadline = setTimeout(() => child.kill('SIGKILL'), GRACE_MS);
    await once(child, 'exit');
    clearTimeout(deadline);
  }

  #run(): void {
    const { paths, network, signal } = this.#context;
    if (signal.aborted || this.#stopped) return;
    const startedAt = Date.now();
    const child = launch(paths, {
      ...this.#spec,
      machine: null,
      address: network.host,
      env: { PATH: process.env['PATH'] ?? '', HOME: paths.state, ...this.#spec.env },
      cwd: paths.state,
      logFile: this.#logFile,
      ipc: this.#spec.onStart !== undefined,
    });
    this.#child = child;
    this.#spec.onStart?.(child);
    child.once('error', (error) => this.#restart(`could not start (${explain(error)})`, startedAt));
    child.once('exit', (code, cause) => this.#restart(`ended with ${cause ?? `status ${code}`}`, startedAt));
  }

  #restart(ending: string, startedAt: number): void {
    if (this.#context.signal.aborted || this.#stopped) return;
    this.#ending = ending;
    if (Date.now() - startedAt > STEADY_MS) this.#restartMs = FIRST_RESTART_MS;
    this.#context.log.warn({ name: this.#name, ending, inMs: this.#restartMs }, 'restarting a service');
    setTimeout(() => this.#run(), this.#restartMs);
    this.#restartMs = Math.min(this.#restartMs * 2, LAST_RESTART_MS);
  }

  #failure(what: string): UserError {
    const lastLine = readFileSync(this.#logFile, 'utf8').trim().split('\n').at(-1);
    return new UserError(`${this.#name} ${what}. See ${this.#logFile}${lastLine ? `, which ends: ${lastLine}` : ''}`);
  }
}
