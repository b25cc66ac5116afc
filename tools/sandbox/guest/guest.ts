import { execFile, type ChildProcess } from 'node:child_process';
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { UserError } from '../../../lib/process/errors.ts';
import type { Layout } from '../layout.ts';
import { launch } from '../processes/launch.ts';
import { killProcesses, runningProcesses, type SandboxProcess } from '../processes/pid-files.ts';
import { inspectProcess, readProcessFile } from '../processes/proc.ts';
import { inCgroup, processesIn, removeCgroup } from './cgroup.ts';
import type { Mount } from './disk.ts';
import { FIRST_GUEST_ID, IDS_IN_GUEST } from './image/owners.ts';
import { inSandbox, sharesNamespace } from './namespace.ts';
import { BRIDGE, interfaceOf, partitionRules, type Partition } from './network.ts';

interface GuestSpec {
  name: string;
  address: string;
  cgroup: string;
  mounts: Mount[];
}

export const GUEST_ROLE = 'guest';
export const GUEST_FILE = 'guest.json';

const POWER_ON = join(import.meta.dirname, 'scripts', 'power-on.sh');
const NAMESPACES = ['user', 'pid', 'mnt', 'uts', 'ipc', 'cgroup', 'net'];
const ENVIRONMENT = ['HOME=/root', 'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin'];
// SIGRTMIN+4, at which systemd shuts down.
const POWER_BUTTON = 38;
const SHUTDOWN_DEADLINE_MS = 60_000;

/**
 * A real machine. All its state is in its directory and the kernel, so the provider and the CLI can both control it.
 */
export class Guest {
  readonly #paths: Layout;
  readonly #dir: string;
  readonly #spec: GuestSpec;

  constructor(paths: Layout, dir: string) {
    this.#paths = paths;
    this.#dir = dir;
    this.#spec = JSON.parse(readFileSync(join(dir, GUEST_FILE), 'utf8')) as GuestSpec;
  }

  static define(paths: Layout, dir: string, spec: GuestSpec): Guest {
    // Another process may read it at any moment.
    writeFileSync(join(dir, `${GUEST_FILE}.new`), JSON.stringify(spec));
    renameSync(join(dir, `${GUEST_FILE}.new`), join(dir, GUEST_FILE));
    return new Guest(paths, dir);
  }

  get logFile(): string {
    return join(this.#dir, 'power.log');
  }

  isOn(): boolean {
    return runningProcesses(this.#paths).some((one) => this.#isOwn(one));
  }

  /** The host's pid for the guest's systemd, once that runs. */
  init(): number | undefined {
    const isFirst = (pid: number): boolean => /^NSpid:.*\s1$/m.test(readProcessFile(pid, 'status') ?? '');
    return processesIn(join(this.#spec.cgroup, 'init.scope')).find(isFirst);
  }

  powerOn(): ChildProcess {
    const { name, address, cgroup, mounts } = this.#spec;
    if (this.isOn()) throw new UserError(`${name} is already running.`);
    const { index, link, mac } = interfaceOf(address);
    const ids = [FIRST_GUEST_ID, FIRST_GUEST_ID + IDS_IN_GUEST + index].map(String);
    const script = ['bash', POWER_ON, ...ids, cgroup, BRIDGE, link, mac, ...mounts.flat()];
    const [command = '', ...args] = inSandbox(this.#paths, ['unshare', '--mount', ...script]);
    const env = { PATH: `${process.env['PATH']}:/usr/sbin:/usr/bin` };
    const { logFile } = this;
    return launch(this.#paths, {
      role: GUEST_ROLE,
      machine: name,
      address,
      command,
      args,
      env,
      cwd: this.#dir,
      logFile,
    });
  }

  /** Lets systemd stop its services, and cuts the power if that takes too long. */
  async shutDown(): Promise<void> {
    const init = this.init();
    const deadline = Date.now() + SHUTDOWN_DEADLINE_MS;
    if (init !== undefined) process.kill(init, POWER_BUTTON);
    while (init !== undefined && inspectProcess(init)?.alive && Date.now() < deadline) await sleep(100);
    await this.cutPower();
  }

  async cutPower(): Promise<void> {
    await killProcesses(this.#paths, (one) => this.#isOwn(one));
    await removeCgroup(this.#spec.cgroup);
  }

  /** Replaces the guest's current network partition. `undefined` makes the guest reachable again. */
  async partition(from: Partition | undefined): Promise<void> {
    const [command = '', ...args] = inSandbox(this.#paths, ['nft', partitionRules(this.#spec.address, from)]);
    await promisify(execFile)(command, args, { timeout: 30_000 });
  }

  /** Turns a command into one that runs as the guest's root. */
  enter(command: string[]): string[] {
    const init = this.init();
    if (init === undefined) throw new UserError(`${this.#spec.name} is not running.`);
    const shared = NAMESPACES.filter((kind) => sharesNamespace(init, kind));
    if (shared.length > 0) throw new Error(`${this.#spec.name} shares namespaces with the host: ${shared.join(', ')}`);
    const nsenter = ['nsenter', `--target=${init}`, '--all', '--root', '--wd', '--'];
    return inCgroup(join(this.#spec.cgroup, 'init.scope'), [...nsenter, 'env', '-i', ...ENVIRONMENT, ...command]);
  }

  /** The guest's etcd and API server processes, under the roles that they have on the default machines. */
  programs(): SandboxProcess[] {
    const { name: machine, address, cgroup } = this.#spec;
    return processesIn(cgroup).flatMap((pid) => {
      const role = readProcessFile(pid, 'comm')?.trim();
      return role === 'etcd' || role === 'kube-apiserver' ? { role, machine, pid, address } : [];
    });
  }

  #isOwn({ role, address }: SandboxProcess): boolean {
    return role === GUEST_ROLE && address === this.#spec.address;
  }
}
