import rfdc from 'rfdc';
import { LABEL, recordName } from '../../lib/api/names.ts';
import { RECORD_KEY, type ClusterRecord } from '../../lib/api/record.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { withOwner, type ObjectMeta } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import type { Scope, World } from '../model/world.ts';

const clone = rfdc();

/** Writes the record by compare-and-swap, starting from the version that was read at the beginning of the observation. */
export class RecordStore {
  readonly #kube: KubeApi;
  readonly #world: World;
  #record: ClusterRecord;
  #metadata: ObjectMeta | undefined;

  constructor(kube: KubeApi, world: World) {
    this.#kube = kube;
    this.#world = world;
    this.#record = world.record;
    this.#metadata = world.recordMetadata;
  }

  get latest(): Pick<World, 'record' | 'recordMetadata'> {
    return { record: this.#record, recordMetadata: this.#metadata };
  }

  /** Makes a change that is saved with the next write. */
  stage(change: (record: ClusterRecord) => void): void {
    this.#record = clone(this.#record);
    change(this.#record);
  }

  release(scope: Scope): Promise<void> {
    return this.update((record) => {
      delete record[scope].pending;
      delete record[scope].refused;
    });
  }

  /** Releases the claim, and notes since when etcd has been refusing its step. */
  releaseRefused(scope: Scope): Promise<void> {
    return this.update((record) => {
      const { pending, refused } = record[scope];
      if (pending && refused?.step !== pending.step.step)
        record[scope].refused = { step: pending.step.step, since: pending.at };
      delete record[scope].pending;
    });
  }

  /** Proves that a claim older than `maxAge` is still this worker's: if it isn't, the write is a conflict. */
  async renew(scope: Scope, now: number, maxAge: number): Promise<void> {
    const { pending } = this.#record[scope];
    if (!pending || now - pending.at <= maxAge) return;
    await this.update((record) => {
      record[scope].pending = { ...pending, at: now, firstAt: pending.firstAt ?? pending.at };
    });
  }

  /** Fails with `Conflict` or `AlreadyExists` if another worker has written since. */
  async update(change: (record: ClusterRecord) => void): Promise<void> {
    const { key, cluster } = this.#world;
    const record = clone(this.#record);
    change(record);
    const metadata = {
      ...this.#metadata,
      name: recordName(key.name),
      namespace: key.namespace,
      labels: { ...this.#metadata?.labels, [LABEL.clusterName]: key.name, [LABEL.record]: '' },
      ownerReferences: cluster ? withOwner({ metadata: this.#metadata }, cluster) : this.#metadata?.ownerReferences,
    };
    const next = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { [RECORD_KEY]: JSON.stringify(record) } };
    const stored = await (this.#metadata
      ? this.#kube.replace(CONFIG_MAPS, next)
      : this.#kube.create(CONFIG_MAPS, next));
    this.#record = record;
    this.#metadata = stored.metadata;
  }
}
