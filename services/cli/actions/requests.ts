import { randomBytes } from 'node:crypto';
import { LABEL } from '../../../lib/api/names.ts';
import { timestamp, type KubeObject, type ObjectMeta } from '../../../lib/kube/objects.ts';
import type { Resource } from '../../../lib/kube/resources.ts';
import { EXIT } from './exit-codes.ts';
import { poll, skipRepeats, type Waiting } from './poll.ts';
import type { Session } from './session.ts';
import { print, printData, printNote, type Format } from '../output/terminal.ts';

/** `backup` and `restore` each create an object that asks the workers to do something, and then report its progress. */

export interface RequestOptions extends Waiting {
  cluster: string;
  output?: Format;
}

export interface Progress {
  text: string;
  result?: 'succeeded' | 'failed';
}

export function requestMetadata({ namespace }: Session, cluster: string, given?: string): ObjectMeta {
  const time = timestamp(Date.now()).replace(/[-:Z]/g, '').replace('T', '-');
  const name = given ?? `${cluster}-${time}-${randomBytes(2).toString('hex')}`;
  return { namespace, name, labels: { [LABEL.clusterName]: cluster } };
}

export async function followRequest<T extends KubeObject>(
  { kube }: Session,
  resource: Resource<T>,
  created: T,
  { wait, timeout, output }: RequestOptions,
  progressOf: (object: T) => Progress,
): Promise<typeof EXIT.ok | typeof EXIT.unsuccessful | typeof EXIT.timedOut> {
  const title = `${resource.kind} ${created.metadata.name}`;
  const show = skipRepeats((text) => (output ? printNote : print)([text]));
  let latest = created;
  const end = <Code>(code: Code): Code => {
    if (output) printData(latest, output);
    return code;
  };
  show(`${title} created`);
  if (!wait) return end(EXIT.ok);
  for await (const object of poll(() => kube.get(resource, created.metadata), timeout)) {
    latest = object ?? latest;
    const { text, result } = object ? progressOf(object) : { text: `${title} was deleted.`, result: 'failed' };
    show(text);
    if (result) return end(result === 'succeeded' ? EXIT.ok : EXIT.unsuccessful);
  }
  printNote([`The time ran out. ${title} is still in progress.`]);
  return end(EXIT.timedOut);
}
