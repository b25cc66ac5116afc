import { randomUUID } from 'node:crypto';
import type { KubeApi } from '../../lib/kube/api.ts';
import { timestamp, type Event, type KubeObject } from '../../lib/kube/objects.ts';
import { EVENTS } from '../../lib/kube/resources.ts';

const MAX_MESSAGE = 1024;

export async function emitEvent(
  kube: KubeApi,
  { apiVersion, kind, metadata: { name, namespace, uid } }: KubeObject,
  { type, reason, message }: Pick<Event, 'type' | 'reason' | 'message'>,
  now: number,
): Promise<void> {
  const at = timestamp(now);
  await kube.create(EVENTS, {
    // Timestamps are whole seconds, so it is the name that sorts one object's Events.
    metadata: { name: `${name}.${now.toString(16)}${randomUUID().slice(0, 6)}`, namespace },
    involvedObject: { apiVersion, kind, name, namespace, uid },
    type,
    reason,
    message: message.slice(0, MAX_MESSAGE),
    source: { component: 'quorate' },
    reportingComponent: 'quorate',
    firstTimestamp: at,
    lastTimestamp: at,
    count: 1,
  });
}
