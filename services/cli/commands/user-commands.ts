import { Argument, Option, type Command } from 'commander';
import { clusterName, duration, nonEmpty, objectName } from './arguments.ts';
import { moment } from './moment.ts';
import { keyChoices } from './rotated-keys.ts';
import { COMMAND_EXITS, type CommandName, type ExitOf } from '../actions/exit-codes.ts';
import type { Connection, Session } from '../actions/session.ts';

/** The commands that people run against a management cluster. Each is imported only when it runs. */

type Run<Name extends CommandName, Options> = (session: Session, options: Options) => Promise<ExitOf<Name>>;

interface Definition<Name extends CommandName, Options> {
  description: string;
  cluster?: '<cluster>' | '[cluster]';
  options?: Option[];
  examples: string[];
  /** It is absent if `--storage` is mandatory. */
  load?(): Promise<Run<Name, Options>>;
  /** What runs instead if `--storage` is given. It needs no management cluster, and no kubeconfig is read. */
  loadWithoutCluster?(): Promise<(options: Options & { storage: string[] }) => Promise<ExitOf<Name>>>;
}

export function addUserCommands(program: Command): void {
  define(program, 'status', {
    description: 'list the clusters, or show the details of one',
    cluster: '[cluster]',
    options: [
      allNamespaces(),
      new Option('-w, --watch', 'show it again whenever it changes'),
      new Option('--check', 'exit with 2 unless every cluster shown is settled').conflicts('watch'),
      output(),
    ],
    examples: ['-A', 'demo --watch', 'demo -o json'],
    load: async () => (await import('../actions/status.ts')).status,
  });
  define(program, 'plan', {
    description: 'show the steps that applying a file would cause, and change nothing',
    options: [files().makeOptionMandatory(), output()],
    examples: ['-f cluster.yaml', '-f etcd.yaml -f control-plane.yaml -o json'],
    load: async () => (await import('../actions/plan.ts')).planFiles,
  });
  define(program, 'doctor', {
    description: 'check a cluster, or the clusters in a file, for what would fail, and change nothing',
    cluster: '[cluster]',
    options: [files(), output()],
    examples: ['-f cluster.yaml', 'demo', 'demo -o json'],
    load: async () => (await import('../actions/doctor.ts')).doctor,
  });
  addRollout(program.command('rollout').description("follow, pause, resume, restart or hasten a cluster's rollout"));
  addRotate(program);
  addRecovery(program);
  define(program, 'kubeconfig', {
    description: "print the kubeconfig of a cluster's administrator",
    cluster: '<cluster>',
    examples: ['demo > demo.kubeconfig'],
    load: async () => (await import('../actions/kubeconfig.ts')).kubeconfig,
  });
  define(program, 'report', {
    description: 'print a support bundle with no secret in it',
    cluster: '[cluster]',
    options: [
      allNamespaces(),
      new Option('--messages', 'add the text of conditions and Events, which may quote anything: read it first'),
      output().default('yaml'),
    ],
    examples: ['demo > report.yaml', '-A -o json > report.json'],
    load: async () => (await import('../actions/report.ts')).report,
  });
}

function addRollout(rollout: Command): void {
  define(rollout, 'rollout status', {
    description: 'wait until the cluster is settled',
    cluster: '<cluster>',
    options: waiting('print its progress, and return'),
    examples: ['demo', 'demo --timeout 30m'],
    load: async () => (await import('../actions/rollout-status.ts')).rolloutStatus,
  });
  const changes = [
    ['pause', 'stop replacing outdated machines, and let repairs go on'],
    ['resume', 'go on with a paused rollout'],
    ['restart', 'replace every machine'],
    ['now', 'let the present rollout go now, without waiting for its window or its turn'],
  ] as const;
  for (const [verb, description] of changes) {
    define(rollout, `rollout ${verb}`, {
      description,
      cluster: '<cluster>',
      examples: ['demo'],
      load: async () => (await import('../actions/rollout.ts'))[verb],
    });
  }
}

