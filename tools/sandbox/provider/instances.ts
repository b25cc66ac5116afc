import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { explain } from '../../../lib/process/errors.ts';
import type { Logger } from '../../../lib/process/log.ts';
import { startRealMachine } from '../guest/real-machine.ts';
import type { Layout } from '../layout.ts';
import { startMachine, type Launch, type SandboxMachine } from '../machine/machine.ts';
import { launch } from '../processes/launch.ts';
import { killOwnProcesses } from '../processes/pid-files.ts';
import type { Programs } from '../programs/programs.ts';
import type { GuestSettings } from '../settings.ts';
import type { LocalMachine } from '../crds/provider.ts';
import type { Balancer } from './balancer.ts';
import { machineOptionsFor, userDataFor } from './behaviors.ts';

interface InstancesOptions {
  paths: Layout;
  programs: Programs;
  /** Set only when the sandbox runs real machines. */
  guests?: GuestSettings;
  nextAddress: () => string;
  /** Takes away Quorate's route to a machine. */
  makePrivate: (address: string) => Promise<void>;
  log: Logger;
  signal: AbortSignal;
}

export interface InstanceRequest {
  name: string;
  namespace: string;
  spec: LocalMachine['spec'];
  bootstrapData: string;
  version?: string;
  isControlPlane: boolean;
  /** The management cluster is to have no route to the machine. */
  privateNetwork: boolean;
  balancer: Balancer;
  apiPort: number;
  onBootEnded: () => void;
}

export type BootState = { kind: 'booting' } | { kind: 'booted' } | { kind: 'failed'; cause: string };

export interface Instance {
  readonly address: string;
  readonly providerID: string;
  readonly balancer: Balancer;
  state: BootState;
}

interface Running extends Instance {
  readonly dir: string;
  readonly cancel: AbortController;
  onBootEnded: () => void;
  machine?: SandboxMachine;
  stopped?: Promise<void>;
}

/** The machines that run, by the UID of their LocalMachine. They don't depend on the management API server. */
export class Instances {
  readonly #options: InstancesOptions;
  readonly #instances = new Map<string | undefined, Running>();

  constructor(options: InstancesOptions) {
    this.#options = options;
  }

  find(uid: string | undefined): Instance | undefined {
    return this.#instances.get(uid);
  }

  /** Links a LocalMachine that was moved or restored to the running machine of the same name, if there is one. */
  takeOver(
    uid: string | undefined,
    request: Pick<InstanceRequest, 'name' | 'namespace' | 'onBootEnded'>,
  ): Instance | undefined {
    const dir = this.#options.paths.machine(request.name, request.namespace);
    const instance = this.#instances.values().find((each) => each.dir === dir && !each.stopped);
    if (instance) this.#instances.set(uid, Object.assign(instance, { onBootEnded: request.onBootEnded }));
    return instance;
  }

  start(uid: string | undefined, request: InstanceRequest): Instance {
    const { name, namespace, balancer, onBootEnded } = request;
    const instance: Running = {
      address: this.#options.nextAddress(),
      providerID: `local:///${namespace}/${name}`,
      balancer,
      onBootEnded,
      state: { kind: 'booting' },
      dir: this.#options.paths.machine(name, namespace),
      cancel: new AbortController(),
    };
    this.#instances.set(uid, instance);
    const end = (state: BootState): void => {
      if (instance.cancel.signal.aborted) return;
      instance.state = state;
      this.#options.log.info({ machine: `${namespace}/${name}`, address: instance.address, ...state }, 'boot ended');
      instance.onBootEnded();
    };
    this.#boot(instance, request).then(
      () => end({ kind: 'booted' }),
      (error: unknown) => end({ kind: 'failed', cause: explain(error) }),
    );
    return instance;
  }

  async stop(uid: string | undefined): Promise<void> {
    const instance = this.#instances.get(uid);
    if (!instance) return;
    await (instance.stopped ??= this.#halt(instance));
    this.#instances.delete(uid);
  }

  async #boot(instance: Running, request: InstanceRequest): Promise<void> {
    const { paths, programs, guests } = this.#options;
    const { name, version, spec = {} } = request;
    const { address, providerID, balancer, dir, cancel } = instance;
    // An earlier machine of this name may have left its files.
    await rm(dir, { recursive: true, force: true });
    await mkdir(dir, { recursive: true });
    if (request.privateNetwork) await this.#options.makePrivate(address);
    await sleep((spec.bootDelaySeconds ?? 0) * 1000, undefined, { signal: cancel.signal });
    const start: Launch = (program) => {
      this.#options.signal.throwIfAborted();
      return launch(paths, { ...program, machine: name, address });
    };
    const apiServer = { host: address, port: request.apiPort };
    const onServing = (): Promise<void> => {
      if (!cancel.signal.aborted) balancer.add(apiServer);
      return Promise.resolve();
    };
    const { distribution = 'kubeadm', behaviors = [] } = spec;
    const bootstrapData = userDataFor(behaviors, request.bootstrapData);
    const special = machineOptionsFor(behaviors, address, guests !== undefined);
    const options = { name, dir, address, providerID, bootstrapData, version, programs, distribution };
    if (guests) {
      instance.machine = startRealMachine(paths, guests, options);
      if (request.isControlPlane) balancer.add(apiServer, { ready: false });
    } else {
      const onDropping = (drops: (port: number) => boolean): void => balancer.hold(address, drops(request.apiPort));
      instance.machine = startMachine({ ...options, ...special, launch: start, onServing, onDropping });
    }
    await instance.machine.booted;
  }

  async #halt({ address, balancer, dir, cancel, machine }: Running): Promise<void> {
    const { paths, log } = this.#options;
    cancel.abort();
    try {
      await balancer.drain(address);
      await machine?.stop();
    } catch (error) {
      log.warn({ address, error: explain(error) }, 'a machine did not stop gracefully');
    }
    balancer.remove(address);
    try {
      // This also ends any process that the machine's commands left in the background.
      await killOwnProcesses(paths, (one) => one.address === address);
      // The machine's logs and configuration are kept, but etcd's data takes over 100 MB.
      await rm(join(dir, 'var/lib/etcd'), { recursive: true, force: true });
    } catch (error) {
      log.error({ address, error: explain(error) }, 'a machine was not cleared away');
    }
  }
}
