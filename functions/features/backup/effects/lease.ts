import {
  ETCD_BACKUPS,
  type EtcdBackup,
  type EtcdBackupStatus,
  type StoredBackup,
} from '../../../../lib/api/etcd-backup.ts';
import { timestamp } from '../../../../lib/kube/objects.ts';
import { prune } from '../../../../lib/kube/prune.ts';
import type { Clients } from '../../../clients.ts';
import { retryOnConflict } from '../../../effects/conflicts.ts';

const HEARTBEAT_MS = 5000;

/** One attempt's lease on an EtcdBackup. A later attempt takes it over, and this one then writes nothing more. */
export class BackupLease implements Disposable {
  readonly #clients: Clients;
  readonly #lost = new AbortController();
  readonly #heartbeat: Disposable;
  readonly backup: EtcdBackup;

  static async take(clients: Clients, backup: EtcdBackup): Promise<BackupLease> {
    const status = {
      ...backup.status,
      attempts: (backup.status?.attempts ?? 0) + 1,
      updatedAt: timestamp(clients.now()),
    };
    return new BackupLease(clients, await clients.kube.replace(ETCD_BACKUPS, { ...backup, status }, 'status'));
  }

  private constructor(clients: Clients, backup: EtcdBackup) {
    this.#clients = clients;
    this.backup = backup;
    // A heartbeat that fails only lets the lease run out.
    this.#heartbeat = clients.repeat(HEARTBEAT_MS, () => void this.report({}).catch(() => {}));
  }

  get attempt(): number {
    return this.backup.status?.attempts ?? 0;
  }

  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  report(change: EtcdBackupStatus): Promise<boolean> {
    return this.#write((latest) => {
      const status = { ...latest.status, ...change, updatedAt: timestamp(this.#clients.now()) };
      return this.#clients.kube.replace(ETCD_BACKUPS, { ...latest, status }, 'status');
    });
  }

  /** The backup's location goes into the spec, because it has to survive the loss of status. */
  store(stored: StoredBackup): Promise<boolean> {
    return this.#patch({ spec: { stored } });
  }

  annotate(annotations: Record<string, string>): Promise<boolean> {
    return this.#patch({ annotations });
  }

  #patch({ spec, annotations }: { spec?: object; annotations?: object }): Promise<boolean> {
    return this.#write(({ metadata }) => {
      const patch = prune({ metadata: { resourceVersion: metadata.resourceVersion, annotations }, spec });
      return this.#clients.kube.patch(ETCD_BACKUPS, metadata, patch);
    });
  }

  [Symbol.dispose](): void {
    this.#heartbeat[Symbol.dispose]();
  }

  /** Gives whether the lease still held. */
  #write(send: (latest: EtcdBackup) => Promise<unknown>): Promise<boolean> {
    const holder = ({ metadata, status }: EtcdBackup): string =>
      [metadata.uid, status?.phase, status?.attempts, status?.checkedFor].join();
    return retryOnConflict(async () => {
      const latest = await this.#clients.kube.get(ETCD_BACKUPS, this.backup.metadata);
      if (!latest || holder(latest) !== holder(this.backup)) {
        this.#lost.abort(new Error('the backup was deleted, or taken over by another attempt'));
        return false;
      }
      await send(latest);
      return true;
    });
  }
}