function addRotate(program: Command): void {
  define(program, 'rotate', {
    description: "replace a cluster's CAs or its service-account key while it runs, and follow the phases",
    cluster: '<cluster>',
    options: [
      new Option('--ca <names>', 'etcd, cluster, front-proxy, service-account or all, separated by commas')
        .argParser(keyChoices)
        .makeOptionMandatory(),
      new Option('--from-secret <name>', 'a Secret with the new key, as tls.crt and tls.key (default: generate it)')
        .argParser(objectName)
        .conflicts(['undo', 'skipWorkload']),
      new Option('--undo', 'take the rotation back').conflicts('skipWorkload'),
      new Option('--skip-workload', 'stop waiting for the worker nodes, Pods and token Secrets of this phase'),
      new Option('-y, --yes', "don't ask first"),
      ...waiting('return once the spec is changed'),
    ],
    examples: [
      'demo --ca etcd',
      'demo --ca cluster,service-account',
      'demo --ca cluster --from-secret company-ca',
      'demo --ca all --undo',
    ],
    load: async () => (await import('../actions/rotate.ts')).rotate,
  });
}

function addRecovery(program: Command): void {
  const backup = define(program, 'backup', {
    description: "take a backup of a cluster's etcd, and wait until it is verified",
    cluster: '<cluster>',
    options: [
      new Option('--name <name>', "the EtcdBackup's name (default: the cluster's and the time)").argParser(objectName),
      ...waiting('return once the EtcdBackup exists'),
      output(),
    ],
    examples: ['demo', 'demo --name before-migration --timeout 10m'],
    load: async () => (await import('../actions/backup.ts')).backup,
  });
  define(backup, 'backup list', {
    description: 'list the backups of a namespace, of one cluster or in a storage, newest first',
    cluster: '[cluster]',
    options: [allNamespaces(), storage(), output()],
    examples: ['demo', '-A', '--storage storage.yaml'],
    loadWithoutCluster: async () => (await import('../actions/stored-backups.ts')).listStoredBackups,
    load: async () => (await import('../actions/backup-list.ts')).listBackups,
  });
  define(backup, 'backup verify', {
    description: 'restore a backup into a temporary etcd and API server on this computer, and report what is in it',
    cluster: '<cluster>',
    options: [
      new Option('--name <name>', "an EtcdBackup (default: the cluster's newest)").argParser(objectName),
      storage(),
      new Option('--path <folder>', 'with --storage, the backup in that folder').argParser(nonEmpty),
      new Option('--to <time>', 'also apply the changes up to this time, as `restore --to` would').argParser(moment),
      directories('--etcd <dir>', 'etcd and etcdutl'),
      directories('--kubernetes <dir>', 'kube-apiserver'),
      output(),
    ],
    examples: [
      'demo',
      'demo --name before-migration -o json',
      'demo --to "10m ago"',
      'demo --storage storage.yaml --etcd /opt/etcd-v3.6.5',
    ],
    loadWithoutCluster: async () => (await import('../actions/backup-verify.ts')).verifyStoredBackup,
    load: async () => (await import('../actions/backup-verify.ts')).verifyBackup,
  });
  define(program, 'restore', {
    description: "replace a cluster's etcd with the data of a backup, of an earlier time or of a surviving member",
    cluster: '<cluster>',
    options: [
      new Option('--from-backup <name>', 'an EtcdBackup').argParser(objectName).conflicts('fromMember'),
      new Option('--from-member <id>', "a member's ID, as `quorate status` shows it").argParser(nonEmpty),
      new Option('--to <time>', 'a time with its zone, a duration and "ago", or "latest"')
        .argParser(moment)
        .conflicts(['fromBackup', 'fromMember']),
      new Option('--versions <whose>', 'the versions to run (default: backup, for one from before an upgrade)').choices(
        ['backup', 'current'],
      ),
      new Option('--template <name>', "the control plane's machine template, if its version goes back").argParser(
        objectName,
      ),
      new Option('--etcd-template <name>', 'the same for an EtcdCluster').argParser(objectName),
      new Option('--destroy-first', 'with stacked etcd, destroy the old machines before a new one has been tried'),
      new Option('-y, --yes', "don't ask first"),
      ...waiting('return once the EtcdRestore exists'),
      output(),
    ],
    examples: [
      'demo --from-backup before-migration',
      'demo --to 2026-03-01T14:05:00Z',
      'demo --to "10m ago"',
      'demo --from-member 8e9e05c52164694d',
    ],
    load: async () => (await import('../actions/restore.ts')).restore,
  });
  define(program, 'recover', {
    description: 'bring a lost cluster back in a new management cluster, from its backups alone',
    cluster: '<cluster>',
    options: [
      storage().makeOptionMandatory(),
      new Option('--path <folder>', "a backup's folder, as `backup list` shows it (default: the newest)").argParser(
        nonEmpty,
      ),
      new Option(
        '--to <time>',
        'a time with its zone, or a duration and "ago" (default: the last change that was stored)',
      ).argParser(moment),
      files(),
      new Option('--print', 'print the manifests for editing, and change nothing').conflicts('yes'),
      new Option('--show-secrets', 'with --print, print the Secrets too'),
      new Option('-y, --yes', "don't ask first"),
      ...waiting('return once the objects exist'),
    ],
    examples: ['demo --storage storage.yaml', 'demo --storage storage.yaml --print > demo.yaml'],
    loadWithoutCluster: async () => (await import('../actions/recover.ts')).recover,
  });
}

