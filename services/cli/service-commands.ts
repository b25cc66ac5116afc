import { Option, type Command } from 'commander';
import { LOG_LEVELS, type Logger, type LogLevel } from '../../lib/log.ts';
import { host, seconds, wholeNumber } from './arguments.ts';
import { runService, type Service } from './service.ts';

type Start<Options> = (options: Options, log: Logger) => Promise<Service>;

const NEEDS_REDIS = '\nEnvironment:\n  QUORATE_REDIS_URL  the queue, such as redis://:password@127.0.0.1:6379';

/** Each service is imported only when it runs: its libraries take most of a second to load. */
export function addServiceCommands(program: Command): void {
  const webhook = program.command('webhook').description('default and validate ControlPlanes and EtcdClusters');
  withAddress(withKubeconfig(webhook), 9443)
    .requiredOption('--tls-cert <file>', 'serving certificate, in PEM')
    .requiredOption('--tls-key <file>', 'its private key, in PEM');
  serve(webhook, async () => (await import('../webhook/webhook.ts')).startWebhook);

  const watcher = program.command('watcher').description('queue a cluster whenever one of its objects changes');
  withKubeconfig(watcher)
    .option('--resync-seconds <seconds>', 'how often every cluster is queued regardless', seconds, 60)
    .addHelpText('after', NEEDS_REDIS);
  serve(watcher, async () => (await import('../watcher/watcher.ts')).startWatcher);

  const worker = program.command('worker').description('take clusters from the queue and run one step for each');
  withKubeconfig(worker)
    .option('--probe-seconds <seconds>', "how often a cluster's health is checked", seconds, 10)
    .option('--concurrency <count>', 'how many clusters are worked on at once', wholeNumber(1, 1000), 16)
    .addHelpText('after', NEEDS_REDIS);
  serve(worker, async () => (await import('../worker/worker.ts')).startWorker);

  const dashboard = program.command('dashboard').description('show the queue and failed steps in a browser');
  withAddress(dashboard, 3000).addHelpText('after', NEEDS_REDIS);
  serve(dashboard, async () => (await import('../dashboard/dashboard.ts')).startDashboard);
}

function withKubeconfig(command: Command): Command {
  return command.option('--kubeconfig <file>', "the management cluster (default: KUBECONFIG, else the Pod's account)");
}

function withAddress(command: Command, port: number): Command {
  return command
    .option('--host <address>', 'address to listen on', host, '127.0.0.1')
    .option('--port <port>', 'port to listen on; 0 picks a free one', wholeNumber(0, 65_535), port);
}

function serve<Options>(command: Command, load: () => Promise<Start<Options>>): void {
  command
    .addOption(new Option('--log-level <level>', 'the least that is logged').choices(LOG_LEVELS).default('info'))
    .action((options: Options & { logLevel: LogLevel }) =>
      runService(command.name(), options.logLevel, async (log) => (await load())(options, log)),
    );
}
