import { bucketOver } from '../../../tools/model/bucket.ts';

/** A bucket for tests of what is stored in one. `objects` has each object's content in base64. */
export function memoryBucket() {
  const state = { objects: {} };
  return Object.assign(
    state,
    bucketOver(state, (perform) => Promise.try(perform)),
  );
}
