import type { ChildProcess } from 'node:child_process';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Launch } from './types.ts';

export interface Command {
  role: string;
  command: string;
  args: string[];
  env: Record<string, string>;
}

/** An exit code, or else the signal or the error that ended it. */
export type ExitStatus = number | string;

const GRACE_MS = 5000;
// How Go programs and the etcd machine's scripts say why they give up.
const FATAL_LINE = /^(?:quorate: |Error: |flag provided but|invalid .*value|F\d{4} )|"command failed"| C \| |"fatal"/;

/** One process of a machine, with its output in `<role>.log`. */
export class MachineProcess {
  readonly ended: Promise<ExitStatus>;
  readonly #role: string;
  readonly #child: ChildProcess;
  readonly #logFile: string;
  readonly #logStart: number;
  #exitStatus: ExitStatus | undefined;

  constructor(launch: Launch, root: string, command: Command) {
    this.#role = command.role;
    this.#logFile = join(root, `${command.role}.log`);
    this.#logStart = statSync(this.#logFile, { throwIfNoEntry: false })?.size ?? 0;
    this.#child = launch({ ...command, cwd: root, logFile: this.#logFile });
    this.ended = new Promise((resolve) => {
      const end = (exitStatus: ExitStatus): void => resolve((this.#exitStatus ??= exitStatus));
      this.#child.once('exit', (code, signal) => {
        // Kill what the script left in the background now, before the process group's ID can be reused.
        this.#signal('SIGKILL');
        end(code ?? signal ?? 0);
      });
      this.#child.on('error', (error) => end(error.message));
    });
  }

  get running(): boolean {
    return this.#exitStatus === undefined;
  }

  /** Why the process ended, quoting its log if that gives a reason. */
  exitReason(): string {
    if (typeof this.#exitStatus === 'string') return `${this.#role} ended: ${this.#exitStatus}`;
    const output = existsSync(this.#logFile) ? readFileSync(this.#logFile).subarray(this.#logStart).toString() : '';
    const lines = output.split('\n').filter((line) => line.trim() !== '');
    const words = lines.findLast((line) => FATAL_LINE.test(line)) ?? lines.at(-1);
    if (words?.startsWith('quorate: ')) return words.slice('quorate: '.length);
    return `${this.#role} exited with ${this.#exitStatus}${words === undefined ? '' : `: ${words}`}`;
  }

  async stop(): Promise<void> {
    this.#signal('SIGTERM');
    // A stopped process would not act on SIGTERM.
    this.#signal('SIGCONT');
    const deadline = setTimeout(() => this.#signal('SIGKILL'), GRACE_MS);
    await this.ended;
    clearTimeout(deadline);
  }

  #signal(signal: NodeJS.Signals): void {
    if (!this.running || this.#child.pid === undefined) return;
    try {
      process.kill(-this.#child.pid, signal);
    } catch {
      this.#child.kill(signal);
    }
  }
}
