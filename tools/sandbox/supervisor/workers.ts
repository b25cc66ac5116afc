import { CLIENT_PORT } from '../../../lib/etcd/endpoints.ts';
import { createNetworkNamespace } from '../managers/network-namespace.ts';
import { PORTS } from '../network.ts';
import type { SandboxContext } from '../management/context.ts';
import { operatorService, READY } from '../management/operator.ts';
import { Service, type ServiceSpec } from '../management/service.ts';

/** The other services' metrics come before those of the workers. */
export const FIRST_SLOT = 3;

/** Runs Quorate's workers, and decides which machines they can reach. */
export class Workers {
  readonly ready: Promise<unknown>;
  readonly #context: SandboxContext;
  readonly #redisUrl: string;
  #services: Service[];
  readonly #unreachable = new Set<string>();
  #isolated: Promise<void> | undefined;

  constructor(context: SandboxContext, redisUrl: string) {
    this.#context = context;
    this.#redisUrl = redisUrl;
    this.#services = this.#specs(context.network.host).map((spec) => new Service(context, spec));
    this.ready = Promise.all(this.#services.map((service) => service.untilLogged(READY)));
  }

  /** Once this resolves, no worker gets an answer from the machine at `address`. */
  cutOffFrom(address: string): Promise<void> {
    this.#unreachable.add(address);
    return (this.#isolated ??= this.#isolate());
  }

  /** Without root there is no packet filter, so the workers move to a network namespace whose only way out is a relay. */
  async #isolate(): Promise<void> {
    // This loads the Kubernetes client, which is slow, so a sandbox's start does without it.
    const { startRelay } = await import('../managers/relay.ts');
    const inNamespace = await createNetworkNamespace('On a private network, the workers');
    // The relay delivers inbound connections to this address.
    const specs = this.#specs('127.0.0.1');
    await Promise.all(this.#services.map((service) => service.stop()));
    await startRelay(this.#context, inNamespace, {
      name: 'workers-relay',
      inboundPorts: specs.map((_, index) => PORTS.metrics + FIRST_SLOT + index),
      outboundPorts: [PORTS.redis, PORTS.storage, CLIENT_PORT],
      unreachable: this.#unreachable,
    });
    this.#services = specs.map(
      (spec) => new Service(this.#context, { ...spec, ...inNamespace(spec.command, spec.args) }),
    );
  }

  #specs(metricsHost: string): ServiceSpec[] {
    const { workers, probeSeconds } = this.#context.settings;
    const own = { 'probe-seconds': probeSeconds, 'metrics-host': metricsHost };
    return Array.from({ length: workers }, (_, index) => ({
      ...operatorService(this.#context, this.#redisUrl, 'worker', FIRST_SLOT + index, own),
      name: `worker-${index + 1}`,
    }));
  }
}
