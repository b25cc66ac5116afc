import { z } from 'zod';

/** What the record keeps in order to undo an upgrade. It is part of the stored format in `record.ts`. */

/** The fields of a spec that decide which versions its machines run. A machine template counts, because of its image. */
export const Versions = z.looseObject({
  version: z.string(),
  /** The `imageTag` of stacked etcd. */
  etcdImageTag: z.string().optional(),
  template: z.string(),
});
export type Versions = z.infer<typeof Versions>;

const Undo = z.looseObject({
  from: Versions,
  to: Versions,
  /** The hash of the spec when the restore began. It shows whether a person has changed the spec since. */
  revision: z.string(),
});
export type Undo = z.infer<typeof Undo>;

/** An object is absent if its versions stay. */
export const Undos = z.looseObject({ etcd: Undo.optional(), controlPlane: Undo.optional() });
export type Undos = z.infer<typeof Undos>;
