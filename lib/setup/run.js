import { spawn } from 'node:child_process';
import { SetupError } from './setup-error.js';

/** @type {readonly NodeJS.Signals[]} */
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];
const KEPT_OUTPUT = 2000;

/**
 * @typedef {object} RunOptions
 * @property {string} what The task, as it is named to a person: "Installing etcd 3.4.16".
 * @property {number} minutes The deadline.
 * @property {number} lock The descriptor of the lock that covers the task. The program inherits it, so that
 *   if this process is killed outright, the next set-up waits for the orphan and doesn't race it.
 * @property {string} [cwd]
 * @property {NodeJS.ProcessEnv} [env]
 */

/**
 * Runs one set-up program to its end, and shows its output only if it fails. It gets a process
 * group of its own, so that a deadline or a signal also ends whatever it started.
 *
 * @type {(program: string, args: string[], options: RunOptions) => Promise<void>}
 */
export function run(program, args, { what, minutes, lock, cwd, env }) {
  return new Promise((resolve, reject) => {
    /** @type {string | undefined} */
    let cause;
    /** @type {NodeJS.Signals | undefined} */
    let received;
    let output = '';

    /** @type {(why: string) => void} */
    const stop = (why) => {
      cause ??= why;
      try {
        if (child.pid !== undefined) process.kill(-child.pid, 'SIGKILL');
      } catch {
        // It has already gone.
      }
    };
    /** @type {(signal: NodeJS.Signals) => void} */
    const interrupt = (signal) => {
      received = signal;
      stop('was interrupted');
    };
    for (const signal of STOP_SIGNALS) process.on(signal, interrupt);
    const deadline = setTimeout(() => stop(`did not finish in ${minutes} minutes`), minutes * 60_000);

    const child = spawn(program, args, { cwd, env, detached: true, stdio: ['ignore', 'pipe', 'pipe', lock] });
    for (const stream of [child.stdout, child.stderr]) {
      stream?.setEncoding('utf8').on('data', (text) => (output = `${output}${text}`.slice(-KEPT_OUTPUT)));
    }
    child.on('error', (error) => (cause = `could not start (${error.message})`));
    child.on('close', (code) => {
      clearTimeout(deadline);
      for (const signal of STOP_SIGNALS) process.off(signal, interrupt);
      // Listening took away the signal's default effect; give it back unless the caller handles it.
      if (received && process.listenerCount(received) === 0) process.kill(process.pid, received);
      if (code === 0 && cause === undefined) return resolve();
      const said = output.trim() && !received ? ` ${program} said:\n${output.trim()}` : '';
      reject(new SetupError(`${what} ${cause ?? 'failed'}.${said}`));
    });
  });
}
