import { spawn, type ChildProcess } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { explain, UserError } from '../../../lib/process/errors.ts';
import { ETCD_ENV } from '../machine/image/image.ts';

const START_DEADLINE_MS = 5 * 60_000;

/** A program did not do its job. That may be the fault of the data, of the program or of this computer. */
export class ProgramFailed extends UserError {}

interface Started {
  child: ChildProcess;
  /** Resolves when the program has ended. Unless it succeeded, the value says why it failed. */
  ended: Promise<ProgramFailed | undefined>;
}

/** A directory that only this user can enter, and the programs that run in it. They get none of the user's environment. */
export class Workspace {
  readonly signal: AbortSignal;
  readonly #directory = mkdtempSync(join(tmpdir(), 'quorate-verify-'));
  readonly #started: Started[] = [];

  constructor(signal: AbortSignal) {
    this.signal = signal;
    signal.addEventListener('abort', () => this.#kill(), { once: true });
  }

  path(name: string): string {
    return join(this.#directory, name);
  }

  write(name: string, content: string): string {
    writeFileSync(this.path(name), content, { mode: 0o600 });
    return this.path(name);
  }

  async run(program: string, args: string[]): Promise<void> {
    const failure = await this.#start(program, args).ended;
    this.signal.throwIfAborted();
    if (failure) throw failure;
  }

  /** Starts a server, and resolves once `probe` no longer rejects. */
  async serve(program: string, args: string[], probe: () => Promise<unknown>): Promise<void> {
    let failure: Error | undefined;
    void this.#start(program, args).ended.then((why) => (failure = why ?? new ProgramFailed(`${program} ended.`)));
    for (const deadline = Date.now() + START_DEADLINE_MS; ; await sleep(100, undefined, { signal: this.signal })) {
      try {
        await probe();
        return;
      } catch (error) {
        if (failure) throw failure;
        if (Date.now() > deadline) throw new ProgramFailed(`${basename(program)} did not start: ${explain(error)}`);
      }
    }
  }

  async remove(): Promise<void> {
    this.#kill();
    await Promise.all(this.#started.map(({ ended }) => ended));
    await rm(this.#directory, { recursive: true, force: true, maxRetries: 5 });
  }

  #start(program: string, args: string[]): Started {
    this.signal.throwIfAborted();
    const [cwd, logFile] = [this.#directory, this.path(`${this.#started.length}.log`)];
    const log = openSync(logFile, 'w', 0o600);
    const env = { ...ETCD_ENV, PATH: process.env['PATH'], HOME: cwd, TMPDIR: cwd };
    // Each has a process group of its own, so that what it starts can be killed with it.
    const child = spawn(program, args, { cwd, env, detached: true, stdio: ['ignore', log, log] });
    closeSync(log);
    const failure = (why: string): ProgramFailed => new ProgramFailed(`${basename(program)} failed: ${why}`);
    const ended = new Promise<ProgramFailed | undefined>((resolve) => {
      child.once('error', (error) => resolve(failure(explain(error))));
      child.once('exit', (code, cause) => resolve(code === 0 ? undefined : failure(causeIn(logFile) ?? `${cause}`)));
    });
    this.#started.push({ child, ended });
    return { child, ended };
  }

  #kill(): void {
    for (const { child } of this.#started) {
      if (child.pid !== undefined && child.exitCode === null && child.signalCode === null)
        process.kill(-child.pid, 'SIGKILL');
    }
  }
}

function causeIn(logFile: string): string | undefined {
  const lines = readFileSync(logFile, 'utf8').split('\n').filter(Boolean);
  const line = lines.findLast((each) => /^(panic|Error|F\d{4})|"level":"(fatal|panic)"/.test(each)) ?? lines.at(-1);
  return line && explain(line);
}