function define<Name extends CommandName, Options>(
  parent: Command,
  name: Name,
  definition: Definition<Name, Options>,
): Command {
  const { description, cluster, options = [], examples } = definition;
  const command = parent.command(name.replace(/^.* /, '')).description(description);
  if (cluster) command.addArgument(new Argument(cluster, 'a Cluster, as NAME or cluster/NAME').argParser(clusterName));
  const identity = options.some(({ long }) => long === '--storage') ? [useMyIdentity()] : [];
  for (const option of [...options, ...identity, ...connection()]) command.addOption(option);
  const exits = Object.entries({ 0: 'Done', 1: 'An error', ...COMMAND_EXITS[name] });
  const help = [
    '\nExamples:',
    ...examples.map((example) => `  quorate ${name} ${example}`),
    '\nExit codes:',
    ...exits.map(([code, meaning]) => `  ${code}  ${meaning}`),
  ];
  return command.addHelpText('after', help.join('\n')).action(async () => {
    const given = { ...parent.opts(), ...command.opts(), cluster: command.processedArgs[0] as unknown } as Options &
      Connection & { storage?: string[] };
    if (given.storage && definition.loadWithoutCluster) {
      const runAlone = await definition.loadWithoutCluster();
      process.exitCode = Number(await runAlone({ ...given, storage: given.storage }));
      return;
    }
    const [{ withSession }, run] = await Promise.all([import('../actions/session.ts'), definition.load?.()]);
    if (run) process.exitCode = Number(await withSession(given, (session) => run(session, given)));
  });
}

function connection(): Option[] {
  return [
    new Option('-n, --namespace <name>', "the namespace (default: the context's)").argParser(objectName),
    new Option('--context <name>', "the kubeconfig's context to use").argParser(nonEmpty),
    new Option('--kubeconfig <file>', 'the management cluster (default: KUBECONFIG, else ~/.kube/config)'),
  ];
}

/** kubectl takes these flags before a command's name, too. They keep their order, because the last one wins. */
export function withCommandFirst(args: string[], flags: string[] = []): string[] {
  const [first, ...rest] = args;
  if (first === undefined) return flags;
  if (first === 'rollout') return [first, ...withCommandFirst(rest, flags)];
  const alone = /^(-n|--namespace|--context|--kubeconfig)$/.test(first);
  const joined = /^(-n.|(--namespace|--context|--kubeconfig)=)/.test(first);
  if (!alone && !joined) return [first, ...flags, ...rest];
  const length = alone ? 2 : 1;
  return withCommandFirst(args.slice(length), [...flags, ...args.slice(0, length)]);
}

const allNamespaces = (): Option => new Option('-A, --all-namespaces', 'look in every namespace');
const fileList = (flags: string, holds: string): Option =>
  new Option(flags, `${holds}, or - for standard input; may be repeated`).argParser(
    (file, earlier: string[] | undefined) => [...(earlier ?? []), nonEmpty(file)],
  );
const files = (): Option => fileList('-f, --filename <file>', 'manifests in YAML or JSON');
export const storage = (): Option => fileList('--storage <file>', 'a backup storage and its Secrets, in YAML');
const useMyIdentity = (): Option =>
  new Option('--use-my-identity', 'open a storage that has useCloudIdentity with your own login to the cloud');
const directories = (flags: string, holds: string): Option =>
  new Option(flags, `a directory that holds ${holds}; may be repeated`).argParser(
    (directory, earlier: string[] | undefined) => [...(earlier ?? []), nonEmpty(directory)],
  );
const output = (): Option => new Option('-o, --output <format>', 'print it as data').choices(['json', 'yaml']);

function waiting(noWaitHelp: string): Option[] {
  return [
    new Option('--no-wait', noWaitHelp),
    new Option('--timeout <duration>', 'how long to wait, such as 90s or 1h30m (default: no limit)').argParser(
      duration,
    ),
  ];
}
