import { join, resolve } from 'node:path';

/** Where a sandbox keeps things. Every path is absolute. */
export interface Layout {
  dir: string;
  /** Marks the directory as a sandbox. */
  settings: string;
  /** Written once the sandbox is ready. */
  endpoints: string;
  /** The management cluster's administrator. */
  kubeconfig: string;
  bin: string;
  pki: string;
  /** Data and configuration of the management cluster's programs. */
  state: string;
  processes: string;
  logs: string;
  /** One JSON line for each write to the management API server. */
  auditLog: string;
  machines: string;
  /** An OCI layout, from which real machines can pull container images. */
  images: string;
  /** The backup storage's data, credentials and encryption key. A new sandbox in the same directory keeps them. */
  storage: string;
  /** `name` is a role, or `worker-1`, `worker-2` and so on. */
  log(name: string): string;
  machine(name: string, namespace?: string): string;
}

export function layout(directory: string): Layout {
  const dir = resolve(directory);
  return {
    dir,
    settings: join(dir, 'quorate-sandbox.json'),
    endpoints: join(dir, 'state', 'endpoints.json'),
    kubeconfig: join(dir, 'kubeconfig'),
    bin: join(dir, 'bin'),
    pki: join(dir, 'pki'),
    state: join(dir, 'state'),
    processes: join(dir, 'processes'),
    logs: join(dir, 'logs'),
    auditLog: join(dir, 'logs', 'audit.log'),
    machines: join(dir, 'machines'),
    images: join(dir, 'images'),
    storage: join(dir, 'storage'),
    log: (name) => join(dir, 'logs', `${name}.log`),
    machine: (name, namespace = 'default') => join(dir, 'machines', namespace, name),
  };
}
