import { randomBytes } from 'node:crypto';
import { LABEL } from '../../../lib/api/names.ts';
import { timestamp, type KubeObject, type ObjectMeta } from '../../../lib/kube/objects.ts';
import type { Resource } from '../../../lib/kube/resources.ts';
import { EXIT } from './exit-codes.ts';
import { poll, whenChanged, type Waiting } from './poll.ts';
import type { Session } from './session.ts';
import { print, printData, remark, type Format } from '../output/terminal.ts';

/** What `backup` and `restore` share: an object that asks the workers for something, and is followed to its end. */

export interface RequestOptions extends Waiting {
  cluster: string;
  output?: Format;
}

export interface Progress {
  text: string;
  ended?: 'well' | 'badly';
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
): Promise<typeof EXIT.ok | typeof EXIT.unwell | typeof EXIT.timedOut> {
  const title = `${resource.kind} ${created.metadata.name}`;
  const tell = whenChanged((text) => (output ? remark : print)([text]));
  let latest = created;
  const end = <Code>(code: Code): Code => {
    if (output) printData(latest, output);
    return code;
  };
  tell(`${title} created`);
  if (!wait) return end(EXIT.ok);
  for await (const object of poll(() => kube.get(resource, created.metadata), timeout)) {
    latest = object ?? latest;
    const { text, ended } = object ? progressOf(object) : { text: `${title} was deleted.`, ended: 'badly' };
    tell(text);
    if (ended) return end(ended === 'well' ? EXIT.ok : EXIT.unwell);
  }
  remark([`The time ran out. ${title} goes on.`]);
  return end(EXIT.timedOut);
}
