import type { ClusterView } from '../../../functions/view/cluster-view.ts';
import { readViews } from '../../../functions/view/read.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { EXIT, type ExitOf } from './exit-codes.ts';
import { poll } from './poll.ts';
import { noSuchCluster, type Session } from './session.ts';
import { missingWatcher } from './watcher-lease.ts';
import { clusterLines, listLines } from '../output/status-text.ts';
import { printNote, render, serialize, type Format } from '../output/terminal.ts';

interface Options {
  cluster?: string;
  allNamespaces?: boolean;
  watch?: boolean;
  check?: boolean;
  output?: Format;
}

const CLEAR_SCREEN = '\u001b[H\u001b[2J';
// Reading every cluster costs the API server more, so it is done less often.
const INTERVAL_MS = { one: 1000, all: 3000 };

export async function status(session: Session, options: Options): Promise<ExitOf<'status'>> {
  const { cluster, watch, check } = options;
  const read = (): Promise<ClusterView[]> => readSelected(session, options);
  let shown: string | undefined;
  for await (const views of poll(read, 0, cluster === undefined ? INTERVAL_MS.all : INTERVAL_MS.one)) {
    const json = JSON.stringify(views);
    const redraws = watch && process.stdout.isTTY && !options.output;
    if (redraws) process.stdout.write(CLEAR_SCREEN);
    else if (json === shown) continue;
    else if (shown !== undefined)
      process.stdout.write({ yaml: '---\n', json: '', text: '\n' }[options.output ?? 'text']);
    show(views, session, options);
    shown = json;
    if (!watch) return check && views.some(({ state }) => state !== 'Settled') ? EXIT.unsuccessful : EXIT.ok;
  }
  return EXIT.ok;
}

/** Given a cluster's name, this gives exactly one view or throws. */
export async function readSelected(
  session: Session,
  { cluster: name, allNamespaces }: Pick<Options, 'cluster' | 'allNamespaces'>,
): Promise<ClusterView[]> {
  const namespace = allNamespaces ? undefined : session.namespace;
  const views = await readViews(session.kube, { namespace, name }, await missingWatcher(session.kube));
  if (name === undefined || views.length === 1) return views;
  if (views.length === 0) throw noSuchCluster(name, namespace);
  const namespaces = views.map((view) => view.namespace).join(', ');
  throw new UserError(`There is a cluster "${name}" in each of ${namespaces}. Choose one with -n.`);
}

function show(views: ClusterView[], { namespace }: Session, { cluster, allNamespaces = false, output }: Options): void {
  const one = cluster === undefined ? undefined : views[0];
  if (output) process.stdout.write(serialize(one ?? { items: views }, output));
  else if (views.length === 0)
    printNote([`No clusters in ${allNamespaces ? 'any namespace' : `namespace ${namespace}`}.`]);
  else process.stdout.write(render(one ? clusterLines(one, Date.now()) : listLines(views, allNamespaces, Date.now())));
}
