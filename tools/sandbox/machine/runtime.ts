import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Loopback } from './network/loopback.ts';
import { MachineProcess, type Command } from './process.ts';
import type { MachineOptions } from './types.ts';

/**
 * What a default machine has in place of an operating system: a directory as its root, an address, and the processes
 * that it started.
 */
export class MachineRuntime {
  readonly options: MachineOptions;
  readonly root: string;
  readonly address: string;
  readonly loopback = new Loopback();
  readonly #power = new AbortController();
  readonly #processes = new Set<MachineProcess>();
  #stopped: Promise<void> | undefined;

  constructor(options: MachineOptions) {
    this.options = options;
    this.root = resolve(options.dir);
    this.address = options.address;
  }

  /** Aborts when the machine begins to stop. */
  get signal(): AbortSignal {
    return this.#power.signal;
  }

  /** Where a path of the machine really is. `..` can't lead out of the root. */
  path(machinePath: string): string {
    return join(this.root, resolve('/', machinePath));
  }

  has(machinePath: string): boolean {
    return existsSync(this.path(machinePath));
  }

  read(machinePath: string): string {
    if (!this.has(machinePath)) throw new Error(`${machinePath} is not on this machine`);
    return readFileSync(this.path(machinePath), 'utf8');
  }

  /** Returns the file's path on the real host. */
  write(machinePath: string, content: string | Buffer, { mode = 0o600, append = false } = {}): string {
    this.signal.throwIfAborted();
    const path = this.path(machinePath);
    mkdirSync(dirname(path), { recursive: true });
    (append ? appendFileSync : writeFileSync)(path, content, { mode });
    return path;
  }

  start(command: Command): MachineProcess {
    this.signal.throwIfAborted();
    const started = new MachineProcess(this.options.launch, this.root, command);
    this.#processes.add(started);
    void started.ended.then(() => this.#processes.delete(started));
    return started;
  }

  /** Rejects when the machine stops. */
  sleep(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.signal });
  }

  onStop(release: () => void): void {
    if (this.signal.aborted) release();
    else this.signal.addEventListener('abort', release, { once: true });
  }

  stop(): Promise<void> {
    return (this.#stopped ??= this.#shutDown());
  }

  /** Stops the newest process first, so that an API server still has its etcd while it finishes its requests. */
  async #shutDown(): Promise<void> {
    this.#power.abort();
    for (const running of [...this.#processes].reverse()) await running.stop();
    this.loopback.close();
  }
}
