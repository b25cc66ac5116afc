import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

let collect: NodeJS.GCFunction | undefined;

/**
 * Frees the buffers that a fast stream has used and dropped. Their bytes lie outside V8's heap, so V8 would let 64 MB or
 * more of them pile up, and then collect the whole heap. Collecting only the young objects is much quicker.
 */
export function collectYoungGarbage(): void {
  if (collect === undefined) {
    // The flag takes effect only in contexts that are created afterwards.
    setFlagsFromString('--expose-gc');
    collect = runInNewContext('gc') as NodeJS.GCFunction;
  }
  collect({ type: 'minor' });
}
