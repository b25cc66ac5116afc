import { randomUUID } from 'node:crypto';
import { GROUP } from '../../lib/api/names.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { timestamp, type Event, type KubeObject } from '../../lib/kube/objects.ts';
import { EVENTS } from '../../lib/kube/resources.ts';

const MAX_MESSAGE = 1024;

/** On an Event: how long its step took. */
export const DURATION_MS = `${GROUP}/duration-ms`;

export async function emitEvent(
  kube: KubeApi,
  { apiVersion, kind, metadata: { name, namespace, uid } }: KubeObject,
  { type, reason, message, durationMs }: Pick<Event, 'type' | 'reason' | 'message'> & { durationMs?: number },
  now: number,
): Promise<void> {
  const at = timestamp(now);
  const timed = durationMs === undefined ? {} : { annotations: { [DURATION_MS]: String(Math.round(durationMs)) } };
  await kube.create(EVENTS, {
    // Timestamps are whole seconds, so it is the name that sorts one object's Events.
    metadata: { name: `${name}.${now.toString(16)}${randomUUID().slice(0, 6)}`, namespace, ...timed },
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

/** To the millisecond if its name tells, else to the second. */
export function timeOfEvent({ metadata, lastTimestamp }: Event): number {
  const second = Date.parse(lastTimestamp ?? metadata.creationTimestamp ?? '');
  const exact = Number.parseInt(metadata.name.split('.').at(-1)?.slice(0, -6) ?? '', 16);
  return exact >= second && exact < second + 1000 ? exact : second;
}
