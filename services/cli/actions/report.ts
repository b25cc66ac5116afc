import { readObjects, type Live } from '../../../tools/plan/live.ts';
import type { ClusterView } from '../../../functions/view/cluster-view.ts';
import { readRecord } from '../../../lib/api/record.ts';
import { timestamp, type Event } from '../../../lib/kube/objects.ts';
import { EVENTS } from '../../../lib/kube/resources.ts';
import { VERSION } from '../../../lib/process/version.ts';
import { EXIT, type ExitOf } from './exit-codes.ts';
import { allowed, FIELDS } from './report-fields.ts';
import type { Session } from './session.ts';
import { readSelected } from './status.ts';
import { printData, type Format } from '../output/terminal.ts';

interface Options {
  cluster?: string;
  allNamespaces?: boolean;
  messages?: boolean;
  output: Format;
}

export async function report(session: Session, options: Options): Promise<ExitOf<'report'>> {
  const { kube } = session;
  const views = await readSelected(session, options);
  const clusters = [];
  for (const [namespace, own] of Map.groupBy(views, (view) => view.namespace)) {
    const events = await kube.list(EVENTS, { namespace, fieldSelector: 'source=quorate' });
    for (const view of own) {
      clusters.push(describe(view, await readObjects(kube, { namespace, name: view.name }), events, options));
    }
  }
  const { gitVersion } = await kube.call<{ gitVersion?: string }>('GET', '/version');
  const versions = { commandLine: VERSION, managementCluster: gitVersion };
  printData({ createdAt: timestamp(Date.now()), versions, clusters }, options.output);
  return EXIT.ok;
}

function describe(view: ClusterView, live: Live, events: Event[], { messages = false }: Options): object {
  const pick = (value: unknown, kind: keyof typeof FIELDS): unknown =>
    value === undefined ? undefined : allowed(value, FIELDS[kind], messages);
  const { record, problem } = readRecord(live.record);
  const { namespace, name, state, mode, quorum } = view;
  return {
    namespace,
    name,
    state,
    mode,
    quorum,
    waits: view.waits.map(({ kind, reason, since, remedy }) => ({ kind, reason, since, remedy })),
    cluster: pick(live.cluster, 'cluster'),
    controlPlane: pick(live.controlPlane, 'controlPlane'),
    etcdCluster: pick(live.etcdCluster, 'etcdCluster'),
    maintenance: pick(live.maintenance, 'maintenance'),
    machines: pick(live.machines, 'machine'),
    backups: pick(live.backups, 'backup'),
    restores: pick(live.restores, 'restore'),
    record: problem ?? (live.record && pick(record, 'record')),
    events: pick(eventsOf(live, events), 'event'),
  };
}

/** Gives them oldest first. A message may be withheld, so the machines that it names are listed separately. */
function eventsOf({ controlPlane, etcdCluster, maintenance, backups, restores }: Live, events: Event[]): object[] {
  const uids = [controlPlane, etcdCluster, maintenance, ...backups, ...restores].flatMap(
    (object) => object?.metadata.uid ?? [],
  );
  const order = ({ lastTimestamp, metadata }: Event): string => `${lastTimestamp} ${metadata.name.split('.').at(-1)}`;
  return events
    .filter(({ involvedObject }) => uids.includes(involvedObject.uid ?? ''))
    .sort((a, b) => (order(a) < order(b) ? -1 : 1))
    .map((event) => ({ ...event, machines: event.message.match(/(?<=-)(etcd|cp)-\d{1,9}\b/g) ?? undefined }));
}
