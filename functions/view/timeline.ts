import type { Event } from '../../lib/kube/objects.ts';
import { DURATION_MS, timeOfEvent } from '../effects/events.ts';

export interface StepView {
  id: string;
  /** When the step ended. */
  at: string;
  /** The kind of the object that the step ran for. */
  kind: string;
  reason: string;
  message: string;
  failed: boolean;
  durationMs?: number;
  /** From the end of the step before to the start of this one. */
  waitedMs?: number;
}

/** The steps that these Events record, newest first. */
export function timelineOf(events: Event[]): StepView[] {
  const ended = events
    .map((event) => ({ event, at: timeOfEvent(event) }))
    .filter(({ at }) => Number.isFinite(at))
    .sort((a, b) => b.at - a.at);
  return ended.map(({ event, at }, index) => {
    const { metadata, involvedObject, reason, message, type } = event;
    const given = metadata.annotations?.[DURATION_MS] ?? '';
    const durationMs = /^\d{1,9}$/.test(given) ? Number(given) : undefined;
    const before = ended[index + 1];
    return {
      id: metadata.name,
      at: new Date(at).toISOString(),
      kind: involvedObject.kind,
      // The API server leaves out what is empty.
      reason: reason ?? '',
      message: message ?? '',
      failed: type === 'Warning',
      durationMs,
      waitedMs: before && Math.max(0, at - (durationMs ?? 0) - before.at),
    };
  });
}
