import { ANNOTATION } from '../../../lib/api/names.ts';
import { withoutUndoneUpgrade } from '../../model/versions.ts';
import type { Write } from '../review/write.ts';

/** It gives `undefined` unless the written spec is one that Quorate will not roll out. */
export function undoneUpgradeWarnings({ written }: Write): string[] | undefined {
  if (!withoutUndoneUpgrade(written)) return undefined;
  return [
    `A restore undid this upgrade, so no machine is replaced. To run it again, remove the annotation ${ANNOTATION.undoneUpgrade}.`,
  ];
}
