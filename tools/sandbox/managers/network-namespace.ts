import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { explain, UserError } from '../../../lib/process/errors.ts';

/** Turns a command into one that runs in a network namespace, under the same pid. */
export type InNamespace = (command: string, args: string[]) => { command: string; args: string[] };

const DEADLINE_MS = 30_000;

/**
 * Makes a network namespace that has nothing but a loopback of its own. This process holds it open, so it survives a
 * restart of the programs in it. `users` names those for an error message.
 */
export async function createNetworkNamespace(users: string): Promise<InNamespace> {
  // Every address is local in the namespace, so the relay also gets connections to real machines' load balancers.
  const network = 'ip link set lo up && ip route add local default dev lo src 127.0.0.1';
  const script = `PATH=$PATH:/usr/sbin:/sbin; ${network} && echo made && read -r _`;
  const holder = spawn('unshare', ['--user', '--map-root-user', '--net', 'sh', '-c', script], { timeout: DEADLINE_MS });
  const stderr = text(holder.stderr);
  try {
    const made = await Promise.race([once(holder.stdout, 'data'), once(holder, 'exit').then(() => undefined)]);
    if (!made) throw new Error((await stderr).trim());
    const enter = ['user', 'net'].map(
      (kind) => `--${kind}=/proc/${process.pid}/fd/${openSync(`/proc/${holder.pid}/ns/${kind}`, 'r')}`,
    );
    return (command, args) => ({ command: 'nsenter', args: [...enter, '--preserve-credentials', command, ...args] });
  } catch (error) {
    const needs = 'unshare, nsenter, ip and unprivileged user namespaces';
    throw new UserError(`${users} need a network namespace, which takes ${needs}: ${explain(error)}`);
  } finally {
    holder.kill('SIGKILL');
  }
}
