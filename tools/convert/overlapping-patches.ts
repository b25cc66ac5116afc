import { z } from 'zod';
import { startsWith, Template, valueAt, type Path } from '../../lib/manifests/values.ts';
import { placesOfFields } from './control-plane-spec.ts';
import { dotted, withPrefix, type Note } from './object-editor.ts';

/** Finds the v1beta1 patches that, once converted, no longer replace exactly what they replaced before. */

/** What a patch sets, as it was written. The template has an empty path, and a removal has no value. */
export interface Assignment {
  path: Path;
  value: unknown;
  enabledIf?: string;
}

type Problem = Omit<Note, 'path'>;

export function checkOverlaps(
  patch: Assignment,
  earlier: Assignment[],
  { spec, isFlag }: { spec: string; isFlag: boolean },
): Problem[] {
  if (!isFlag) return checkMovedFields(patch, earlier, spec);
  return patch.value === undefined ? [] : checkFlag(patch, earlier);
}

const valueIn = ({ path, value }: Assignment, field: Path): unknown => valueAt(value, field.slice(path.length));

const isSureToApply = ({ enabledIf }: Assignment, patch: Assignment): boolean =>
  enabledIf === undefined || enabledIf === patch.enabledIf;

/** The assignments that may have been the last to set or remove `field` when `patch` applies. */
function lastToSet(field: Path, patch: Assignment, earlier: Assignment[]): Assignment[] {
  const covering = earlier.filter(({ path }) => startsWith(field, path));
  return covering.slice(covering.findLastIndex((each) => isSureToApply(each, patch)));
}

/** A patch that replaced a flag now appends it. */
function checkFlag(patch: Assignment, earlier: Assignment[]): Problem[] {
  const candidates = lastToSet(patch.path, patch, earlier);
  const setters = candidates.filter((each) => valueIn(each, patch.path) !== undefined);
  const start = `adds the flag ${patch.path.at(-1)}`;
  const rule = "and a ControlPlane can't have it twice";
  if (setters.some(({ path }) => path.length === 0)) {
    const message = `${start} beside the template's, ${rule}. Move the template's to a patch, or remove it.`;
    return [{ message, severity: 'refusal' }];
  }
  if (setters.some((each) => isSureToApply(each, patch) || patch.enabledIf === undefined)) {
    const message = `${start} beside an earlier patch's, ${rule}. Remove one, or use enabledIf so that only one applies.`;
    return [{ message, severity: 'refusal' }];
  }
  const list = patch.path.slice(0, -1);
  const computed = candidates.filter((each) => each.path.length === list.length && each.value instanceof Template);
  if (setters.length + computed.length === 0) return [];
  const message = `${start}, which an earlier patch may set too, ${rule}. Make sure that no Cluster gets it from both.`;
  return [{ message, severity: computed.some((each) => isSureToApply(each, patch)) ? 'loss' : 'info' }];
}

/** A field may have moved into what the patch replaces, or out of it. */
function checkMovedFields(patch: Assignment, earlier: Assignment[], spec: string): Problem[] {
  const holds = (field: Path): boolean => field.length > patch.path.length && startsWith(field, patch.path);
  return withPrefix(spec, placesOfFields()).flatMap((move): Problem[] => {
    const [from, to] = [dotted(move.from), dotted(move.to)];
    if (holds(from) === holds(to) || (holds(from) && valueIn(patch, from) !== undefined)) return [];
    if (lastToSet(from, patch, earlier).every((each) => valueIn(each, from) === undefined)) return [];
    const [old, now] = [from.at(-1), z.core.toDotPath(to)];
    const message = holds(to)
      ? `now also replaces ${now}, so the value of ${old}, which moved there, is lost. Set it in this patch too.`
      : `no longer removes ${old}, which moved to ${now}. Remove that with another patch.`;
    return [{ message, severity: 'loss' }];
  });
}
