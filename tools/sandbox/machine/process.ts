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
export type Ending = number | string;

const GRACE_MS = 5000;
// How Go programs and the etcd machine's scripts say why they give up.
const COMPLAINT = /^(?:quorate: |Error: |flag provided but|invalid .*value|F\d{4} )|"command failed"| C \| |"fatal"/;

/** One process of a machine, with its output in `<role>.log`. */
export class MachineProcess {
  readonly ended: Promise<Ending>;
  readonly #role: string;
  readonly #child: ChildProcess;
  readonly #logFile: string;
  readonly #logStart: number;
  #ending: Ending | undefined;

  constructor(launch: Launch, root: string, command: Command) {
    this.#role = command.role;
    this.#logFile = join(root, `${command.role}.log`);
    this.#logStart = statSync(this.#logFile, { throwIfNoEntry: false })?.size ?? 0;
    this.#child = launch({ ...command, cwd: root, logFile: this.#logFile });
    this.ended = new Promise((resolve) => {
      const end = (ending: Ending): void => resolve((this.#ending ??= ending));
      this.#child.once('exit', (code, signal) => {
        // What a script left in the background goes with it, while the group's ID can't yet be another's.
        this.#signal('SIGKILL');
        end(code ?? signal ?? 0);
      });
      this.#child.on('error', (error) => end(error.message));
    });
  }

  get running(): boolean {
    return this.#ending === undefined;
  }

  /** Why it ended, in its own words where it left any. */
  epitaph(): string {
    if (typeof this.#ending === 'string') return `${this.#role} ended: ${this.#ending}`;
    const output = existsSync(this.#logFile) ? readFileSync(this.#logFile).subarray(this.#logStart).toString() : '';
    const lines = output.split('\n').filter((line) => line.trim() !== '');
    const words = lines.findLast((line) => COMPLAINT.test(line)) ?? lines.at(-1);
    if (words?.startsWith('quorate: ')) return words.slice('quorate: '.length);
    return `${this.#role} exited with ${this.#ending}${words === undefined ? '' : `: ${words}`}`;
  }

  async stop(): Promise<void> {
    this.#signal('SIGTERM');
    // A frozen process would not act on it.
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
