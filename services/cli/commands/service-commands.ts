import { Option, type Command } from 'commander';
import { LOG_LEVELS, type Logger } from '../../../lib/process/log.ts';
import type { Registry } from '../../../lib/process/metrics.ts';
import { addresses, host, labelValue, namespace, nonEmpty, namespacedName, seconds, wholeNumber } from './arguments.ts';
import type { CommonOptions, Service } from '../../lifecycle/service.ts';

/** The commands that start the four services, with all of their settings. */

type Start<Options> = (options: Options, log: Logger, registry: Registry) => Promise<Service>;

const REDIS_HELP = `
Environment:
  QUORATE_REDIS_URL                the queue, such as redis://:password@127.0.0.1:6379, or rediss:// for TLS
  QUORATE_REDIS_PASSWORD           takes the place of a password in the URL
  QUORATE_REDIS_SENTINEL_PASSWORD  the Sentinels' own password`;
const DASHBOARD_HELP = `  QUORATE_DASHBOARD_PASSWORD       makes people log in, as quorate, to look; needed beyond loopback
  QUORATE_DASHBOARD_ADMIN_PASSWORD for the user admin, who may also retry steps and change the queues`;

const port = wholeNumber(0, 65_535);

/** Each service is imported only when it runs: its libraries take most of a second to load. */
export function addServiceCommands(program: Command): void {
  const webhook = program.command('webhook').description('default and validate ControlPlanes and EtcdClusters');
  serve(webhook, async () => (await import('../../webhook/webhook.ts')).startWebhook, [
    kubeconfig(),
    ...address(9443),
    flag('--tls-cert <file>', 'serving certificate, in PEM', nonEmpty).makeOptionMandatory(),
    flag('--tls-key <file>', 'its private key, in PEM', nonEmpty).makeOptionMandatory(),
  ]);

  const watcher = program.command('watcher').description('queue a cluster whenever one of its objects changes');
  serve(watcher, async () => (await import('../../watcher/watcher.ts')).startWatcher, [
    kubeconfig(),
    flag('--namespace <name>', 'watch only this namespace', namespace),
    watchFilter(),
    flag('--resync-seconds <seconds>', 'how often lost probes are restored', seconds).default(60),
    flag('--lease <namespace/name>', 'stand by unless holding this Lease', namespacedName),
    flag('--lease-seconds <seconds>', 'how long a silent holder keeps the Lease', wholeNumber(2, 600)).default(15),
    flag('--lease-identity <name>', "this watcher's name in the Lease (default: host name and pid)", nonEmpty),
    flag('--webhook-secret <namespace/name>', "keep the webhook's certificate in this Secret", namespacedName),
    ...redis(watcher),
  ]);

  const worker = program.command('worker').description('take clusters from the queue and run one step for each');
  serve(worker, async () => (await import('../../worker/worker.ts')).startWorker, [
    kubeconfig(),
    flag('--namespace <name>', 'drop the clusters of any other namespace', namespace),
    watchFilter(),
    flag('--probe-seconds <seconds>', "how often a cluster's health is checked", seconds).default(10),
    flag(
      '--probes-per-second <count>',
      'the most such checks, by all workers together (default: no limit)',
      wholeNumber(1, 1000),
    ),
    flag('--concurrency <count>', 'how many jobs this worker takes at once', wholeNumber(1, 1000)).default(16),
    flag('--allow-cloud-identity <json>', "which namespaces may use the worker's cloud identity, for which storage"),
    ...redis(worker),
  ]);

  const dashboard = program
    .command('dashboard')
    .description('show the clusters, their steps and the queues in a browser');
  serve(dashboard, async () => (await import('../../dashboard/dashboard.ts')).startDashboard, [
    kubeconfig(),
    flag('--namespace <name>', 'show only this namespace', namespace),
    watchFilter(),
    ...address(3000),
    flag('--anonymous-role <role>', 'without a password, whether people may only look, or also act')
      .choices(['viewer', 'admin'])
      .default('viewer'),
    ...redis(dashboard),
  ]);
  dashboard.addHelpText('after', DASHBOARD_HELP);
}

/** `--some-flag` can also be given as `QUORATE_SOME_FLAG`. */
function flag(flags: string, description: string, parse?: (text: string) => unknown): Option {
  const option = new Option(flags, description);
  option.env(`QUORATE_${option.name().toUpperCase().replaceAll('-', '_')}`);
  return parse ? option.argParser(parse) : option;
}

function kubeconfig(): Option {
  return flag('--kubeconfig <file>', "the management cluster (default: KUBECONFIG, else the Pod's account)");
}

function watchFilter(): Option {
  return flag('--watch-filter <value>', 'only clusters with this label cluster.x-k8s.io/watch-filter', labelValue);
}

function address(usualPort: number): Option[] {
  return [
    flag('--host <address>', 'address to listen on', host).default('127.0.0.1'),
    flag('--port <port>', 'port to listen on; 0 picks a free one', port).default(usualPort),
  ];
}

function redis(command: Command): Option[] {
  command.addHelpText('after', REDIS_HELP);
  return [
    flag('--redis-sentinels <host:port,…>', "ask these for the master that the URL's host names", addresses),
    flag('--redis-ca <file>', "the CA of Redis's certificate, in PEM", nonEmpty),
    flag('--redis-cert <file>', 'a client certificate for Redis, in PEM', nonEmpty),
    flag('--redis-key <file>', 'its private key, in PEM', nonEmpty),
  ];
}

function serve<Options>(command: Command, load: () => Promise<Start<Options>>, own: Option[]): void {
  const common = [
    flag('--metrics-host <address>', 'address for metrics and probes', host).default('127.0.0.1'),
    flag('--metrics-port <port>', 'serve /metrics, /healthz and /readyz on this port', port),
    flag('--log-level <level>', 'the lowest level that is logged').choices(LOG_LEVELS).default('info'),
  ];
  for (const option of [...own, ...common]) command.addOption(option);
  command.action(async (options: Options & CommonOptions) => {
    const { runService } = await import('../../lifecycle/service.ts');
    await runService(command.name(), options, async (log, registry) => (await load())(options, log, registry));
  });
}
