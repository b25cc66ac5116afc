import { ANNOTATION, recordName } from '../../../lib/api/names.ts';
import { RECORD_KEY, type ClusterRecord, type Restore } from '../../../lib/api/record.ts';
import { memoizeByIdentity } from '../../../lib/cache/memoize.ts';
import { CONFIG_MAPS } from '../../../lib/kube/resources.ts';
import { find } from '../../model/objects.ts';
import type { State } from '../../model/state.ts';
import { KEY } from './manifests.ts';
import { annotationOf, memberRole, present, reporterOf } from './queries.ts';

/** The record's schema allows unknown fields. This type leaves them out, so that reading a wrong name is an error. */
type KnownFields<T> = T extends readonly (infer Item)[]
  ? KnownFields<Item>[]
  : T extends object
    ? { [K in keyof T as unknown extends T[K] ? never : K]: KnownFields<T[K]> }
    : T;

export type StoredRecord = KnownFields<ClusterRecord>;

export const parseRecord = memoizeByIdentity(
  (data: Record<string, string>) => JSON.parse(present(data[RECORD_KEY], RECORD_KEY)) as StoredRecord,
);

export function recordIn(state: State): StoredRecord | undefined {
  const data = find(state, CONFIG_MAPS, recordName(KEY.name))?.data;
  return data && parseRecord(data);
}

export const recordedEndpoints = (state: State): string[] => recordIn(state)?.etcd.endpoints ?? [];

/** The restore that is under way. An annotation has a copy of it, in case the record is lost. */
export function restoreIn(state: State): KnownFields<Restore> | undefined {
  const copy = annotationOf(reporterOf(state, memberRole(state)), ANNOTATION.restore);
  return recordIn(state)?.etcd.restore ?? (copy ? (JSON.parse(copy) as Restore) : undefined);
}
